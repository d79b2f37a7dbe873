"""Finds what a name on the command line refers to, in the connection's namespace."""

import re
from contextlib import suppress
from difflib import get_close_matches

from gpuwarden.api import names
from gpuwarden.api.model import Json
from gpuwarden.api.pods import GpuPod
from gpuwarden.cache.owners import Reference, top_owner
from gpuwarden.cache.published_kinds import PUBLISHED, read_kinds
from gpuwarden.cache.store import read_afresh
from gpuwarden.errors import GpuwardenError, InputError
from gpuwarden.kube.client import ApiError, KubeApi
from gpuwarden.kube.resources import NAMESPACES, PODS, SCHEDULES, WORKLOADS
from gpuwarden.workloads.kinds.base import Target
from gpuwarden.workloads.kinds.table import Kinds

_WORKLOAD_WORDS = ("gpuw", names.KIND.lower(), names.PLURAL)
_CRON_JOB_WORDS = ("cj", "cronjob", "cronjobs")
_NAME = re.compile(r"(?:([A-Za-z][-A-Za-z0-9.]{0,62})?/)?([a-z0-9][-a-z0-9.]{0,252})")


def names_target(api: KubeApi, name: str) -> bool:
    return isinstance(_parse(api, name)[0], Reference)


def cron_job_path(api: KubeApi, name: str) -> str | None:
    wanted, _ = _parse(api, name)
    for kind in SCHEDULES:
        if isinstance(wanted, Reference) and wanted == Reference(*kind.group_kind, wanted.name):
            return kind.path(api.namespace, wanted.name)
    return None


def find_workload(api: KubeApi, name: str) -> Json:
    """The GPUWorkload of that name, or the one that watches that target or its top owner."""
    (wanted, kinds), workloads = _parse(api, name), _workloads(api)
    if isinstance(wanted, Reference):
        found = _watching(workloads, wanted)
        if found is None or _is_unresolved(found):
            wanted = top_owner(api, kinds, wanted) or _last_owner(workloads, wanted) or wanted
            found = _watching(workloads, wanted) or found
        subject = f"watches {wanted}{'' if found else _why_unwatched(api, kinds, wanted)}"
    else:
        found = next((body for body in workloads if body["metadata"]["name"] == wanted), None)
        subject = f"is named {wanted}"
        if found is None and "/" not in name:
            found = _by_target_name(kinds, workloads, wanted) or _by_pod_name(
                api, kinds, workloads, wanted
            )
            subject += " or watches anything of that name"
    if found is None:
        raise GpuwardenError(
            f"no GPUWorkload in namespace {api.namespace} {subject}."
            f"{_suggestion(kinds, workloads, name)} See gpuwarden status, or gpuwarden history if "
            "it has been deleted"
        )
    return found


def find_target(api: KubeApi, name: str) -> tuple[Target, list[GpuPod]]:
    """KIND/NAME needs no GPUWorkload, so it works with gpuwarden uninstalled. It leads to the top
    owner, unless that is of a kind that gpuwarden never changes."""
    if cron_job_path(api, name):
        raise InputError("gpuwarden changes only the runs of a CronJob. Name one, as in job/NAME")
    wanted, kinds = _parse(api, name)
    if isinstance(wanted, Reference):
        top = top_owner(api, kinds, wanted)
        if top is None:
            with suppress(ApiError):
                top = _last_owner(_workloads(api), wanted)
        reference = top if top and top.adapters(kinds) else wanted
    else:
        try:
            reference = _reference(find_workload(api, name))
        except InputError:
            raise
        except GpuwardenError as error:
            raise GpuwardenError(
                f"{error}\nOr name the target itself, as in job/{wanted}"
            ) from None
        if not reference.adapters(kinds):
            raise GpuwardenError(f"gpuwarden never changes its target, {reference}")
    for kind in reference.adapters(kinds):
        if found := read_afresh(
            api, kinds, kind, api.namespace, reference.name, as_far_as_allowed=True
        ):
            return found
    hint = " An evicted bare pod cannot be brought back." if reference.kind == PODS.kind else ""
    with suppress(ApiError):
        others = [workload for workload in _workloads(api) if _reference(workload) != reference]
        hint += _suggestion(kinds, others, name)
    raise GpuwardenError(f"{reference} was not found in namespace {api.namespace}.{hint}")


def require_namespace(api: KubeApi, namespace: str | None) -> None:
    """So that a mistyped name does not read as an all-clear. Not every user may look."""
    try:
        if namespace and api.find(NAMESPACES.path(name=namespace)) is None:
            raise GpuwardenError(f"there is no namespace {namespace}. Check its spelling")
    except ApiError as error:
        if error.status != 403:
            raise


def is_discovered(workload: Json) -> bool:
    """A discovered GPUWorkload that someone has given rules is theirs from then on."""
    labelled = names.DISCOVERED_LABEL in workload["metadata"].get("labels", {})
    return labelled and workload["spec"].keys() == {"targetRef"}


def precedence(workload: Json) -> tuple[bool, str, str]:
    """Of two GPUWorkloads for one target, a user's wins, and then the older."""
    metadata = workload["metadata"]
    return is_discovered(workload), metadata["creationTimestamp"], metadata["name"]


def _is_unresolved(workload: Json) -> bool:
    conditions = workload.get("status", {}).get("conditions", ())
    return any(
        (condition["type"], condition["status"]) == ("TargetResolved", "False")
        for condition in conditions
    )


def _workloads(api: KubeApi) -> list[Json]:
    """Of several for one target, the one that counts comes first."""
    workloads = api.items(WORKLOADS.path(api.namespace))
    return sorted(workloads, key=lambda workload: (_is_unresolved(workload), precedence(workload)))


def _watching(workloads: list[Json], target: Reference | None) -> Json | None:
    return next((workload for workload in workloads if _reference(workload) == target), None)


def _by_target_name(kinds: Kinds, workloads: list[Json], name: str) -> Json | None:
    watchers: dict[Reference, Json] = {}
    for workload in workloads:
        if (reference := _reference(workload)).name == name:
            watchers.setdefault(reference, workload)
    if len(watchers) > 1:
        choices = ", ".join(_argument(kinds, workload) for workload in watchers.values())
        raise InputError(f"several workloads are called {name}. Give one of: {choices}")
    return next(iter(watchers.values()), None)


def _argument(kinds: Kinds, workload: Json) -> str:
    """What to type to name this GPUWorkload."""
    reference = _reference(workload)
    return reference.argument(kinds) if reference.adapters(kinds) else workload["metadata"]["name"]


def _why_unwatched(api: KubeApi, kinds: Kinds, reference: Reference) -> str:
    """Empty for a kind that gpuwarden does not know, or that the user may not read."""
    why = ""
    with suppress(ApiError):
        for kind in reference.adapters(kinds):
            if body := api.find(kind.resource.path(api.namespace, reference.name)):
                if not kind.read(body).asks_for_gpus:
                    return ", since it asks for no GPU"
                return ". It gets one when it has GPU pods and a GPUPolicy matches it"
        why = ", which does not exist" if reference.adapters(kinds) else ""
    return why


def _suggestion(kinds: Kinds, workloads: list[Json], name: str) -> str:
    """Kinds are not compared, since the mistake may be the kind."""
    known = {_reference(workload).name: workload for workload in workloads}
    known |= {workload["metadata"]["name"]: workload for workload in workloads}
    near = get_close_matches(name.rpartition("/")[2], known)
    choices = dict.fromkeys(_argument(kinds, known[match]) for match in near)
    return f" Did you mean {' or '.join(choices)}?" if choices else ""


def _by_pod_name(api: KubeApi, kinds: Kinds, workloads: list[Json], name: str) -> Json | None:
    pod, top = Reference(*PODS.group_kind, name), None
    # The name is more likely mistyped than a pod's, so a refusal would only mislead.
    with suppress(ApiError):
        top = top_owner(api, kinds, pod)
    return _watching(workloads, top or _last_owner(workloads, pod))


def _last_owner(workloads: list[Json], gone: Reference) -> Reference | None:
    """A stop removes the pod that the warning named, but the evidence still has it."""
    for workload in workloads if gone.kind == PODS.kind else ():
        gpus = workload.get("status", {}).get("evidence", {}).get("gpus", ())
        if any(gpu.get("pod") == gone.name for gpu in gpus):
            return _reference(workload)
    return None


def _parse(api: KubeApi, name: str) -> tuple[Reference | str, Kinds]:
    """What the name means, and the kinds that this cluster has."""
    if not (match := _NAME.fullmatch(name)):
        raise InputError(
            "NAME is not a name of at most 253 lower-case letters, digits, dashes and dots. "
            "Give a GPUWorkload's, or one such as job/train"
        )
    kinds = read_kinds(api)
    return _meaning(match[1], match[2], kinds), kinds


def _meaning(word: str | None, bare: str, kinds: Kinds) -> Reference | str:
    """A name with no kind, or with that of GPUWorkloads, stays text."""
    if not word or word.lower().partition(".")[0] in _WORKLOAD_WORDS:
        return bare
    short, _, group = word.lower().partition(".")
    for kind in SCHEDULES if short in _CRON_JOB_WORDS else ():
        if group in ("", kind.group):
            return Reference(*kind.group_kind, bare)
    if not (called := kinds.called(word)):
        raise InputError(
            f"what stands before the / is not a supported kind. Use one of: {kinds.words}. "
            f"A custom kind needs the right to get the ConfigMap {PUBLISHED}"
        )
    return Reference(*called[0].resource.group_kind, bare)


def _reference(workload: Json) -> Reference:
    return Reference.read(workload["spec"]["targetRef"])
