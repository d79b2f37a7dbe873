import os
import shutil
import subprocess

import pytest

from gpuwarden.sandbox.loading import load, running_prometheus
from gpuwarden.sandbox.processes import Processes, free_ports
from gpuwarden.telemetry.access import Access
from gpuwarden.telemetry.prometheus import Prometheus
from tests.telemetry import fleet


@pytest.fixture(scope="module")
def prometheus_url():
    with running_prometheus() as url:
        yield url


@pytest.fixture(scope="session")
def fleet_url():
    """One hour of one fleet, under each set of labels. Tests only read it."""
    with running_prometheus() as url:
        load(url, fleet.in_every_shape())
        yield url


@pytest.fixture
def empty_prometheus_url():
    with running_prometheus() as url:
        yield url


@pytest.fixture(scope="module")
def victoria_metrics_url():
    """Debian's build, unpacked rather than installed, so that no service starts."""
    processes, (port,) = Processes(), free_ports(1)
    try:
        unpack = "apt-get download victoria-metrics && dpkg -x victoria-metrics*.deb ."
        unpacked = shutil.which("apt-get") and not subprocess.call(
            ["sh", "-c", unpack], cwd=processes.folder
        )
        if not unpacked:
            (pytest.fail if os.environ.get("CI") else pytest.skip)("apt has no victoria-metrics")
        flags = (
            f"-httpListenAddr=127.0.0.1:{port}",
            "-retentionPeriod=100y",
            "-storageDataPath=data",
        )
        processes.start("victoria", [processes.folder / "usr/bin/victoria-metrics", *flags])
        url = f"http://127.0.0.1:{port}"
        processes.wait_for("VictoriaMetrics", Prometheus(url, Access(5)).now)
        yield url
    finally:
        processes.close()
