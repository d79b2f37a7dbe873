"""Two releases that divide a cluster."""

import json
import subprocess
import time

import pytest
import requests

from e2e.actors import CHART
from e2e.clients import wait_for
from gpuwarden.plan.selectors import selects
from gpuwarden.sandbox import loading
from tests.chart.helm import deploy, render, template
from tests.chart.test_access import can, creation, refusal, user_with, workload
from tests.chart.test_queries import dashboard_of, panel_queries
from tests.chart.test_values import pod_of

NOT_B = {"key": "shard", "operator": "NotIn", "values": ["b"]}
FIRST = {"shard": {"namespaceSelector": {"matchExpressions": [NOT_B]}}}
SECOND = {"shard": {"name": "b", "namespaceSelector": {"matchLabels": {"shard": "b"}}}}
ACCOUNTS = {
    namespace: f"system:serviceaccount:{namespace}:gpuwarden"
    for namespace in ("warden", "warden-b")
}
OWN = "clusterroles,clusterrolebindings,validatingadmissionpolicies,gpupolicies,crds"


def selecting(**selector):
    return {"shard": {"namespaceSelector": selector}}


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"shard": {"name": "b"}}, "needs shard.namespaceSelector"),
        ({"shard": SECOND["shard"] | {"name": "B"}}, "/shard/name"),
        ({"shard": SECOND["shard"] | {"name": "edit"}}, "named gpuwarden-edit"),
        (SECOND | {"probe": {"enabled": True}}, "a cluster has one probe"),
        (SECOND | {"dashboard": {"enabled": True}}, "a cluster has one dashboard"),
        (selecting(shard="a"), "'shard' not allowed"),
        (selecting(matchLabels={"shard": "a,b"}), "'a,b' does not match"),
        (selecting(matchExpressions=[NOT_B | {"values": []}]), "need values"),
        (selecting(matchExpressions=[NOT_B | {"operator": "Exists"}]), "take none"),
    ],
)
def test_a_mistake_is_named(values, said):
    done = template(values)
    assert (done.returncode, done.stderr.count(said)) == (1, 1), done.stderr


def test_the_first_release_keeps_its_names():
    assert render(FIRST).keys() == render({}).keys() == render({"shard": None}).keys()


def test_the_policy_needs_both_selectors_even_on_one_label():
    def covers(own, shard):
        values = SECOND | {"policy": {"namespaceSelector": {"matchLabels": own}}}
        selector = render(values)["GPUPolicy", "default-b"]["spec"]["namespaceSelector"]
        return selects(selector, {"team": "ml", "shard": shard})

    assert covers({"team": "ml"}, "b")
    assert not any([covers({"team": "ml"}, "a"), covers({"shard": "a"}, "b")])


def test_the_api_server_reads_the_flag_as_the_selector_was_meant(admin):
    terms = [
        NOT_B,
        {"key": "example.org/gpus", "operator": "Exists"},
        {"key": "frozen", "operator": "DoesNotExist"},
    ]
    objects = render(selecting(matchLabels={"team": "ml"}, matchExpressions=terms))
    flags = dict(
        argument.split("=", 1)
        for argument in pod_of(objects)["containers"][0]["args"]
        if "=" in argument
    )
    right = {"team": "ml", "example.org/gpus": "yes"}
    wrong = [right | {"shard": "b"}, right | {"frozen": ""}, right | {"team": "x"}, {"team": "ml"}]
    head = {"apiVersion": "v1", "kind": "Namespace"}
    items = [
        head | {"metadata": {"name": f"labelled-{number}", "labels": labels}}
        for number, labels in enumerate([right, *wrong])
    ]
    admin.kubectl("create", "-f-", stdin=json.dumps(head | {"kind": "List", "items": items}))
    found = admin.get("namespaces", "-l", flags["--namespace-selector"])
    assert [finding["metadata"]["name"] for finding in found] == ["labelled-0"]


def refused(clients, values):
    command = clients.command("helm", "upgrade", "--install", "gpuwarden", CHART, "-f-")
    done = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True)
    assert done.returncode == 1
    return done.stderr


def owned(admin):
    found = admin.get(OWN, "-l=app.kubernetes.io/name=gpuwarden")
    return {
        (finding["kind"], finding["metadata"]["name"]): finding["metadata"]["uid"]
        for finding in found
    }


def test_a_default_install_becomes_the_first_of_two_and_outlives_the_second(admin):
    second, team = admin.within("warden-b"), admin.within("default")
    admin.kubectl("create", "namespace", "warden-b")
    assert "first install a release without shard.name" in refused(second, SECOND)
    deploy(admin)
    before = owned(admin)
    assert "set its shard.namespaceSelector" in refused(second, SECOND)
    assert "takes no shard.name" in refused(admin, SECOND)

    # In dry run an operator may not patch a target, so it cannot pass as an owner would.
    assert "-l 'shard notin (b)'" in deploy(admin, FIRST | {"dryRun": True})
    assert "-l 'shard in (b)'" in deploy(second, SECOND | {"dryRun": True})
    assert before.items() < owned(admin).items()
    assert {name for _, name in owned(admin).keys() - before} == {
        "gpuwarden-b",
        "gpuwarden-b.annotations",
        "gpuwarden-b.limits",
        "default-b",
    }

    # A tenant with every right over gpuwarden's resources, but only in a namespace.
    tenant = user_with(team, ("gpuwarden.io", "*", "*"))
    wait_for("the admission policy", lambda: "patch jobs" in creation(team, tenant, workload()))
    # With the first release's policy off, only the second's can be the one that refuses.
    deploy(admin, FIRST | {"dryRun": True, "admissionPolicy": {"enabled": False}})
    wait_for("the second policy", lambda: "'gpuwarden-b'" in creation(team, tenant, workload()))
    deploy(admin, FIRST | {"dryRun": True})
    wait_for("both policies", lambda: creation(team, tenant, workload()))
    team.kubectl("create", "-f-", stdin=json.dumps(workload(name="found")))
    assert "patch jobs" in refusal(team, tenant, "delete", "gpuw/found")
    for home, account in ACCOUNTS.items():
        assert not can(team, account, "patch", "jobs")
        assert creation(team, account, workload()) == ""
        assert refusal(team, account, "delete", "gpuw/found") == ""
        leases = [
            namespace
            for namespace in ACCOUNTS
            if can(admin.within(namespace), account, "update", "leases")
        ]
        assert leases == [home]

    deploy(second, SECOND)
    wait_for("the new role", lambda: can(team, ACCOUNTS["warden-b"], "patch", "jobs"))
    assert not can(team, ACCOUNTS["warden"], "patch", "jobs")
    assert not can(team, ACCOUNTS["warden-b"], "patch", "nodes")
    second.helm("uninstall", "gpuwarden")
    assert owned(admin).keys() == before.keys()


def test_alerts_see_one_release_and_the_dashboard_sees_all():
    objects = render(FIRST | {"prometheusRule": {"enabled": True}, "dashboard": {"enabled": True}})
    (group,) = objects["PrometheusRule", "gpuwarden"]["spec"]["groups"]
    for rule in group["rules"]:
        assert rule["labels"]["namespace"] == "warden"
        assert rule["expr"].count('namespace="warden"}') == rule["expr"].count("gpuwarden_")
    panels, now = panel_queries(dashboard_of(objects)), int(time.time())
    with loading.running_prometheus() as url:

        def values(query, at):
            answer = requests.get(f"{url}/api/v1/query", {"query": query, "time": at}, timeout=30)
            return [float(series["value"][1]) for series in answer.json()["data"]["result"]]

        def firing(at):
            return [rule["alert"] for rule in group["rules"] if values(rule["expr"], at)]

        series = [
            ("gpuwarden_leader", {"namespace": "warden"}, [(now - 1, 1), (now, 0)]),
            ("gpuwarden_leader", {"namespace": "warden-b"}, [(now - 1, 1)]),
            ("gpuwarden_stuck_actions", {"namespace": "warden-b"}, [(now - 1, 1)]),
            ("gpuwarden_gpus", {"namespace": "warden", "verdict": "Idle"}, [(now - 1, 2)]),
            ("gpuwarden_gpus", {"namespace": "warden-b", "verdict": "Idle"}, [(now - 1, 3)]),
        ]
        loading.write(url, series)
        assert (firing(now - 1), firing(now)) == ([], ["GpuwardenHasNoLeader"])
        assert values(panels["Leaders", "Most"][0], now - 1) == [1]
        assert values(panels["Leaders", "Fewest"][0], now) == [0]
        assert values(panels["Waste by verdict", "{{verdict}}"][0], now) == [5]
