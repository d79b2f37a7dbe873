"""Gives labels their usual spelling back. Azure Monitor and some collectors lose their case."""

import re
from collections.abc import Mapping
from functools import lru_cache

from gpuwarden.telemetry.queries import NAME_LABEL, OTHER_SPELLINGS

_OTHERS = frozenset(OTHER_SPELLINGS)
_TAGS = re.compile(rf'"{NAME_LABEL}", "([^"]*)"')
_BRANDS = {word.upper(): word for word in ("Tesla", "GeForce", "Quadro", "Ada", "Generation")}


def respell(labels: dict[str, str], tags: Mapping[str, str]) -> dict[str, str]:
    """A board's UUID stays as it came, since a later query may have to match it."""
    if not _OTHERS.isdisjoint(labels):
        for other in _OTHERS.intersection(labels):
            labels.setdefault(OTHER_SPELLINGS[other], labels.pop(other))
    if tags and labels.get(NAME_LABEL) in tags:
        labels[NAME_LABEL] = tags[labels[NAME_LABEL]]
    if "modelName" in labels:
        labels["modelName"] = _model(labels["modelName"])
    return labels


def tags_in(query: str) -> dict[str, str]:
    """The values that it gives NAME_LABEL, by each way in which they may come back."""
    tags = _TAGS.findall(query)
    return {tag.lower(): tag for tag in tags} | {tag: tag for tag in tags}


def board_name(uuid: str) -> str:
    """As the driver writes it, so that a board is one board in whichever case it comes."""
    return f"GPU-{uuid[4:]}" if uuid.startswith("gpu-") else uuid


@lru_cache(256)
def _model(name: str) -> str:
    if not name.islower():
        return name
    return " ".join(_BRANDS.get(word, word) for word in name.upper().split(" "))
