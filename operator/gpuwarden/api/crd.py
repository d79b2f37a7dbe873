"""Generates the CustomResourceDefinitions from the models. Run as a module to write them."""

import sys
from pathlib import Path

import yaml

from gpuwarden.api import names
from gpuwarden.api.action import ActionRecord
from gpuwarden.api.inspection import InspectionSpec, InspectionStatus
from gpuwarden.api.model import Json, Model, cel
from gpuwarden.api.pause import PauseSpec
from gpuwarden.api.policy import PolicySpec, PolicyStatus
from gpuwarden.api.spec import WorkloadSpec
from gpuwarden.api.status import WorkloadStatus

_Column = tuple[str, str, str, int]

_AGE = ("Age", "date", ".metadata.creationTimestamp", 0)
_WORKLOAD_COLUMNS = [
    ("Verdict", "string", ".status.verdict", 0),
    ("Reason", "string", ".status.reason", 0),
    ("Phase", "string", ".status.phase", 0),
    ("GPUs", "integer", ".status.gpus", 0),
    ("Target", "string", ".status.target", 0),
    ("Since", "date", ".status.since", 0),
    ("Next", "string", ".status.pendingAction.action", 0),
    ("Due", "string", ".status.pendingAction.notBefore", 1),
    ("Kernel", "number", ".status.usage.kernel", 1),
    ("MFU", "number", ".status.usage.mfu", 1),
    ("Policy", "string", ".status.policy", 1),
    ("Message", "string", ".status.message", 1),
    _AGE,
]
_POLICY_COLUMNS = [
    ("Valid", "string", '.status.conditions[?(@.type=="Valid")].status', 0),
    ("Workloads", "integer", ".status.workloads", 0),
    ("Priority", "integer", ".spec.priority", 0),
    ("Idle", "string", ".spec.idle.action", 0),
    ("Deadlocked", "string", ".spec.deadlocked.action", 0),
    _AGE,
    ("Dry run", "boolean", ".spec.dryRun", 0),
]
_PAUSE_COLUMNS = [
    ("Namespace", "string", ".spec.namespace", 0),
    ("Until", "string", ".spec.until", 0),
    ("Reason", "string", ".spec.reason", 0),
]
_ACTION_COLUMNS = [
    ("Target", "string", ".spec.target", 0),
    ("Action", "string", ".spec.action", 0),
    ("Verdict", "string", ".spec.verdict", 0),
    ("GPUs", "integer", ".spec.gpus", 0),
    ("Outcome", "string", ".spec.outcome", 0),
    ("Age", "date", ".spec.time", 0),
]
_INSPECTION_COLUMNS = [
    ("Pod", "string", ".spec.pod", 0),
    ("Node", "string", ".spec.node", 0),
    ("State", "string", ".status.state", 0),
    ("Reason", "string", ".status.reason", 0),
    _AGE,
]


def workload_schema() -> Json:
    schema = _resource_schema(
        "A GPUWorkload tells gpuwarden to watch one workload, and what to do if it wastes "
        "GPUs. Its status holds the verdict. gpuwarden creates one for each workload that a "
        "GPUPolicy matches.",
        WorkloadSpec,
        WorkloadStatus,
        "The workload to watch, and its own rules. A rule field that is not set here comes from "
        "the workload's annotations, then from its GPUPolicy, and then from the defaults.",
        "The workload's verdict, the evidence for it, and what gpuwarden has done about it.",
    )
    # `required` would pre-empt the rule below, and its message does not say what to write.
    del schema["properties"]["spec"]["required"]
    return schema | cel(
        "has(self.spec) && has(self.spec.targetRef)",
        "spec.targetRef is required: name a Job, Deployment, StatefulSet, Pod or other owner of "
        "GPU pods, as in {apiVersion: batch/v1, kind: Job, name: train}",
    )


def policy_schema() -> Json:
    return _resource_schema(
        "A GPUPolicy tells gpuwarden to watch every GPU workload that it matches. It gives "
        "those workloads their rules, and can limit what their owners may change.",
        PolicySpec,
        PolicyStatus,
        "The workloads that the policy covers, the rules that it gives them, and the limits on "
        "what their owners may change.",
        "Whether the policy is valid, and how many workloads take their rules from it.",
    )


def pause_schema() -> Json:
    return _resource_schema(
        "A GPUPause keeps gpuwarden from taking any action in one namespace, or in all. "
        "`gpuwarden pause` creates one.",
        PauseSpec,
        None,
        "Where actions are paused, for how long, and why.",
    )


def action_schema() -> Json:
    return _resource_schema(
        "A GPUAction records one action that gpuwarden took. Only the operator writes it, and it "
        "is kept for 14 days. `gpuwarden history` lists these records.",
        ActionRecord,
        None,
        "What gpuwarden did to which workload, why, and how the action stands.",
    )


def inspection_schema() -> Json:
    return _resource_schema(
        "A GPUInspection asks the node probe to inspect the processes of one pod. Only the "
        "operator writes its spec, and only the probe on the pod's node writes its status.",
        InspectionSpec,
        InspectionStatus,
        "The pod that the probe is asked to inspect.",
        "What the probe saw in the pod's processes.",
    )


def all_crds() -> list[Json]:
    workload = {"kind": names.KIND, "plural": names.PLURAL, "shortNames": ["gpuw"]}
    policy = {"kind": names.POLICY_KIND, "plural": names.POLICY_PLURAL, "shortNames": ["gpup"]}
    pause = {"kind": names.PAUSE_KIND, "plural": names.PAUSE_PLURAL}
    action = {"kind": names.ACTION_KIND, "plural": names.ACTION_PLURAL}
    inspection = {"kind": names.INSPECTION_KIND, "plural": names.INSPECTION_PLURAL}
    return [
        _crd(workload, "Namespaced", workload_schema(), _WORKLOAD_COLUMNS),
        _crd(policy, "Cluster", policy_schema(), _POLICY_COLUMNS),
        _crd(pause, "Cluster", pause_schema(), _PAUSE_COLUMNS),
        _crd(action, "Namespaced", action_schema(), _ACTION_COLUMNS),
        _crd(inspection, "Namespaced", inspection_schema(), _INSPECTION_COLUMNS),
    ]


def crd_files() -> dict[str, str]:
    note = "# Generated from the models by `make generate`.\n"
    return {
        f"{names.GROUP}_{crd['spec']['names']['plural']}.yaml": note
        + yaml.safe_dump(crd, sort_keys=False, width=100)
        for crd in all_crds()
    }


def _crd(called: Json, scope: str, schema: Json, columns: list[_Column]) -> Json:
    version = {
        "name": names.VERSION,
        "served": True,
        "storage": True,
        **({"subresources": {"status": {}}} if "status" in schema["properties"] else {}),
        "additionalPrinterColumns": [
            {"name": name, "type": kind, "jsonPath": path, "priority": priority}
            for name, kind, path, priority in columns
        ],
        "schema": {"openAPIV3Schema": schema},
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{called['plural']}.{names.GROUP}"},
        "spec": {
            "group": names.GROUP,
            "scope": scope,
            "names": {**called, "singular": called["kind"].lower()},
            "versions": [version],
        },
    }


def _resource_schema(
    description: str,
    spec: type[Model],
    status: type[Model] | None,
    about_spec: str,
    about_status: str = "",
) -> Json:
    reported = status and {"description": about_status, **_schema_of(status)}
    return {
        "type": "object",
        "description": description,
        "properties": {
            "apiVersion": {"type": "string"},
            "kind": {"type": "string"},
            "metadata": {"type": "object"},
            "spec": {"description": about_spec, **_schema_of(spec)},
            **({"status": reported} if reported else {}),
        },
    }


def _schema_of(model: type[Model]) -> Json:
    schema = model.model_json_schema()
    return _structural(schema, schema.pop("$defs", {}))


def _structural(schema: Json, definitions: Json) -> Json:
    """Rewrite JSON Schema to the subset that Kubernetes takes: no references and no unions."""
    schema = dict(schema)
    if options := schema.pop("anyOf", None):
        (present,) = (option for option in options if option != {"type": "null"})
        schema = {**present, **schema}
    if reference := schema.pop("$ref", None):
        schema = {**definitions[reference.rpartition("/")[2]], **schema}
    for unwanted in ("title", "default"):
        schema.pop(unwanted, None)
    if "description" in schema:
        schema["description"] = " ".join(schema["description"].split())
    if "items" in schema:
        schema["items"] = _structural(schema["items"], definitions)
    if "properties" in schema:
        schema.pop("additionalProperties", None)
        schema["properties"] = {
            name: _structural(inner, definitions) for name, inner in schema["properties"].items()
        }
    return schema


if __name__ == "__main__":
    for file_name, text in crd_files().items():
        (Path(sys.argv[1]) / file_name).write_text(text)
