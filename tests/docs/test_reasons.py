"""docs/troubleshooting.md has a row for each reason that a status or an Event can give."""

import ast
import re
from itertools import pairwise

from gpuwarden.api.status import WorkloadStatus
from gpuwarden.api.terms import WASTE, HoldReason, Outcome
from tests.docs.pages import ROOT, blocks

# Reasons are plain strings, so each CamelCase word in these files counts unless it is excused.
SOURCES = (
    "operator/gpuwarden/controller/*.py",
    "operator/gpuwarden/controller/act/**/*.py",
    "operator/gpuwarden/controller/observe/**/*.py",
    "operator/gpuwarden/controller/publish/*.py",
    "operator/gpuwarden/controller/resolve/**/*.py",
    "operator/gpuwarden/judge/**/*.py",
    "operator/gpuwarden/plan/**/*.py",
    "operator/gpuwarden/sandbox/inspector.py",
    "operator/gpuwarden/telemetry/live*.py",
    "operator/gpuwarden/telemetry/prometheus.py",
    "probes/gpuwarden_probe/inspection/**/*.py",
    "probes/gpuwarden_probe/node/**/*.py",
)
NOT_REASONS = {
    "condition types": "GPUHealthy GPUUnderTest RulesApplied TargetResolved TelemetryAvailable",
    "Kubernetes' own words": "Authorization Exists False Gt In Lt Node Normal NotIn Pod True",
    "failures in a job's log": "CUDAError LoaderWorkerDied NCCLTimeout OutOfMemory PeerLost Xid",
    "other words": "DataLoader DistributedDataParallel Future It Path Test Workload",
}


def words_in(node):
    """Leaves out type annotations, and comparisons, which only read a word."""
    if isinstance(node, ast.Constant):
        if isinstance(node.value, str) and re.fullmatch("[A-Z]+[a-z][A-Za-z]*", node.value):
            yield node.value
    elif not isinstance(node, ast.Compare):
        types = (getattr(node, "annotation", None), getattr(node, "returns", None))
        for child in ast.iter_child_nodes(node):
            if child not in types:
                yield from words_in(child)


def reasons_in_code():
    words = set()
    for pattern in SOURCES:
        files = list(ROOT.glob(pattern))
        assert files, f"nothing matches {pattern}"
        words.update(word for file in files for word in words_in(ast.parse(file.read_bytes())))
    # The Events of these two outcomes are named otherwise: Acting, and after the action.
    outcomes = set(Outcome) - {Outcome.IN_PROGRESS, Outcome.DONE}
    named = {*HoldReason, *WASTE, *outcomes, WorkloadStatus().reason}
    return (words - set(" ".join(NOT_REASONS.values()).split())) | set(map(str, named))


def reasons_on_page():
    """Those in the first column of each table that is headed Reason."""
    page, reasons, heading = blocks(ROOT / "docs/troubleshooting.md"), set(), ""
    for index, (row, cell) in enumerate(pairwise(page)):
        if row.type != "tr_open":
            continue
        first = page[index + 2]
        if cell.type == "th_open":
            heading = first.content
        elif heading == "Reason":
            reasons.update(span.content for span in first.children if span.type == "code_inline")
    return reasons


def test_the_page_has_every_reason_and_no_other():
    in_code, on_page = reasons_in_code(), reasons_on_page()
    assert sorted(in_code - on_page) == [], "give each a row, or list it in NOT_REASONS"
    assert sorted(on_page - in_code) == [], "the code no longer gives these"
