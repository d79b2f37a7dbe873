"""A narrowed read gets its own pods' series and no others, from a real store."""

import time
from dataclasses import replace
from functools import partial

import pytest

from gpuwarden.telemetry.access import Access
from gpuwarden.telemetry.live import LiveTelemetry
from gpuwarden.telemetry.prometheus import Prometheus
from gpuwarden.telemetry.queries import gpu_query
from gpuwarden.telemetry.scope import Scope
from tests.support.simulation import STEP
from tests.support.stores import wait_until_searchable
from tests.telemetry import test_series
from tests.telemetry.test_series import END, IDLE, TIMES, Bench

pytestmark = pytest.mark.servers

RECENT = TIMES[-12:]
SHAPES = test_series.SHAPES | {
    "kubernetes": lambda b: (
        b.gpu | {"kubernetes_namespace": b.namespace, "kubernetes_pod_name": b.pod.name}
    )
}


@pytest.fixture(params=["prometheus", "victoria_metrics"])
def url(request):
    return request.getfixturevalue(f"{request.param}_url")


def holder(url, shape, **more):
    """A pod in its own namespace, with a GPU, a counter and CPU use."""
    bench = Bench(url)
    bench.pod = replace(bench.pod, uid=bench.namespace)
    bench.scrape(IDLE | {"steps_total": 7}, SHAPES[shape](bench) | more, RECENT)
    bench.scrape({"container_cpu_usage_seconds_total": lambda at: at}, bench.of(), RECENT)
    return bench


def telemetry(url):
    wait_until_searchable(url, END)
    return LiveTelemetry(Prometheus(url, Access(30)), STEP)


def assert_only(live, scope, wanted, others):
    """Every pod is known to the read, so that only the scope can keep one out."""
    pods = [gpu_pod.pod for gpu_pod in (*wanted, *others)]
    (step,) = live.steps(END, END, pods, {"steps_total"}, scope=scope)
    assert step.boards.keys() == {gpu_pod.gpu["UUID"] for gpu_pod in wanted}
    for gpu_pod in wanted:
        sample = step.pods[gpu_pod.pod.uid]
        assert list(sample.gpus) == [f"{gpu_pod.gpu['UUID']}/"]
        assert (sample.progress, sample.host.cpu_cores) == ({"steps_total": 7}, 1)
    return step


@pytest.mark.parametrize("shape", SHAPES)
def test_every_label_shape_is_found_by_namespace_and_by_board(url, shape):
    ours, theirs = holder(url, shape), holder(url, shape)
    live, scope = telemetry(url), Scope.namespaces([ours.pod])
    assert assert_only(live, scope, [ours], [theirs]).pods.keys() == {ours.pod.uid}
    (boards,) = live.boards_of([ours.pod, theirs.pod], END, 120, scope).values()
    assert_only(live, Scope.boards([ours.pod], boards), [ours], [theirs])


@pytest.mark.parametrize("shape", ["exported", "1.x"])
def test_the_exporters_namespace_does_not_bring_every_gpu(url, shape):
    ours = holder(url, "plain")
    theirs = holder(url, shape, namespace=ours.namespace)
    assert_only(telemetry(url), Scope.namespaces([ours.pod]), [ours], [theirs])


def test_a_board_shows_who_else_shares_it(url):
    ours = holder(url, "plain")
    theirs = holder(url, "plain", UUID=ours.gpu["UUID"])
    scope = Scope.boards([ours.pod], [("UUID", ours.gpu["UUID"])])
    step = assert_only(telemetry(url), scope, [ours], [theirs])
    assert [gpu.shared for gpu in step.pods[ours.pod.uid].gpus.values()] == [True]


def test_no_pods_means_no_series(url):
    theirs = holder(url, "plain")
    for scope in (Scope.namespaces([]), Scope.boards([], [])):
        assert assert_only(telemetry(url), scope, [], [theirs]).pods == {}


def test_a_filter_too_long_for_one_query_loses_nothing(url):
    *ours, theirs = (holder(url, "exported") for _ in range(4))
    # Their names are as random as the real ones, which so fall in different parts.
    crowd = [*ours, *(Bench(url) for _ in range(600))]
    pods = [gpu_pod.pod for gpu_pod in crowd]
    pods[len(ours) :] = [replace(pod, name=pod.namespace) for pod in pods[len(ours) :]]
    boards = [("UUID", gpu_pod.gpu["UUID"]) for gpu_pod in crowd]
    live = telemetry(url)
    util = partial(gpu_query, "util", "DCGM_FI_DEV_GPU_UTIL", "max", STEP, True)
    for scope in (Scope.namespaces(pods), Scope.boards(pods, boards)):
        parts = list(scope.gpus[0].queries(util, ""))
        assert len(parts) > 1
        assert all(sum(value in part for part in parts) == 1 for value in scope.gpus[0].values)
        assert_only(live, scope, ours, [theirs])


@pytest.mark.parametrize("lag", [0, 75])
def test_the_newest_sample_shows_how_far_a_store_lags(url, lag):
    bench, newest = Bench(url), int(time.time()) - lag
    bench.scrape_gpu(IDLE, times=range(newest - 60, newest + 1, 15))
    wait_until_searchable(url, newest)
    live = LiveTelemetry(Prometheus(url, Access(30)), STEP)
    assert live.newest_sample(Scope.namespaces([bench.pod])) == newest
    assert live.newest_sample(Scope.namespaces([Bench(url).pod])) is None
