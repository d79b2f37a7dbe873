"""The labels, owners and actions that Prometheus lacks: from the policy file, else the cluster."""

from collections.abc import Iterable
from typing import NamedTuple

from pydantic import ValidationError

from gpuwarden.api.action import KEPT_FOR, ActionRecord
from gpuwarden.api.model import Json, Model, describe_problems
from gpuwarden.cache.actions import StoredAction, read_actions
from gpuwarden.clock import SYSTEM_CLOCK
from gpuwarden.errors import InputError
from gpuwarden.kube.client import ApiError, KubeApi
from gpuwarden.kube.resources import ACTIONS, NAMESPACES, REPLICA_SETS
from gpuwarden.telemetry.history.kube_state import NO_OWNER, Owner
from gpuwarden.workloads.kinds import KINDS


class _OwnerReference(Model):
    kind: str
    name: str
    controller: bool | None = None


class Metadata(Model):
    labels: dict[str, str] | None = None
    owner_references: list[_OwnerReference] | None = None

    @property
    def owner(self) -> Owner:
        owners = ((ref.kind, ref.name) for ref in self.owner_references or () if ref.controller)
        return next(owners, NO_OWNER)


class KnownActions(NamedTuple):
    stored: list[StoredAction] | None
    """None where there is nothing to read them from."""
    kept_since: float = 0
    """Those from before this time have been deleted."""
    problem: str | None = None


def describe_cluster(api: KubeApi) -> str:
    return f"kubeconfig context {api.context}" if api.context else "this pod's cluster"


class KnownObjects:
    """The cluster is asked only for what is needed, a namespace at a time, as a tenant may."""

    def __init__(self, documents: Iterable[Json] = (), api: KubeApi | None = None) -> None:
        self.has_asked_cluster = False
        self.problem: str | None = None
        """Why the first part of the cluster that could not be read was not."""
        self._api = api
        self._is_reachable = True
        self._listed: dict[tuple[str, str], dict[str, Json]] = {}
        documents = list(documents)
        self._actions = [it for it in documents if it.get("kind") == ACTIONS.kind]
        self._written = {
            (
                str(document["kind"]),
                str(metadata.get("namespace") or ""),
                str(metadata["name"]),
            ): metadata
            for document in documents
            if isinstance(metadata := document.get("metadata"), dict) and "name" in metadata
        }

    def namespace(self, name: str) -> Metadata | None:
        return self.find(NAMESPACES.kind, "", name)

    def find(self, kind: str, namespace: str, name: str) -> Metadata | None:
        """One that was written with no namespace counts in all."""
        written = self._written.get((kind, namespace, name)) or self._written.get((kind, "", name))
        metadata = written or self._from_cluster(kind, namespace, name)
        try:
            return None if metadata is None else Metadata.model_validate(metadata)
        except ValidationError as error:
            raise InputError(f"--policy: {kind} {name}: {describe_problems(error)}") from None

    def actions(self, namespace: str | None) -> KnownActions:
        if self._actions:
            written = map(_written_action, self._actions)
            return KnownActions([it for it in written if namespace in (None, it.namespace)])
        if self._api is None or not self._is_reachable:
            return KnownActions(None)
        try:
            stored = list(read_actions(self._api, namespace))
        except ApiError as error:
            cause = "it has no GPUAction CRD" if error.status == 404 else str(error)
            source = describe_cluster(self._api)
            return KnownActions(None, problem=f"No savings can be read from {source}: {cause}.")
        return KnownActions(stored, SYSTEM_CLOCK.now() - KEPT_FOR)

    def notes(self) -> list[str]:
        if self._api is None or not self.has_asked_cluster:
            return []
        cluster = describe_cluster(self._api)
        if self.problem:
            return [f"Some labels and owners could not be read from {cluster}: {self.problem}."]
        return [f"Labels and owners were read from {cluster} as it is now."]

    def _from_cluster(self, kind: str, namespace: str, name: str) -> Json | None:
        key = kind, namespace or name
        if self._api and self._is_reachable and key not in self._listed:
            self._listed[key] = {
                body["metadata"]["name"]: {
                    field: body["metadata"].get(field) for field in ("labels", "ownerReferences")
                }
                for body in self._read(self._api, kind, namespace, name)
            }
        return self._listed.get(key, {}).get(name)

    def _read(self, api: KubeApi, kind: str, namespace: str, name: str) -> Iterable[Json]:
        for resource in (r for r in (NAMESPACES, REPLICA_SETS, *KINDS) if r.kind == kind):
            self.has_asked_cluster = True
            try:
                if resource == NAMESPACES:
                    yield api.get(resource.path(name=name))
                else:
                    yield from api.items(resource.path(namespace))
            except ApiError as error:
                if error.status != 404:
                    self.problem = self.problem or str(error)
                self._is_reachable = error.status not in (0, 401)


class _Place(Model):
    namespace: str
    name: str


class _WrittenAction(Model):
    metadata: _Place
    spec: ActionRecord


def _written_action(document: Json) -> StoredAction:
    try:
        action = _WrittenAction.model_validate(document)
    except ValidationError as error:
        raise InputError(f"--policy: a {ACTIONS.kind}: {describe_problems(error)}") from None
    return StoredAction(action.metadata.namespace, action.metadata.name, action.spec)
