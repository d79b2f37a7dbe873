import re
import time
from contextlib import closing

import pytest
import requests
import typer.main

from gpuwarden.api.nodes import GpuNode
from gpuwarden.plan.selectors import may_run_on
from gpuwarden.sandbox.binaries import fetch_servers
from gpuwarden.sandbox.loading import write
from gpuwarden.sandbox.processes import Processes
from gpuwarden.sandbox.sandbox import start_prometheus
from gpuwarden_probe.cli import app
from gpuwarden_probe.metrics import Metrics
from tests.chart.helm import EVERYTHING, render


def with_probe(**values):
    return render({"probe": {"enabled": True, **values}})


def pod_of(objects):
    return objects["DaemonSet", "gpuwarden-probe"]["spec"]["template"]["spec"]


def env_of(pod):
    return {variable["name"]: variable.get("value") for variable in pod["containers"][0]["env"]}


def test_the_probe_is_off_by_default():
    assert [key for key in render({}) if "probe" in key[1] or key[0] == "Namespace"] == []


@pytest.mark.parametrize(
    ("values", "wanted"),
    [
        ({}, set()),
        ({"probe": {"enabled": True}, "dryRun": True}, set()),
        ({"probe": {"enabled": True}}, {"nodes", "nodes/status"}),
    ],
)
def test_the_operator_may_write_nodes_only_with_a_probe_and_not_in_dry_run(values, wanted):
    rules = render(values)["ClusterRole", "gpuwarden"]["rules"]
    writes = (rule for rule in rules if set(rule["verbs"]) - {"get", "list", "watch"})
    assert {name for rule in writes for name in rule["resources"] if "nodes" in name} == wanted


@pytest.mark.parametrize(
    ("inspect", "added"),
    [
        ({}, None),
        ({"enabled": True}, ["SYS_PTRACE", "DAC_READ_SEARCH", "SYS_ADMIN"]),
        ({"enabled": True, "ras": False}, ["SYS_PTRACE", "DAC_READ_SEARCH"]),
    ],
)
def test_inspection_alone_adds_its_rights(inspect, added):
    objects = with_probe(inspect=inspect)
    (probe,) = pod_of(objects)["containers"]
    assert probe["securityContext"]["capabilities"].get("add") == added
    for name in ("ClusterRole", "gpuwarden-probe"), ("Deployment", "gpuwarden"):
        assert ("inspect" in str(objects[name])) == bool(added)
    watch = typer.main.get_command(app).commands["watch"]
    flags = watch.make_context("watch", [*probe["args"][1:], "--node=n"]).params
    assert (flags["inspect_pods"], flags["inspect_ras"]) == (bool(added), inspect.get("ras", True))


def test_the_daemonset_runs_cuda_checks_and_a_check_in_its_pod_does_not(monkeypatch):
    pod = pod_of(render(EVERYTHING))
    commands = typer.main.get_command(app).commands
    env = {name: value or "gpu-a" for name, value in env_of(pod).items() if "GPUWARDEN" in name}
    for name, value in env.items():
        monkeypatch.setenv(name, value)

    def parse(command, *flags):
        return commands[command].make_context(command, list(flags)).params

    assert env.keys() <= {option.envvar for option in commands["watch"].params}
    watch, check = parse(*pod["containers"][0]["args"]), parse("check")
    assert (watch["cuda"], watch["node"], watch["expect_gpus"]) == (True, "gpu-a", 8)
    assert (check["cuda"], check["expect_gpus"]) == (False, 8)
    passive = pod_of(with_probe(cuda={"enabled": False}))
    assert parse(*passive["containers"][0]["args"])["cuda"] is False


def test_the_probe_sees_every_gpu_and_is_allocated_none():
    pod = pod_of(with_probe())
    assert (pod["runtimeClassName"], env_of(pod)["NVIDIA_VISIBLE_DEVICES"]) == ("nvidia", "all")
    resources = pod["containers"][0]["resources"]
    assert {*resources["requests"], *resources["limits"]} == {"cpu", "memory"}


def test_the_probe_has_no_capability_unless_it_is_made_privileged():
    def security(**values):
        return pod_of(with_probe(**values))["containers"][0]["securityContext"]

    assert security()["capabilities"] == {"drop": ["ALL"]}
    # The API server refuses `privileged` beside `allowPrivilegeEscalation: false`.
    assert security(privileged=True) == {"privileged": True, "readOnlyRootFilesystem": True}


def test_the_runtime_class_and_its_variable_can_be_left_out():
    pod = pod_of(with_probe(runtimeClassName="", env={"NVIDIA_VISIBLE_DEVICES": ""}))
    assert "runtimeClassName" not in pod
    assert "NVIDIA_VISIBLE_DEVICES" not in env_of(pod)


def test_a_selector_or_an_affinity_replaces_the_default_selector():
    assert pod_of(with_probe(nodeSelector={"pool": "gpu"}))["nodeSelector"] == {"pool": "gpu"}
    assert "nodeSelector" not in pod_of(with_probe(affinity={"nodeAffinity": {}}))


def test_a_label_keeps_the_probe_off_one_node():
    pod = pod_of(with_probe())
    paused = ({}, {"gpuwarden.io/probe": "paused"})
    nodes = (GpuNode("a", {"nvidia.com/gpu.present": "true", **term}, [], {}) for term in paused)
    assert [may_run_on(pod, node) for node in nodes] == [True, False]


def test_a_built_in_namespace_is_never_taken_over():
    with pytest.raises(AssertionError, match=r"set probe\.namespace\.create=false"):
        with_probe(namespace={"name": "kube-system"})


def test_the_probes_namespace_is_privileged_and_left_out_of_the_policy():
    objects = with_probe(namespace={"name": "probes"})
    labels = objects["Namespace", "probes"]["metadata"]["labels"]
    assert labels["pod-security.kubernetes.io/enforce"] == "privileged"
    (term,) = objects["GPUPolicy", "default"]["spec"]["namespaceSelector"]["matchExpressions"]
    assert "probes" in term["values"]


@pytest.mark.parametrize(
    ("namespace", "used"),
    [
        ({"name": ""}, "warden"),
        ({"name": "warden"}, "warden"),
        ({"create": False}, "gpuwarden-probe"),
    ],
)
def test_a_namespace_that_is_not_the_probes_own_is_never_relabelled(namespace, used):
    objects = with_probe(namespace=namespace)
    assert objects["DaemonSet", "gpuwarden-probe"]["metadata"]["namespace"] == used
    assert [name for kind, name in objects if kind == "Namespace"] == []


def test_the_probes_pods_are_scraped_and_never_taken_for_the_operators():
    objects = render(EVERYTHING)
    pod = objects["DaemonSet", "gpuwarden-probe"]["spec"]["template"]
    labels = pod["metadata"]["labels"]
    monitor = objects["PodMonitor", "gpuwarden-probe"]["spec"]
    assert monitor["selector"]["matchLabels"].items() <= labels.items()
    assert labels[monitor["jobLabel"]] == "gpuwarden-probe"
    (port,) = pod["spec"]["containers"][0]["ports"]
    assert monitor["podMetricsEndpoints"][0]["port"] == port["name"]
    assert not objects["Service", "gpuwarden"]["spec"]["selector"].items() <= labels.items()


def test_the_alerts_use_only_metrics_that_the_probe_defines():
    _, group = render(EVERYTHING)["PrometheusRule", "gpuwarden"]["spec"]["groups"]
    used = {name for rule in group["rules"] for name in re.findall(r"gpuwarden_\w+", rule["expr"])}
    assert used
    assert used <= {family.name for family in Metrics(port=None).collect()}


def test_each_alert_fires_for_its_own_node_alone():
    values = {"enabled": True, "silentAfter": "1h30m"}
    objects = render({"probe": values, "prometheusRule": {"enabled": True}})
    _, group = objects["PrometheusRule", "gpuwarden"]["spec"]["groups"]
    now = int(time.time())

    def series(node, result="pass", age=5300, up=1):
        labels = {"job": "gpuwarden-probe", "node": node}
        yield "up", labels, [(now, up)]
        if up:
            yield "gpuwarden_probe_last_report_timestamp_seconds", labels, [(now, now - age)]
            for label in ("pass", "warn", "fail", "could-not-run"):
                yield "gpuwarden_probe_result", labels | {"result": label}, [(now, label == result)]

    with closing(Processes()) as processes:
        url = start_prometheus(processes, fetch_servers(), [])
        processes.wait_for("Prometheus", lambda: requests.get(f"{url}/-/ready", timeout=5).ok)
        write(url, [*series("fine"), *series("warm", "warn"), *series("broken", "fail")])
        write(url, [*series("blind", "could-not-run")])
        write(url, [*series("stuck", age=5500), *series("down", up=0)])

        def nodes(rule):
            query = {"query": rule["expr"], "time": now}
            answer = requests.get(f"{url}/api/v1/query", query, timeout=30).json()
            return {series["metric"]["node"] for series in answer["data"]["result"]}

        assert {rule["alert"]: nodes(rule) for rule in group["rules"]} == {
            "GpuwardenGPUUnhealthy": {"broken"},
            "GpuwardenProbeCannotRun": {"blind"},
            "GpuwardenProbeSilent": {"stuck", "down"},
        }
