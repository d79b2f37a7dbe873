import csv
import io
import json
from types import SimpleNamespace

import pytest

from gpuwarden.api.terms import Action, Verdict, WorkloadClass
from gpuwarden.cli.past import named_cluster
from gpuwarden.cli.report import _from_cluster
from gpuwarden.errors import InputError
from gpuwarden.kube.client import KubeApi
from gpuwarden.report.grouping import Workload, group_pods
from gpuwarden.report.known_objects import KnownObjects
from gpuwarden.report.notes import describe_restores
from gpuwarden.report.offline_policies import OfflinePolicies
from gpuwarden.report.past_labels import namespace_labels
from gpuwarden.report.table import render_csv
from gpuwarden.telemetry.queries import one_of
from tests.report.fleets import fleet


class Recorded:
    def __init__(self, labels=(), images=(), accounts=(), **owners):
        self._owners = owners
        self.expect_kinds = lambda _: None
        self.labels = lambda _, pods: self._of(labels, pods)
        self.owned_by = lambda *_: {}
        self.images = lambda pods: self._of(images, pods)
        self.service_accounts = lambda pods: self._of(accounts, pods)

    def owners(self, kind, objects):
        return self._of(self._owners.get(kind, {}), objects)

    def _of(self, facts, wanted):
        return {("ml", name): fact for name, fact in dict(facts).items() if ("ml", name) in wanted}


def grouped(names, container="", objects=(), targets=(), **recorded):
    pods = {("ml", name): container for name in names}
    found = group_pods(
        pods, Recorded(**recorded), KnownObjects(objects), lambda _, owner: owner in targets
    )
    return [tuple(found.workloads["ml", name][1:]) for name in names]


@pytest.mark.parametrize(
    ("pods", "workloads"),
    [
        (["chat-7d9f8b6c5-2xkqz", "chat-5c6b8f9d7-v8mnl"], ["chat", "chat"]),
        (["gang-0-x2k4z", "gang-1-b7qwd"], ["gang", "gang"]),
        (["sweep-3-x2k4z", "sweep-4-b7qwd"], ["sweep-3", "sweep-4"]),
        (
            ["nightly-28456789-x2k4z", "nightly-28456849-b7qwd"],
            ["nightly-28456789", "nightly-28456849"],
        ),
        (["bert-master-0", "bert-worker-3"], ["bert", "bert"]),
        (["db-0", "db-1", "run-7", "my-model"], ["db", "db", "run-7", "my-model"]),
    ],
)
def test_pods_with_no_recorded_owner_are_grouped_by_name(pods, workloads):
    assert [(kind, name) for kind, name, _ in grouped(pods)] == [
        (None, workload) for workload in workloads
    ]


def test_recorded_owners_are_followed_to_the_top():
    owners = {
        "a": ("Job", "set-0"),
        "b": ("Job", "run-1"),
        "c": ("ReplicaSet", "rs"),
        "d": ("", ""),
    }
    above = {"set-0": ("JobSet", "set"), "run-1": ("CronJob", "run")}
    assert grouped("abcd", Pod=owners, Job=above, ReplicaSet={"rs": ("Deployment", "web")}) == [
        ("JobSet", "set", "Batch"),
        ("Job", "run-1", "Batch"),
        ("Deployment", "web", "Serving"),
        ("Pod", "d", "Batch"),
    ]


STATEFUL = {"ana-0": ("StatefulSet", "ana")}
JUPYTER = {"ana-0": {"ana": "example.org/jupyter-pytorch:v1"}}


@pytest.mark.parametrize(
    ("facts", "kind"),
    [
        ({"labels": {"ana-0": {"notebook_name": "ana"}}}, "Notebook"),
        ({"container": "ana", "accounts": {"ana-0": "default-editor"}}, "Notebook"),
        ({"images": JUPYTER}, "Notebook"),
        ({"container": "ana", "images": {"ana-0": {"ana": "ollama"}}}, "StatefulSet"),
        ({"container": "server", "accounts": {"ana-0": "default-editor"}}, "StatefulSet"),
        ({"images": JUPYTER, "targets": [STATEFUL["ana-0"]]}, "StatefulSet"),
        (
            {"images": JUPYTER, "objects": [{"kind": "StatefulSet", "metadata": {"name": "ana"}}]},
            "StatefulSet",
        ),
    ],
)
def test_a_statefulset_is_a_notebook_only_on_evidence_that_nothing_contradicts(facts, kind):
    usual = "Interactive" if kind == "Notebook" else "Serving"
    assert grouped(STATEFUL, Pod=STATEFUL, **facts) == [(kind, "ana", usual)]


def test_the_leaders_and_workers_of_a_leaderworkerset_are_one_workload():
    sets = {"llm-0": "llm", "llm-0-1": "llm-0", "llm-1": "llm", "llm-1-1": "llm-1"}
    owners = {pod: ("StatefulSet", name) for pod, name in sets.items()}
    top = {("LeaderWorkerSet", "llm", "Serving")}
    assert set(grouped(sets, Pod=owners)) == set(grouped(["llm-1-1"], Pod=owners)) == top


@pytest.mark.parametrize(
    ("name", "container", "above", "top"),
    [
        ("chat-predictor", "main", ("InferenceService", "chat"), ("InferenceService", "chat")),
        ("chat-predictor", "kserve-container", None, ("InferenceService", "chat")),
        (
            "chat-predictor-00002-deployment",
            "kserve-container",
            ("Revision", "r"),
            ("InferenceService", "chat"),
        ),
        ("chat-predictor", "main", None, ("Deployment", "chat-predictor")),
        ("chat-predictor", "kserve-container", ("", ""), ("Deployment", "chat-predictor")),
    ],
)
def test_an_inference_service_is_found_behind_its_deployment(name, container, above, top):
    owners = {
        "Pod": {"a": ("ReplicaSet", f"{name}-7d9f8b6c5")},
        "Deployment": {name: above} if above else {},
    }
    assert grouped("a", container, **owners)[0][:2] == top


@pytest.mark.parametrize(("container", "kind"), [("node", "TrainJob"), ("main", "JobSet")])
def test_a_trainjob_is_found_behind_its_jobset(container, kind):
    owners = {"Pod": {"a": ("Job", "sft-node-0")}, "Job": {"sft-node-0": ("JobSet", "sft")}}
    assert grouped("a", container, **owners) == [(kind, "sft", "Batch")]


@pytest.mark.parametrize("name", ["tune-raycluster-x2k4z", "tune-x2k4z"])
def test_a_rayjob_is_found_by_the_job_that_submitted_it(name):
    pods = {"a": ("RayCluster", name)}
    assert grouped("a", Pod=pods, Job={"tune": ("RayJob", "tune")}) == [("RayJob", "tune", "Batch")]
    assert grouped("a", Pod=pods) == [("RayCluster", name, "Interactive")]


def test_owners_that_form_a_cycle_come_to_an_end():
    assert grouped("a", Pod={"a": ("Job", "x")}, Job={"x": ("Job", "x")}) == [("Job", "x", "Batch")]


def policy(name, **spec):
    return {"kind": "GPUPolicy", "metadata": {"name": name}, "spec": spec}


def job(namespace):
    return Workload(namespace, "Job", "train", WorkloadClass.BATCH)


def test_recorded_labels_are_read_as_kube_state_metrics_spells_them():
    recorded = {"lab": {"example_org_team": "research"}, "prod": {}}
    kube_state = SimpleNamespace(namespace_labels=lambda: recorded)
    keys = ["example.org/team", "tier"]
    assert namespace_labels(["lab", "prod", "gone"], keys, KnownObjects(), kube_state) == {
        "lab": {"example.org/team": "research"},
        "prod": {"example.org/team": None},
        "gone": {},
    }


RESEARCH = {"matchLabels": {"team": "research"}}
NOT_PROD = {"matchExpressions": [{"key": "team", "operator": "NotIn", "values": ["prod"]}]}
ELSEWHERE = {"matchLabels": {"team": "research", "kubernetes.io/metadata.name": "other"}}


@pytest.mark.parametrize(
    ("other", "is_refused"),
    [
        (policy("a", namespaceSelector=RESEARCH, priority=1), True),
        (policy("a", namespaceSelector=NOT_PROD, priority=1), True),
        (policy("a", workloadSelector=NOT_PROD, priority=1), True),
        (policy("a", namespaceSelector=RESEARCH, priority=-1, limits={"maxSnooze": "1h"}), True),
        (policy("a", namespaceSelector=RESEARCH, priority=-1), False),
        (policy("a", namespaceSelector=ELSEWHERE, priority=1), False),
    ],
)
def test_an_unknown_label_is_refused_only_where_it_could_change_the_rules(other, is_refused):
    offline_policies = OfflinePolicies([other, policy("all", idle={"action": "Reclaim"})])
    if is_refused:
        with pytest.raises(InputError, match="GPUPolicy a needs the label team"):
            offline_policies.bind([job("lab")], {}, {})
    else:
        assert offline_policies.bind([job("lab")], {}, {}) == []
        assert offline_policies.rules_for(job("lab")).action[Verdict.IDLE] is Action.RECLAIM


def test_a_label_that_is_not_text_is_refused():
    objects = KnownObjects(
        [{"kind": "Namespace", "metadata": {"name": "ml", "labels": {"gpu": True}}}]
    )
    with pytest.raises(InputError, match=r"Namespace ml: labels\.gpu"):
        objects.namespace("ml")


@pytest.mark.parametrize(("asked", "named"), [(None, "east"), ("west", "west")])
def test_the_note_names_the_context_that_gave_the_rules(tmp_path, monkeypatch, asked, named):
    config = {
        "current-context": "east",
        "contexts": [{"name": team, "context": {"cluster": "c"}} for team in ("east", "west")],
        "clusters": [{"name": "c", "cluster": {"server": "https://cluster.invalid"}}],
    }
    (tmp_path / "config").write_text(json.dumps(config))
    monkeypatch.setattr(KubeApi, "items", lambda *_: [])
    _, (note,) = _from_cluster(named_cluster(tmp_path / "config", asked), None)
    assert f"kubeconfig context {named} has now" in note


@pytest.mark.parametrize(
    ("taken", "restorable", "restores", "words"),
    [
        (6, 6, 2, "2 of them (33%)"),
        (6, 3, 2, "2 of the 3 that can be restored (67%)"),
        (1, 1, 2, "from before this period"),
        (2, 0, 0, "None was of a kind"),
    ],
)
def test_a_share_of_restores_comes_with_the_numbers_that_give_it(
    taken, restorable, restores, words
):
    counts = {"taken": taken, "restorable": restorable, "restores": restores}
    assert words in describe_restores(fleet().actions.model_copy(update=counts))


def test_names_stay_text_in_promql():
    assert one_of("pod", ['a.b"} or x', "c|\\"]) == r'pod=~"a\\.b\"\\} or x|c\\|\\\\"'


@pytest.mark.parametrize("name", ["=1+1", "+cmd|' /C calc'!A0", "-2", "@SUM(A1)", " =1", "\t=1"])
def test_names_stay_text_in_a_spreadsheet(name):
    report = fleet(workloads=1)
    report.workloads[0].name = report.workloads[0].namespace = report.workloads[0].cause = name
    *_, row = csv.DictReader(io.StringIO(render_csv(report)))
    assert {row["name"], row["namespace"], row["cause"]} == {"'" + name.replace("\t", "\ufffd")}


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (("--since", "last week"), "neither a duration such as 7d"),
        (("--since", "2999-01-01"), "--since must lie before"),
        (("--step", "2h"), "at most 1h"),
        (("--price", "cheap"), "must look like H100=3.50"),
        (("--file", "report.pdf"), "must end in .html"),
        (("--file", "absent/report.html"), "Check that its folder exists"),
        (("--policy", "absent.yaml"), "cannot be read"),
    ],
)
def test_bad_input_is_refused_before_any_query(gpuwarden, flags, words):
    result = gpuwarden("report", "--prometheus-url", "http://127.0.0.1:1", *flags)
    assert result.code == 2
    assert words in result.err


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("idle: {aftr: 1h}", "idle.aftr: no such field"),
        ("kind: Job", "must hold rules"),
        ("kind: GPUPolicy\nspec: 3", "must hold fields"),
        ("idle: [", "not valid YAML"),
    ],
)
def test_a_bad_policy_file_names_the_fault(gpuwarden, tmp_path, text, words):
    (tmp_path / "p.yaml").write_text(text)
    result = gpuwarden(
        "backtest", "--prometheus-url", "http://127.0.0.1:1", "--policy", tmp_path / "p.yaml"
    )
    assert (result.code, "p.yaml" in result.err, words in result.err) == (2, True, True)
