"""Reads the file of `--custom-kinds`, and makes its kinds known to the commands."""

import logging
from pathlib import Path

from gpuwarden.api.custom_kinds import CustomKind
from gpuwarden.api.model import Model
from gpuwarden.cache.published_kinds import PUBLISHED, publish_kinds
from gpuwarden.controller.settings import Settings
from gpuwarden.controller.settings_file import naming_errors, only_document, read_limited
from gpuwarden.errors import GpuwardenError, InputError
from gpuwarden.kube.client import ApiError, KubeApi
from gpuwarden.kube.resources import Resource
from gpuwarden.paths import require_file
from gpuwarden.workloads.custom_kinds import resource_of, with_custom

log = logging.getLogger(__name__)


class _File(Model):
    """Other keys are let pass, so that the chart's values file will do."""

    custom_kinds: list[CustomKind]


def read_custom_kinds(path: Path) -> tuple[CustomKind, ...]:
    require_file("--custom-kinds", path)
    with naming_errors("--custom-kinds", path):
        document = only_document(read_limited(path), "customKinds")
        entries = _File.model_validate(document, by_name=False).custom_kinds
        with_custom(entries)
    return tuple(entries)


def announce_custom_kinds(api: KubeApi, settings: Settings) -> None:
    """Before the first sweep, so that nothing is stopped which `restore` would not know."""
    if not settings.custom_kinds:
        return
    for entry in settings.custom_kinds:
        _check_served(api, resource_of(entry))
    try:
        publish_kinds(api, settings.custom_kinds)
    except ApiError as error:
        problem = f"the commands learn of custom kinds from the ConfigMap {PUBLISHED}: {error}"
        if not settings.dry_run:
            raise GpuwardenError(problem) from None
        log.warning("%s", problem)


def _check_served(api: KubeApi, wanted: Resource) -> None:
    listing = api.find(Resource(wanted.api_version, "", "").path()) or {}
    for served in (it for it in listing.get("resources", ()) if "/" not in it["name"]):
        if served["kind"] != wanted.kind and served["name"] != wanted.plural:
            continue
        if (served["kind"], served["name"]) != (wanted.kind, wanted.plural):
            raise InputError(
                f"--custom-kinds: the cluster has kind: {served['kind']} with plural: "
                f"{served['name']}, and not {wanted.kind} with {wanted.plural}"
            )
        if served.get("namespaced") is False:
            raise InputError(f"--custom-kinds: {wanted.kind} is not namespaced")
        return
    log.warning(
        "the cluster does not serve %s %s. Until it does, pods of that kind are not judged",
        wanted.api_version,
        wanted.kind,
    )
