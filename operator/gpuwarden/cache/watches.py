"""Feeds the inventory from kopf's watches.

Only `on.event` handlers are used: kopf's timers, daemons and change handlers put finalizers on
users' objects, and its indexes take minutes to start on a large cluster.
"""

import asyncio
import getpass
import itertools
import os
import threading
from collections.abc import Collection
from typing import Any

import kopf

from gpuwarden.cache.relist import Relister
from gpuwarden.kube.client import ApiError, KubeApi
from gpuwarden.kube.resources import Resource


class Watches(threading.Thread):
    """One run of kopf, over a fixed set of resources."""

    def __init__(self, api: KubeApi, relister: Relister, resources: Collection[Resource]) -> None:
        super().__init__(daemon=True)
        self.resources = resources
        self.stopping = threading.Event()
        self.error: Exception | None = None
        self._registry = _registry(api, relister, resources)

    def run(self) -> None:
        _ensure_user_name()
        operator = kopf.operator(
            registry=self._registry,
            settings=_kopf_settings(),
            clusterwide=True,
            standalone=True,
            stop_flag=self.stopping,
        )
        try:
            asyncio.run(operator)
        except Exception as error:
            self.error = error


def served_resources(api: KubeApi, watched: Collection[Resource]) -> frozenset[Resource]:
    """Those of the watched resources that the cluster has at present."""
    groups = api.get("/apis")["groups"]
    versions = {
        "v1",
        *(version["groupVersion"] for group in groups for version in group["versions"]),
    }
    served = {
        (version, entry["name"])
        for version in versions & {resource.api_version for resource in watched}
        for entry in (api.find(Resource(version, "", "").path()) or {}).get("resources", ())
    }
    return frozenset(
        resource for resource in watched if (resource.api_version, resource.plural) in served
    )


def _registry(
    api: KubeApi, relister: Relister, resources: Collection[Resource]
) -> kopf.OperatorRegistry:
    registry = kopf.OperatorRegistry()
    logins = itertools.count()

    @kopf.on.login(registry=registry)
    async def login(**_: Any) -> kopf.ConnectionInfo:
        """kopf's own login knows nothing of --kubeconfig and --context."""
        # kopf hangs if it is offered what was just refused. So wait for credentials that work,
        # and let the priority make each offer differ from the last.
        while not await asyncio.to_thread(_is_let_in, api):
            await asyncio.sleep(1)
        client = api.configuration
        header = client.get_api_key_with_prefix("BearerToken", alias="authorization") or ""
        scheme, _space, token = header.rpartition(" ")
        return kopf.ConnectionInfo(
            server=client.host,
            ca_path=client.ssl_ca_cert,
            insecure=not client.verify_ssl,
            scheme=scheme or None,
            token=token or None,
            certificate_path=client.cert_file,
            private_key_path=client.key_file,
            proxy_url=client.proxy,
            priority=next(logins),
        )

    def watch(resource: Resource) -> None:
        group, _, version = resource.api_version.rpartition("/")

        @kopf.on.event(group, version, resource.plural, id=resource.path(), registry=registry)
        async def changed(event: kopf.RawEvent, **_: Any) -> None:
            uid = event["object"]["metadata"]["uid"]
            relister.store.put(resource, dict(event["object"]))
            if event["type"] == "DELETED":
                relister.store.remove(resource, uid)
            relister.note_watched(resource, uid, is_listed=event["type"] is None)

    for resource in resources:
        watch(resource)
    return registry


def _is_let_in(api: KubeApi) -> bool:
    try:
        api.get("/api")
    except ApiError as error:
        return error.status != 401
    return True


class _NoDiffBase(kopf.AnnotationsDiffBaseStorage):
    """kopf copies each object several times for its change handlers, and none is used."""

    def build(self, **_: Any) -> kopf.BodyEssence:
        return {}


def _kopf_settings() -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.persistence.diffbase_storage = _NoDiffBase()
    settings.posting.enabled = False
    # Its scan of a new CRD can come before the kind is served, and is never repeated.
    settings.scanning.disabled = True
    # Never added. Under the default name, kopf would strip other operators' finalizers.
    settings.persistence.finalizer = "gpuwarden.io/unused"
    # Each object's worker holds its last event for this long, and a listing has thousands.
    settings.queueing.idle_timeout = 0.2
    settings.watching.chunk_size = 500
    settings.watching.connect_timeout = 10
    settings.watching.server_timeout = 300
    settings.watching.client_timeout = 330
    settings.networking.connect_timeout = 10
    return settings


def _ensure_user_name() -> None:
    """kopf asks for the user's name, and a container's UID often has none."""
    try:
        getpass.getuser()
    except (KeyError, OSError):
        os.environ["USER"] = "gpuwarden"
