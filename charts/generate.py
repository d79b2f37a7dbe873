"""Writes the parts of the chart that follow from the operator: CRDs, RBAC, kinds, values schema.

It also writes the dashboard.
"""

import json
from pathlib import Path
from runpy import run_path
from typing import Any

import yaml

from gpuwarden.api.custom_kinds import FORMS, RESERVED_DOMAINS
from gpuwarden.controller.manager import permissions
from gpuwarden.kube.objects import BULKY
from gpuwarden.kube.resources import ACTIONS, POLICIES, REPLICA_SETS, SCHEDULES, WORKLOADS
from gpuwarden.workloads.custom_kinds import BUILT_IN, RESERVED_NAMES
from gpuwarden.workloads.kinds import KINDS

CHARTS = Path(__file__).parent
CRDS = CHARTS.parent / "crds"


def generated_files() -> dict[Path, str]:
    chart = CHARTS / "gpuwarden"
    copies = {chart / "files/crds" / crd.name: crd.read_text() for crd in CRDS.glob("*.yaml")}
    # By path, since `charts` cannot be imported when this file runs as a script.
    dashboard = run_path(str(CHARTS / "dashboard.py"))["dashboard"]()
    return copies | {
        chart / "files/dashboard.json": json.dumps(dashboard, indent=2) + "\n",
        chart / "files/kinds.yaml": _kinds(),
        chart / "files/permissions.yaml": _permissions(),
        chart / "values.schema.json": json.dumps(_values_schema(), indent=2) + "\n",
    }


def _permissions() -> str:
    rules = {
        "cluster": permissions.cluster_rules(dry_run=False),
        "dryRun": permissions.cluster_rules(dry_run=True),
        "namespace": permissions.namespace_rules(),
        "nodes": permissions.node_rules(),
        "public": permissions.public_rules(),
        "everyone": permissions.everyones_rules(),
        "report": _report_rules(),
        "kindVerbs": {
            "cluster": permissions.kind_verbs(dry_run=False),
            "dryRun": permissions.kind_verbs(dry_run=True),
        },
    }
    return _as_yaml(rules, "gpuwarden.controller.manager.permissions")


def _report_rules() -> list[dict[str, Any]]:
    """The weekly report reads the rules, the actions, and the labels and owners of workloads."""
    listed: dict[str, set[str]] = {}
    for resource in (POLICIES, WORKLOADS, ACTIONS, REPLICA_SETS, *KINDS):
        listed.setdefault(resource.group, set()).add(resource.plural)
    return [
        {"apiGroups": [""], "resources": ["namespaces"], "verbs": ["get", "list"]},
        *(
            {"apiGroups": [group], "resources": sorted(plurals), "verbs": ["list"]}
            for group, plurals in listed.items()
        ),
    ]


def _kinds() -> str:
    annotated: dict[str, set[str]] = {}
    for resource in (*KINDS, *SCHEDULES):
        annotated.setdefault(resource.group, set()).add(resource.plural)
    classes = {
        kind.resource.kind: [kind.workload_class, *kind.other_classes] for kind in KINDS.values()
    }
    built_in = sorted({(it.group, it.kind, it.plural) for it in BUILT_IN})
    facts = {
        "annotated": {group: sorted(plurals) for group, plurals in annotated.items()},
        "classes": {name: its for name, its in classes.items() if its != ["Batch"]},
        "builtIn": [dict(zip(("group", "kind", "plural"), it, strict=True)) for it in built_in],
        "forms": {name: {"pattern": it[0], "meaning": it[1]} for name, it in FORMS.items()},
        "reservedDomains": RESERVED_DOMAINS,
        "reservedNames": RESERVED_NAMES,
        "podFields": sorted(BULKY),
    }
    return _as_yaml(facts, "gpuwarden.workloads")


def _as_yaml(data: dict[str, Any], source: str) -> str:
    # Through JSON, so that lists which the rules share are not written as YAML aliases.
    body = yaml.safe_dump(json.loads(json.dumps(data)), default_flow_style=None, width=100)
    return f"# Generated from {source} by `make generate`.\n{body}"


def _values_schema() -> dict[str, Any]:
    schema = yaml.safe_load((CHARTS / "values.schema.yaml").read_text())
    del schema["definitions"]
    crd = yaml.safe_load((CRDS / "gpuwarden.io_gpupolicies.yaml").read_text())
    spec = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    schema["properties"]["policy"]["properties"] |= spec["properties"]
    return _closed(schema)


def _closed(schema: dict[str, Any]) -> dict[str, Any]:
    """Refuse unknown keys, which is what catches a typo. Drop what only Kubernetes reads."""
    closed = {
        key: value
        for key, value in schema.items()
        if key not in ("description", "format") and not key.startswith("x-kubernetes-")
    }
    if "items" in schema:
        closed["items"] = _closed(schema["items"])
    if "properties" in schema:
        properties = {name: _closed(inner) for name, inner in schema["properties"].items()}
        closed |= {"type": "object", "properties": properties, "additionalProperties": False}
    return closed


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text)
