"""Whether the GPUs' series name the pods that hold them."""

from collections.abc import Iterator

from gpuwarden.api.pods import GpuPod
from gpuwarden.controller.manager.doctor.check import Check
from gpuwarden.controller.manager.doctor.survey import Survey
from gpuwarden.telemetry.answers import Labels
from gpuwarden.telemetry.attribution import pod_named
from gpuwarden.telemetry.queries import POD_LABELS

_SHARED_GPU = "nvidia.com/gpu.shared"
_POD_NAMES = "DCGM_EXPORTER_KUBERNETES=true"
_GKE_IDS = "DCGM_EXPORTER_KUBERNETES_GPU_ID_TYPE=device-name"


def check_coverage(
    series: list[Labels], pods: list[GpuPod], unseen: list[GpuPod], survey: Survey
) -> Iterator[Check]:
    if len(unseen) == len(pods):
        other = next(filter(None, map(pod_named, series)), None)
        only = f", only others such as {'/'.join(other)}" if other else ""
        fix = _fixes(unseen, survey) or (
            "The exporter's settings look right. Check that it mounts the kubelet's "
            "pod-resources folder, and that the scrape keeps the labels `pod` and `namespace`."
        )
        yield Check("labels", "fail", f"No series names a GPU pod{only}. {fix}")
        return
    names = {(pod.namespace, pod.name) for pod in pods}
    used = {
        next(label for _, label in POD_LABELS if labels.get(label))
        for labels in series
        if pod_named(labels) in names
    }
    yield Check("labels", "pass", f"Pods are named in: {', '.join(sorted(used)) or 'pod'}.")
    if not unseen:
        yield Check("coverage", "pass", f"All {len(pods)} running GPU pods have series.")
        return
    yield Check(
        "coverage",
        "warn",
        f"{len(unseen)} of {len(pods)} GPU pods have no series and will be Unknown, such as "
        f"{unseen[0].namespace}/{unseen[0].name}. Check the exporter on their nodes. "
        f"{_fixes(unseen, survey)}".strip(),
    )


def _fixes(unseen: list[GpuPod], survey: Survey) -> str:
    """The settings that these pods need, less those that every exporter has already."""
    needs = {
        _POD_NAMES: "to name pods",
        _GKE_IDS: survey.is_gke and "for GKE's names of devices",
        "KUBERNETES_ENABLE_DRA=true": any(pod.claims for pod in unseen) and "for DRA claims",
        "KUBERNETES_VIRTUAL_GPUS=true": any(pod.shares_gpus for pod in unseen)
        and "together with hostPID, for shared GPUs",
        f"NVIDIA_RESOURCE_NAMES={_SHARED_GPU}": any(_SHARED_GPU in pod.resources for pod in unseen)
        and "for pods that ask for that",
    }
    lacking = [
        f"{setting} ({why})"
        for setting, why in needs.items()
        if why and not (survey.exporters and all(e.has(setting) for e in survey.exporters))
    ]
    return f"Run dcgm-exporter with {' and '.join(lacking)}." if lacking else ""
