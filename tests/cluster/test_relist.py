"""After a watch has listed a kind, the operator lists it again only if something may have gone."""

import uuid

import pytest

from gpuwarden.cache import relist
from gpuwarden.kube.resources import NODES
from gpuwarden.workloads.kinds import KINDS
from tests.memory.clock import ManualClock


@pytest.fixture
def nodes(box):
    names = [f"spare-{uuid.uuid4().hex}" for _ in range(2)]
    spec = {"unschedulable": True}
    yield [box.api.create(NODES.path(), {"metadata": {"name": it}, "spec": spec}) for it in names]
    for name in (name for name in names if box.api.find(NODES.path(name=name))):
        box.api.delete(NODES.path(name=name))


@pytest.mark.parametrize("gaps", [0, 1, 2])
def test_what_was_deleted_in_a_gap_is_forgotten_and_no_gap_costs_no_list(
    box, nodes, gaps, monkeypatch
):
    monkeypatch.setattr(relist, "_MANY", 1)
    clock, lists, items = ManualClock(), [], box.api.items
    relister = relist.Relister(box.api, None, clock, KINDS)
    relister.fill()

    def watch_lists():
        for node in items(NODES.path()):
            relister.note_watched(NODES, node["metadata"]["uid"], is_listed=True)

    if gaps == 2:
        watch_lists()
    if gaps:
        box.api.delete(NODES.path(name=nodes[0]["metadata"]["name"]))
    watch_lists()
    clock.sleep(5)
    monkeypatch.setattr(box.api, "items", lambda path: (lists.append(path), items(path))[1])
    relister.relist_due()
    known = [node["metadata"]["uid"] in relister.store.uids(NODES) for node in nodes]
    assert known == [not gaps, True]
    assert lists == [NODES.path()] * bool(gaps)
