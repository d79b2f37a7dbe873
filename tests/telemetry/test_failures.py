import pytest

from gpuwarden.errors import InputError
from gpuwarden.sandbox.processes import free_ports
from gpuwarden.telemetry import prometheus
from gpuwarden.telemetry.access import Access
from gpuwarden.telemetry.columns import read_columns
from gpuwarden.telemetry.live import LiveTelemetry
from gpuwarden.telemetry.prometheus import Prometheus, TelemetryError
from gpuwarden.telemetry.queries import progress_query
from tests.support.proxy import proxy_to
from tests.support.simulation import START, STEP, pod
from tests.telemetry.test_series import IDLE, Bench


@pytest.fixture
def proxy(prometheus_url):
    with proxy_to(prometheus_url) as server:
        yield server


def read(url, pods=(), metrics=(), timeout=30):
    return list(
        LiveTelemetry(Prometheus(url, Access(timeout)), STEP).steps(
            START, START + 30, pods, metrics
        )
    )


@pytest.mark.parametrize(
    ("fault", "reason", "words"),
    [
        (403, "PrometheusError", "403 Forbidden"),
        (503, "PrometheusError", "503"),
        (200, "PrometheusError", "not from a Prometheus API"),
        ("hang", "PrometheusUnreachable", "did not answer in 3s"),
        (lambda answer: answer | {"warnings": ["store down"]}, "PartialAnswer", "store down"),
        (lambda answer: answer | {"isPartial": True}, "PartialAnswer", "isPartial"),
    ],
)
def test_a_failed_slow_or_partial_answer_is_an_error(proxy, fault, reason, words):
    proxy.fault = fault
    with pytest.raises(TelemetryError, match=words) as raised:
        read(proxy.url, timeout=3)
    assert raised.value.reason == reason


def test_a_query_that_is_shed_is_asked_again(proxy):
    steps = read(proxy.url, [pod()])
    asked = len(proxy.queries)
    proxy.queries.clear()
    proxy.sheds_first_tries = True
    assert read(proxy.url, [pod()]) == steps
    assert len(proxy.queries) > asked


def test_an_unreachable_prometheus_is_named_without_its_password():
    (port,) = free_ports(1)
    with pytest.raises(TelemetryError) as raised:
        read(f"http://me:hunter2@127.0.0.1:{port}")
    assert f"http://127.0.0.1:{port} cannot be reached" in str(raised.value)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize("url", ["prometheus:9090", "", "http://", "http://host:port", "ftp://x"])
def test_a_malformed_url_is_bad_input(url):
    with pytest.raises(InputError, match="--prometheus-url"):
        Prometheus(url, Access(1))


@pytest.mark.parametrize("offset", [-300, 300])
def test_a_prometheus_whose_clock_is_off_is_not_trusted(proxy, offset):
    telemetry = LiveTelemetry(Prometheus(proxy.url, Access(30)), STEP)
    telemetry.check_clock()

    def shift(answer):
        value = answer["data"]["result"][0]["value"]
        value[1] = str(value[0] + offset)
        return answer

    proxy.fault = shift
    with pytest.raises(TelemetryError, match="clocks"):
        telemetry.check_clock()


def test_the_number_of_queries_does_not_grow_with_the_workloads(proxy, prometheus_url):
    Bench(prometheus_url).scrape_gpu(IDLE | {"container_cpu_usage_seconds_total": 1})
    read(proxy.url, [pod()])
    assert any("max_over_time(DCGM" in asked["query"] for asked in proxy.queries)
    few = len(proxy.queries)
    read(proxy.url, [pod(rank) for rank in range(2000)])
    assert len(proxy.queries) == 2 * few
    assert {query["partial_response"] for query in proxy.queries} == {"false"}


@pytest.mark.parametrize("name", ['x"} or up{a="', "up\n", "rate(x[1m])"])
def test_a_metric_name_cannot_carry_promql(name):
    assert progress_query([name], "") == ""


def test_an_answer_past_the_limit_is_asked_in_halves_and_at_last_refused(proxy, monkeypatch):
    def padded(steps_that_fit):
        def fault(answer):
            asked = proxy.answering.query
            steps = (float(asked["end"]) - float(asked["start"])) // STEP + 1
            return answer | {"padding": " " * 5000 * (steps > steps_that_fit)}

        return fault

    monkeypatch.setattr(prometheus, "LARGEST_ANSWER", 4000)
    client, times = Prometheus(proxy.url, Access(30)), range(START, START + 4 * STEP, STEP)
    proxy.fault = padded(2)
    halves = [column for _, column in read_columns(client, "vector(1)", times)]
    assert halves == [[1, 1, None, None], [None, None, 1, 1]]
    proxy.fault = padded(0)
    with pytest.raises(TelemetryError, match="--namespace-selector") as raised:
        read_columns(client, "vector(1)", times)
    assert raised.value.reason == "QueryTooLarge"
