import re

import pytest
import typer.main
import yaml

from gpuwarden.cli.main import app
from gpuwarden.clock import SYSTEM_CLOCK
from gpuwarden.controller.publish.metrics import Metrics
from gpuwarden.controller.publish.notifications import read_routes
from gpuwarden.controller.publish.notifications.routes import EVENTS
from tests.chart.helm import EVERYTHING, render, template

URL = {"url": "https://prometheus.invalid"}
HOOK = {"url": "https://hooks.invalid/all"}


def routes(*routes):
    return {"notifications": {"routes": routes}}


def pod_of(objects):
    return objects["Deployment", "gpuwarden"]["spec"]["template"]["spec"]


def env_of(objects):
    return {
        variable["name"]: variable["value"] for variable in pod_of(objects)["containers"][0]["env"]
    }


@pytest.mark.parametrize(
    ("values", "said"),
    [
        ({"dryrun": True}, "'dryrun' not allowed"),
        ({"prometheus": {"ulr": "x"}}, "'ulr' not allowed"),
        ({"policy": {"idle": {"acton": "Reclaim"}}}, "'acton' not allowed"),
        ({"policy": {"idle": {"action": "reclaim"}}}, "'Ignore', 'Annotate', 'Reclaim'"),
        ({"policy": {"limits": {"maxSnoze": "1h"}}}, "'maxSnoze' not allowed"),
        ({"policy": {"limits": {"maxCPU": "lots"}}}, "/policy/limits/maxCPU"),
        ({"prices": {"H100": "$3"}}, "/prices/H100"),
        ({"prices": {"H100": -1}}, "/prices/H100"),
        ({"prices": {"H100=3": 3}}, "'H100=3' does not match"),
        ({"peaks": {"H100": 989}}, "/peaks/H100"),
        ({"peaks": {"H100": {"bfloat16": 989}}}, "'fp16', 'bf16'"),
        ({"peaks": {"H100": {"bf16": 0}}}, "/peaks/H100/bf16"),
        ({"interval": 30}, "/interval"),
        ({"interval": "0s"}, "'0s' does not match"),
        ({"budget": {"window": "0h0.0m"}}, "'0h0.0m' does not match"),
        ({"probe": {"cuda": {"enable": False}}}, "'enable' not allowed"),
        ({"probe": {"taint": {"maxNodes": "150%"}}}, "/probe/taint/maxNodes"),
        ({"probe": {"taint": {"enabled": True}}}, "needs probe.enabled"),
        ({"probe": {"enabled": True, "heartbeat": "2m31s"}}, "at least twice probe.heartbeat"),
        ({"probe": {"enabled": True, "interval": "1h"}}, "at least twice probe.interval"),
        ({"probe": {"inspect": {"window": "999ms"}}}, "must be from 1s to 1h"),
        ({"probe": {"inspect": {"window": "59m61s"}}}, "must be from 1s to 1h"),
        ({"prometheus": {"url": "prometheus:9090"}}, "https?://"),
        ({"prometheus": URL | {"username": "a"}}, "prometheus.passwordSecret.name"),
        ({"prometheus": {"tokenSecret": {"name": "a"}}}, "set prometheus.url"),
        ({"prometheus": {"headers": {"X-Scope-OrgID": "a"}}}, "set prometheus.url"),
        (
            {"prometheus": URL | {"tokenSecret": {"name": "a"}, "serviceAccountToken": True}},
            "set only one of",
        ),
        ({"notifications": {"routes": [{"format": "Slack"}]}}, "one of url and urlSecret"),
        (routes(HOOK | {"events": ["Idel"]}), "'Idle', 'Deadlocked'"),
        (routes(HOOK | {"digest": {"at": "25:00"}}), "/notifications/routes/0/digest/at"),
        (routes(HOOK | {"events": [], "requireDelivery": True}), "its events need one of"),
    ],
)
def test_a_mistake_in_the_values_is_named_once(values, said):
    done = template(values)
    assert done.returncode == 1
    assert done.stderr.count(said) == 1, done.stderr


def test_every_flag_and_variable_is_one_that_the_operator_takes():
    options = typer.main.get_command(app).commands["run"].params
    objects = render(EVERYTHING)
    command, *flags = pod_of(objects)["containers"][0]["args"]
    assert command == "run"
    assert {flag.split("=")[0] for flag in flags} <= {
        name for option in options for name in option.opts
    }
    variables = {f"GPUWARDEN_{option.opts[0][2:].upper().replace('-', '_')}" for option in options}
    assert env_of(objects).keys() <= variables


def test_each_secret_reaches_the_operator_as_the_file_that_it_is_told_of():
    objects = render(EVERYTHING)
    (volume,), (mount,) = (
        pod_of(objects)["volumes"],
        pod_of(objects)["containers"][0]["volumeMounts"],
    )
    secrets = [source["secret"] for source in volume["projected"]["sources"] if "secret" in source]
    files = {
        f"{mount['mountPath']}/{item['path']}": f"{secret['name']}/{item['key']}"
        for secret in secrets
        for item in secret["items"]
    }
    env = {name: files.get(value, value) for name, value in env_of(objects).items()}
    assert {name.removeprefix("GPUWARDEN_PROMETHEUS_"): env[name] for name in env} == {
        "GPUWARDEN_DRY_RUN": "false",
        "GPUWARDEN_PRICE": "*=1\nA100 80GB=2.25\nH100=3.5",
        "GPUWARDEN_NOTIFICATIONS": "/etc/gpuwarden/notifications.yaml",
        "GPUWARDEN_CURRENCY": "EUR",
        "GPUWARDEN_PEAK": "Future X1:fp4=20000\nH100:bf16=800\nH100:fp8=1600.5",
        "URL": "https://prometheus.invalid",
        "TIMEOUT": "20s",
        "LABEL": "cluster=east\nzone=b",
        "HEADER": "X-Scope-OrgID: 12345678",
        "USERNAME": "warden",
        "PASSWORD_FILE": "login/password",
        "CA_FILE": "authority/ca.crt",
        "CERT_FILE": "client/tls.crt",
        "KEY_FILE": "client/tls.key",
    }
    (text,) = objects["ConfigMap", "gpuwarden-notifications"]["data"].values()
    everyone, chat = yaml.safe_load(text)["routes"]
    assert everyone == {"url": "https://hooks.invalid/all"}
    assert files[chat.pop("urlFile")] == "chat/u"
    assert chat == {"namespaces": ["ml-*"], "format": "Slack"}


def test_a_change_of_routes_replaces_the_pods_only_for_a_new_secret():
    def pods(*given):
        return render(routes(*given))["Deployment", "gpuwarden"]["spec"]["template"]

    first, second = ({"urlSecret": {"name": name, "key": "url"}} for name in "ab")
    assert pods() == pods(HOOK) != pods(first)
    assert pods(first, second) == pods(HOOK, second | {"format": "Slack"}, first, first)


def test_the_operator_reads_the_routes_that_the_chart_writes(tmp_path):
    def read(*given):
        (text,) = render(routes(*given))["ConfigMap", "gpuwarden-notifications"]["data"].values()
        (tmp_path / "routes").write_text(text)
        return read_routes(tmp_path / "routes")

    whole = HOOK | {
        "namespaces": ["ml-*"],
        "namespaceSelector": {"matchLabels": {"team": "ml"}},
        "events": list(EVENTS),
        "format": "Slack",
        "mention": "example.org/owner",
        "requireDelivery": True,
        "minInterval": "2s",
        "digest": {"at": "17:30", "timeZone": "Europe/Berlin"},
    }
    assert read() == []
    (route,) = read(whole)
    assert route.to_json() == whole | {"digest": whole["digest"] | {"at": "17:30:00"}}


@pytest.mark.parametrize(
    ("source", "file"),
    [
        ({"tokenSecret": {"name": "reader"}}, "/etc/gpuwarden/prometheus-token"),
        ({"serviceAccountToken": True}, "/var/run/secrets/kubernetes.io/serviceaccount/token"),
    ],
)
def test_a_bearer_token_comes_from_a_secret_or_the_service_account(source, file):
    assert env_of(render({"prometheus": URL | source}))["GPUWARDEN_PROMETHEUS_TOKEN_FILE"] == file


@pytest.mark.parametrize("cores", [16, "1500m"])
def test_the_cpu_limit_is_a_number_or_a_quantity(cores):
    objects = render({"policy": {"limits": {"maxCPU": cores}}})
    assert objects["GPUPolicy", "default"]["spec"]["limits"]["maxCPU"] == cores


def test_a_selector_narrows_the_policy_and_system_namespaces_stay_out():
    term = {"key": "team", "operator": "Exists"}
    objects = render({"policy": {"namespaceSelector": {"matchExpressions": [term]}}})
    own, system = objects["GPUPolicy", "default"]["spec"]["namespaceSelector"]["matchExpressions"]
    assert own == term
    assert system["operator"] == "NotIn"
    assert {"kube-system", "warden"} <= set(system["values"])


def test_the_alerts_use_only_metrics_that_the_operator_defines():
    group, _ = render(EVERYTHING)["PrometheusRule", "gpuwarden"]["spec"]["groups"]
    used = {name for rule in group["rules"] for name in re.findall(r"gpuwarden_\w+", rule["expr"])}
    defined = {family.name for family in Metrics(SYSTEM_CLOCK).registry.collect()}
    assert used
    assert {name.removesuffix("_total") for name in used} <= defined
