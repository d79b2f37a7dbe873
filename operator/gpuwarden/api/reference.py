"""Generates docs/fields.md from the models. Run as a module to print it."""

from collections.abc import Iterator

from gpuwarden.api.crd import (
    action_schema,
    inspection_schema,
    pause_schema,
    policy_schema,
    workload_schema,
)
from gpuwarden.api.model import Json

_INTRODUCTION = """\
# Fields

<!-- Generated from the models by `make generate`. -->

This page lists every field of gpuwarden's resources, whose API version is `gpuwarden.io/v1alpha1`.
`kubectl explain gpuworkload.spec` shows the same descriptions.

| Resource | Scope | Purpose |
|---|---|---|
| GPUWorkload (`gpuw`) | namespace | Holds one workload's own rules and its status. |
| GPUPolicy (`gpup`) | cluster | Gives rules and limits to many workloads. |
| GPUPause | cluster | Halts actions. `gpuwarden pause` writes it. |
| GPUAction | namespace | Records one action. `gpuwarden history` reads it. |
| GPUInspection | namespace | Exists while the node probe inspects one pod. |

The fields of a GPUWorkload's spec, apart from `targetRef`, are called rule fields. A GPUPolicy
takes all of them, as well as the fields in its own section. A default applies only if
[no policy or annotation](policies.md) sets the field, and `status.rules` shows the value in force.

Write durations as in Go, or with `d` for days: `90s`, `1h30m` or `2d`. The longest is `3650d`.
"""


def field_reference() -> str:
    fields = workload_schema()["properties"]
    policy = policy_schema()["properties"]
    own = {
        k: v
        for k, v in policy["spec"]["properties"].items()
        if k not in fields["spec"]["properties"]
    }
    sections = {
        "GPUWorkload spec": fields["spec"],
        "GPUWorkload status": fields["status"],
        "GPUPolicy spec": {"properties": own},
        "GPUPolicy status": policy["status"],
        "GPUPause spec": pause_schema()["properties"]["spec"],
        "GPUAction spec": action_schema()["properties"]["spec"],
        "GPUInspection spec": inspection_schema()["properties"]["spec"],
        "GPUInspection status": inspection_schema()["properties"]["status"],
    }
    return _INTRODUCTION + "".join(_section(title, schema) for title, schema in sections.items())


def _section(title: str, schema: Json) -> str:
    heading = f"\n## {title}\n\n| Field | Type | Meaning |\n|---|---|---|\n"
    return heading + "".join(_rows("", schema))


def _rows(prefix: str, schema: Json) -> Iterator[str]:
    for name, field in schema.get("properties", {}).items():
        yield f"| `{prefix}{name}` | {_type(field)} | {field['description']} |\n"
        inner = f"{prefix}{name}{'[]' if 'items' in field else ''}."
        # Each class repeats the rule fields, which the first section has.
        if prefix != "byClass.":
            yield from _rows(inner, field.get("items", field))


def _type(field: Json) -> str:
    if "enum" in field:
        return ", ".join(f"`{value}`" for value in field["enum"])
    if any("duration" in rule["message"] for rule in field.get("x-kubernetes-validations", ())):
        return "duration"
    if "anyOf" in field:
        return " or ".join(option["type"] for option in field["anyOf"])
    return "time" if field.get("format") == "date-time" else str(field["type"])


if __name__ == "__main__":
    print(field_reference(), end="")
