"""A report as CSV: a row for the cluster, each group, each namespace and each workload."""

import csv
import io

from gpuwarden.api.model import Model
from gpuwarden.api.text import csv_cell
from gpuwarden.report.document import Cost, Figures, Queue, Report, Savings, WorkloadFigures

_PLAIN = ("gpus", "unit", "units", "unitsPerGpuHour", "unitsPerCost", "cause")


def render_csv(report: Report) -> str:
    rows = [
        _row("cluster", "", report),
        *(_row("group", report.namespace or "", it, it.name) for it in report.groups),
        *(_row("namespace", it.name, it, report.group) for it in report.namespaces),
        *(_row("workload", it.namespace, it, it.group) for it in report.workloads),
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    if report.scope:
        del rows[0]
    writer.writerows({key: csv_cell(value) for key, value in row.items()} for row in rows)
    return text.getvalue()


def _row(
    scope: str, namespace: str, figures: Figures, group: str | None = None
) -> dict[str, object]:
    own = figures.to_json() if isinstance(figures, WorkloadFigures) else {}
    place = {
        "scope": scope,
        "namespace": namespace,
        "kind": own.get("kind"),
        "name": own.get("name"),
    }
    plain = {key: own.get(key) for key in _PLAIN}
    measures = Figures.model_fields.keys() - {"unpriced_gpu_hours", "savings"}
    columns = _columns(figures, measures)
    # New columns go last, so that a reader that counts them keeps working.
    later = {
        "unpricedGpuHours": figures.unpriced_gpu_hours,
        "activity.ofu": columns.pop("activity.ofu"),
        "group": group,
    }
    return place | columns | plain | later | _columns(figures, {"savings"})


def _columns(figures: Figures, fields: set[str]) -> dict[str, object]:
    """Each column is named by its path in the JSON."""
    optional: dict[str, type[Model]] = {"cost": Cost, "queue": Queue, "savings": Savings}
    columns: dict[str, object] = {}
    for key, values in figures.model_dump(mode="json", by_alias=True, include=fields).items():
        named = values or dict.fromkeys(it.alias for it in optional[key].model_fields.values())
        columns |= {f"{key}.{name}": value for name, value in named.items()}
    return columns
