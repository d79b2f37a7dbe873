"""Waits until a metrics store shows what it was sent."""

import time
import uuid

import requests

from gpuwarden.sandbox import loading
from gpuwarden.telemetry.access import Access
from gpuwarden.telemetry.prometheus import Prometheus
from tests.support.cluster import PATIENCE

_MARKER = "written_marker"


def wait_until_searchable(url, at):
    """VictoriaMetrics buffers samples and caches searches, and a flush does not always end both.
    Once a search that it has cached finds a new series, earlier ones can be found too."""
    store, mark = Prometheus(url, Access(30)), uuid.uuid4().hex

    def is_found():
        return any(series["metric"]["mark"] == mark for series in store.query(_MARKER, at))

    assert not is_found()
    loading.write(url, [(_MARKER, {"mark": mark}, [(at, 1)])])
    deadline = time.monotonic() + PATIENCE
    while True:
        # Prometheus has no such page, and needs none.
        requests.get(f"{url}/internal/force_flush", timeout=30)
        if is_found():
            return
        assert time.monotonic() < deadline, "the store never showed what it was sent"
        time.sleep(0.1)
