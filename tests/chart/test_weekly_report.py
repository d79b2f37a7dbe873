"""The weekly report's CronJob. With no kubelet here, the test mounts its volumes and runs it."""

import json
import os
import subprocess
import sys
import time
from base64 import b64decode
from pathlib import Path

import pytest
import typer.main
import yaml

from e2e.actors import CHART
from e2e.clients import wait_for
from gpuwarden.api.times import format_time
from gpuwarden.cli.main import app
from gpuwarden.sandbox.history import HOUR, Node, Past, Pod
from gpuwarden.sandbox.loading import ANY_ORDER, load_in_any_order, running_prometheus
from tests.chart.helm import deploy, render, template
from tests.chart.test_access import can
from tests.chart.test_values import HOOK, URL, env_of
from tests.support.managed_stores import GOOGLE_TOKEN, Google, serving
from tests.support.webhooks import serve_webhooks

NAME = "gpuwarden-report"
ACCOUNT = f"system:serviceaccount:warden:{NAME}"
WEEKLY = {
    "notifications": {"routes": [HOOK | {"name": "all"}]},
    "weeklyReport": {"enabled": True, "routes": ["all"]},
}
# In hours of a fortnight. The second week wastes 80 + 40 GPU-hours, and the first 320.
PODS = [
    Pod("asr", "old-0", ("Job", "old"), "a", range(8), [(0, "steady"), (50, "idle")], 90),
    Pod("asr", "sft-0", ("Job", "sft"), "a", range(8), [(170, "steady"), (200, "idle")], 210),
    Pod("video", "vit-0", ("Job", "vit"), "b", range(4), [(0, "steady"), (300, "idle")], 310),
]


def pod_of(cron_job):
    return cron_job["spec"]["jobTemplate"]["spec"]["template"]


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"weeklyReport": {"enabled": True, "routes": ["al"]}}, "Choose from: all"),
        ({"weeklyReport": {"enabled": True}}, "must name at least one"),
        ({"notifications": {"routes": [HOOK]}}, "No route has a name yet"),
        ({"notifications": {"routes": [HOOK | {"name": "all"}] * 2}}, "Give each its own"),
        ({"prometheus": {}}, "needs prometheus.url"),
        ({"weeklyReport": {"schedule": "Mondays"}}, "/weeklyReport/schedule"),
        ({"weeklyReport": {"groupBy": "team=a"}}, "/weeklyReport/groupBy"),
    ],
)
def test_a_report_that_could_not_be_sent_is_refused_at_install(values, said):
    done = template(WEEKLY | {"prometheus": URL} | values)
    assert (done.returncode, said in done.stderr) == (1, True), done.stderr


@pytest.mark.parametrize("platform", ["gke", "eks", "aks", "openshift"])
def test_it_signs_in_to_a_managed_store_as_the_operator_does(platform):
    values = yaml.safe_load((CHART.parent / f"examples/values-{platform}.yaml").read_text())
    objects = render(values | WEEKLY)
    pod = pod_of(objects["CronJob", NAME])
    env = {it["name"]: it["value"] for it in pod["spec"]["initContainers"][0]["env"]}
    access = {name: value for name, value in env_of(objects).items() if "PROMETHEUS" in name}
    del access["GPUWARDEN_PROMETHEUS_TIMEOUT"]
    assert access.items() <= env.items()
    assert values.get("podLabels", {}).items() <= pod["metadata"]["labels"].items()
    annotations = objects["ServiceAccount", NAME]["metadata"].get("annotations")
    assert annotations == values.get("serviceAccount", {}).get("annotations")
    bound = {
        body["roleRef"]["name"]
        for (kind, _), body in objects.items()
        if kind == "ClusterRoleBinding" and body["subjects"][0]["name"] == NAME
    }
    assert bound - {"gpuwarden:report"} == {values["prometheus"].get("clusterRole")} - {None}


def test_each_container_runs_a_command_with_flags_that_it_takes():
    weekly = {"weeklyReport": WEEKLY["weeklyReport"] | {"groupBy": "team"}}
    shard = {"shard": {"namespaceSelector": {"matchLabels": {"pool": "east"}}}}
    pod = pod_of(render(WEEKLY | weekly | shard | {"prometheus": URL})["CronJob", NAME])["spec"]
    given = {}
    for container in (*pod["initContainers"], *pod["containers"]):
        name, *flags = container["args"]
        given[name] = typer.main.get_command(app).commands[name].make_context(name, flags).params
    assert given["report"]["group_by"] == "team"
    assert given["report"]["file"] == given["notify"]["report"]
    assert given["notify"]["namespace_selector"] == "pool in (east)"


def mount(admin, volume, folder):
    """As the kubelet would."""
    folder.mkdir()
    for source in volume.get("projected", {}).get("sources") or ():
        ((kind, reference),) = source.items()
        data = admin.get(kind.lower(), reference["name"])["data"]
        for item in reference.get("items") or [{"key": key, "path": key} for key in data]:
            text = data[item["key"]]
            text = b64decode(text).decode() if kind == "secret" else text
            # The routes name their Secrets' files by the paths in the container.
            (folder / item["path"]).write_text(text.replace("/etc/gpuwarden", str(folder)))


def run_pod(admin, pod, folder):
    """Each container's own arguments and variables, with only its service account's rights."""
    config = yaml.safe_load(Path(admin.kubeconfig).read_text())
    token = admin.kubectl("create", "token", pod["serviceAccountName"]).strip()
    config["users"] = [user | {"user": {"token": token}} for user in config["users"]]
    (folder / "kubeconfig").write_text(yaml.safe_dump(config))
    for volume in pod["volumes"]:
        mount(admin, volume, folder / volume["name"])
    for container in (*pod["initContainers"], *pod["containers"]):
        mounts = {it["mountPath"]: folder / it["name"] for it in container["volumeMounts"]}

        def on_host(text, mounts=mounts):
            path = next((path for path in mounts if f"{path}/" in text), None)
            return text.replace(f"{path}/", f"{mounts[path]}/", 1) if path else text

        env = {it["name"]: on_host(it["value"]) for it in container.get("env", ())}
        done = subprocess.run(
            [sys.executable, "-m", "gpuwarden", *map(on_host, container["args"])],
            env=os.environ | env | {"KUBECONFIG": str(folder / "kubeconfig")},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr


def record_reclaim(admin, at):
    spec = {"time": at, "completedAt": at, "target": "Job/sft", "targetUID": "1", "gpus": 8}
    spec |= {"action": "Reclaim", "verdict": "Idle", "change": "suspend", "outcome": "Done"}
    body = {"apiVersion": "gpuwarden.io/v1alpha1", "kind": "GPUAction", "spec": spec}
    admin.kubectl("wait", "--for=condition=Established", "crd/gpuactions.gpuwarden.io")
    body = json.dumps(body | {"metadata": {"name": "sft"}})
    admin.within("asr").kubectl("create", "-f-", stdin=body)


@pytest.mark.matrix
def test_its_own_commands_and_rights_get_each_route_its_figures(admin, tmp_path):
    start = int(time.time()) - 336 * HOUR
    for namespace, team in {"asr": "speech", "video": "vision"}.items():
        admin.kubectl("create", "namespace", namespace)
        admin.kubectl("label", "namespace", namespace, f"team={team}")
    admin.kubectl("label", "namespace", "warden", "pod-security.kubernetes.io/enforce=restricted")
    with (
        running_prometheus(*ANY_ORDER) as url,
        serving(Google(url)) as store,
        serve_webhooks() as hooks,
    ):
        load_in_any_order(url, Past(start, 336, HOUR, [Node("a"), Node("b")], PODS).series())
        secrets = (f"--from-literal=token={GOOGLE_TOKEN}", f"--from-literal=url={hooks.url}/all")
        admin.kubectl("create", "secret", "generic", "keys", *secrets)
        vision = {"format": "Slack", "namespaceSelector": {"matchLabels": {"team": "vision"}}}
        routes = [
            {"name": "all", "urlSecret": {"name": "keys", "key": "url"}, "events": []},
            {"name": "vision", "url": f"{hooks.url}/vision", **vision},
            {"name": "pager", "url": f"{hooks.url}/pager"},
        ]
        weekly = {"routes": ["all", "vision"], "groupBy": "team", "extraArgs": ["--step=1h"]}
        values = {
            "prometheus": {"url": store.url + Google.prefix, "tokenSecret": {"name": "keys"}},
            "prices": {"H100": 2},
            "notifications": {"routes": routes},
            "weeklyReport": {"enabled": True, **weekly},
        }
        deploy(admin, values)
        record_reclaim(admin, format_time(start + 210 * HOUR))
        wait_for("the binding", lambda: can(admin, ACCOUNT, "list", "gpuactions", "-A"))
        pod = pod_of(admin.get("cronjob", NAME))["spec"]
        run_pod(admin, pod, tmp_path)

    assert hooks.taken.keys() == {"/all", "/vision"}
    ((news,), (slack,)) = hooks.taken["/all"], hooks.taken["/vision"]
    totals, previous = news["report"]["totals"], news["report"]["previous"]
    assert (totals["cost"], totals["wastedCost"], previous["wastedCost"]) == pytest.approx(
        (16 * 168 * 2, 120 * 2, 320 * 2), rel=0.01
    )
    assert (totals["actions"], totals["savedCost"]) == (1, pytest.approx(8 * 24 * 2, rel=0.01))
    assert [row["name"] for row in news["report"]["top"]] == ["speech", "vision"]
    assert "video wasted 80.00 USD" in json.dumps(slack)
    assert "asr" not in json.dumps(slack)
    notes = json.loads((tmp_path / "report/report.json").read_text())["notes"]
    assert [note for note in notes if "be read" in note] == []

    body = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial"}, "spec": pod}
    admin.kubectl("create", "--dry-run=server", "-f-", stdin=json.dumps(body))
    for request in ("get secrets", "get pods/log", "patch jobs", "delete gpuactions"):
        verb, resource = request.split()
        resource, _, part = resource.partition("/")
        assert not can(admin, ACCOUNT, verb, resource, f"--subresource={part}"), request
