"""Argo CD and Flux, which put back what differs from Git."""

from gpuwarden.api.undo import Change
from gpuwarden.workloads.kinds.base import Target

_FLUX_OFF = "kustomize.toolkit.fluxcd.io/reconcile"


def gitops_fix(target: Target, change: Change) -> str | None:
    """If a GitOps tool keeps this target, the setting that stops it undoing this change."""
    path = change.fields[0].path if change.fields else None
    if path is None:
        return None
    marks = {*target.annotations, *target.labels}
    if "argocd-controller" in target.managers or any("argocd.argoproj.io/" in m for m in marks):
        return (
            "Argo CD undoes the change at each sync. In its Application, add ignoreDifferences "
            f"for {target.resource.kind} with jsonPointers: [{path}], and the sync option "
            "RespectIgnoreDifferences=true."
        )
    if "helm.toolkit.fluxcd.io/name" in marks:
        return f"Flux undid the change. In its HelmRelease, add {path} to driftDetection.ignore."
    reconciled = target.annotations.get(_FLUX_OFF) != "disabled"
    if "kustomize.toolkit.fluxcd.io/name" in marks and reconciled:
        return (
            f"Flux undid the change. Remove {path} from the manifest in Git, "
            f"or annotate {target} with {_FLUX_OFF}: disabled."
        )
    return None
