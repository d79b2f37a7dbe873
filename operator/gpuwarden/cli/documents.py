"""Reads rules from a YAML file."""

from pathlib import Path
from typing import NamedTuple

from gpuwarden.api import names
from gpuwarden.api.model import Json
from gpuwarden.api.yaml_text import load_documents
from gpuwarden.errors import InputError
from gpuwarden.kube.resources import ACTIONS

LARGEST_FILE = 64 * 2**20
_KINDS = (names.KIND, names.POLICY_KIND)
_PARTS = ("apiVersion", "kind", "metadata", "spec", "status")


class Documents(NamedTuple):
    resources: list[Json]
    """GPUPolicies and GPUWorkloads."""
    others: list[Json]


def read_documents(path: Path, bare_kind: str) -> Documents:
    """Rules with no `kind` are the spec of a `bare_kind`."""
    found = Documents([], [])
    try:
        for document in (item for outer in load_documents(_read(path)) for item in _items(outer)):
            if resource := _resource(document, bare_kind):
                found.resources.append(resource)
            else:
                found.others.append(document)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if not found.resources:
        raise InputError(
            f"{path}: must hold rules, such as `idle: {{after: 10m}}`, or a {bare_kind}"
        )
    return found


def _read(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(LARGEST_FILE + 1)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}") from None
    if len(data) > LARGEST_FILE:
        raise InputError(f"is over {LARGEST_FILE // 2**20} MiB. Is it the right file?")
    return data


def _items(document: object) -> list[Json]:
    """As from `kubectl get -o yaml`."""
    if not isinstance(document, dict):
        return []
    items = document.get("items")
    return (
        [item for item in items if isinstance(item, dict)]
        if isinstance(items, list)
        else [document]
    )


def _resource(document: Json, bare_kind: str) -> Json | None:
    """None for another project's. A slip in one of ours must not pass for the built-in rules."""
    if "kind" not in document:
        document = {"kind": bare_kind, **(document if "spec" in document else {"spec": document})}
    if (kind := document["kind"]) not in _KINDS:
        misspelt = str(kind).lower() in map(str.lower, _KINDS)
        is_ours = document.get("apiVersion") == names.API_VERSION and kind != ACTIONS.kind
        if misspelt or is_ours:
            raise InputError(f"kind must be {' or '.join(_KINDS)}, not {str(kind)[:40]!r}")
        return None
    if stray := [str(key) for key in document if key not in _PARTS]:
        raise InputError(f"a {kind} has no {stray[0][:40]!r}. Its rules go under `spec`, indented")
    if not all(isinstance(document.get(key) or {}, dict) for key in ("metadata", "spec")):
        raise InputError("`metadata` and `spec` must hold fields")
    return document
