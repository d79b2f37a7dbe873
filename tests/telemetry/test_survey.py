"""A survey of a real store, with detail where it leads, gives what reading everything gives."""

import uuid
from dataclasses import replace

import pytest

from gpuwarden.judge.plain_work import Watched, plainly_working
from gpuwarden.judge.timeline import Timeline
from gpuwarden.judge.verdicts import judge
from gpuwarden.telemetry.access import Access
from gpuwarden.telemetry.attribution import PodIndex
from gpuwarden.telemetry.live import LiveTelemetry
from gpuwarden.telemetry.prometheus import Prometheus
from gpuwarden.telemetry.scope import Scope
from tests.support.proxy import proxy_to
from tests.support.simulation import START, STEP, rules
from tests.telemetry import test_series as series

pytestmark = pytest.mark.servers

CHANGE = START + 20 * 60
BEFORE, AFTER = ([at for at in series.TIMES if (at < CHANGE) is early] for early in (True, False))
QUICK = rules(**{name: {"after": "10m"} for name in ("idle", "deadlocked", "starved")})
NAMES = (series.up_to_4_8, series.from_4_9, series.version_1, series.profiling)
SLICE = {"GPU_I_ID": "3", "GPU_I_PROFILE": "1g.10gb"}


def add_pod(bench, names, ending, shape="plain", **more):
    """It works for twenty minutes, and then does as `ending` says."""
    bench.pod = bench.new_pod(f"train-{uuid.uuid4().hex[:6]}")
    bench.gpu = bench.gpu | {"UUID": f"GPU-{uuid.uuid4()}"}
    labels = series.SHAPES[shape](bench) | more
    labels = {key: bench.pod.name if value == "train-0" else value for key, value in labels.items()}
    bench.scrape(names(*series.ACTIVITY["Working"]), labels, BEFORE)
    if ending == "Starved":
        bench.scrape(names(20, 10, 300), labels, AFTER)
        bench.scrape({"container_cpu_usage_seconds_total": lambda at: 2 * (at - START)}, bench.of())
    else:
        bench.scrape(names(*series.ACTIVITY[ending]), labels, AFTER)
    return bench.pod


def play(bench, pods, is_surveyed):
    """Every pod's verdict in every step, and the pods that were ever read briefly."""
    live = LiveTelemetry(Prometheus(bench.url, Access(30)), STEP)
    watched, seen, brief = [Watched(Timeline(QUICK, STEP), [pod]) for pod in pods], [], set()

    def in_question(times, lows):
        plain = plainly_working(watched, times, lows, live.read_again)
        return [it.pods[0] for it in watched if it.timeline not in plain]

    runs = (range(at, at + 8 * STEP, STEP) for at in range(START, series.END, 8 * STEP))
    chooser = in_question if is_surveyed else None
    for step in live.read(runs, PodIndex(pods), (), Scope.namespaces(pods), chooser):
        for timeline, own, _ in watched:
            timeline.observe(step, own)
            seen.append(replace(judge(timeline, own), gpus=[], suspects=frozenset()))
            if timeline.is_brief:
                brief.add(own[0].name)
    tracks = [track for it in watched for track in it.timeline.pods.values()]
    scope = live.scope_of(pods, [device for track in tracks for device in track.gpus])
    (window,) = live.read_means(range(CHANGE, CHANGE + 1, 120), PodIndex(pods), scope)
    for pod in (pod for pod in pods if pod.name in brief):
        assert [gpu.means.util for gpu in window.pods[pod.uid].gpus.values()] == [pytest.approx(97)]
    return seen, brief


@pytest.mark.parametrize("store", ["prometheus_url", "victoria_metrics_url"])
def test_every_step_has_the_same_verdict_under_every_name_and_label(request, store):
    bench = series.Bench(request.getfixturevalue(store))
    cases = [(names, end, "plain") for names in NAMES for end in ("Idle", "Deadlocked", "Starved")]
    cases += [(series.up_to_4_8, "Starved", shape) for shape in series.SHAPES]
    cases += [(series.up_to_4_8, "Working", "plain")] * 25
    pods = [add_pod(bench, *case) for case in cases]
    pods.append(add_pod(bench, series.profiling, "Idle", **SLICE))
    series.wait_until_searchable(bench.url, series.END)

    (surveyed, brief), (whole, never) = (play(bench, pods, it) for it in (True, False))
    assert surveyed == whole
    assert [it.verdict for it in whole[-len(pods) :]] == [*(case[1] for case in cases), "Idle"]
    surveyable = zip(pods, cases, strict=False)
    assert brief == {pod.name for pod, case in surveyable if case[0] is not series.profiling}
    assert not never


def test_detail_is_asked_for_once_and_reaches_only_the_pods_in_question(prometheus_url):
    bench = series.Bench(prometheus_url)
    pods = [add_pod(bench, series.up_to_4_8, "Starved") for _ in range(6)]
    choices = [pods[:1], pods[:1], pods[:2], pods[1:3], pods, pods[:1], []]
    runs = [range(at, at + 2 * STEP, STEP) for at in range(CHANGE, series.END, 2 * STEP)]
    with proxy_to(prometheus_url) as proxy:
        live = LiveTelemetry(Prometheus(proxy.url, Access(30)), STEP)
        for number, (times, chosen) in enumerate(zip(runs, choices, strict=False)):
            proxy.queries.clear()
            scope = Scope.namespaces(pods)
            *_, step = live.read([times], PodIndex(pods), (), scope, lambda *_, it=chosen: it)
            for pod in pods:
                sample = step.pods[pod.uid]
                (gpu,) = sample.gpus.values()
                read = [gpu.memory_mib is not None, sample.host.cpu_cores is not None]
                assert read == [pod in chosen] * 2, number
            asked = sum("max_over_time(DCGM_FI_DEV_FB_USED{" in it["query"] for it in proxy.queries)
            assert number > 3 or asked == (1, 1, 2, 2)[number]
