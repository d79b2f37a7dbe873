"""The GPU figures that no verdict needs, which are read at a slower pace than the steps."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import partial

from gpuwarden.telemetry import queries
from gpuwarden.telemetry.attribution import DeviceKey, device_key
from gpuwarden.telemetry.columns import Column, highest, read_filtered
from gpuwarden.telemetry.prometheus import Prometheus
from gpuwarden.telemetry.samples import Extras
from gpuwarden.telemetry.scope import Filters

_STEPS_APART = 8
_MOST_SECONDS_APART = 120
# Thermal and hardware slowdown, and the power brake. The power cap is normal under load.
_SLOWDOWNS = 0x8 | 0x20 | 0x40 | 0x80


class ExtrasTable:
    def __init__(
        self, prometheus: Prometheus, times: range, filters: Filters, stored: Collection[str]
    ) -> None:
        self.grid = grid = _grid_for(times)
        found: dict[DeviceKey, dict[str, Column]] = defaultdict(dict)
        build = partial(queries.extras_query, grid.step, stored)
        filters = filters if build("") else ()
        for labels, column in (
            series for part in filters for series in read_filtered(prometheus, build, part, grid)
        ):
            if key := device_key(labels):
                name = labels[queries.NAME_LABEL].partition("/")[0]
                found[key][name] = highest(found[key].get(name), column)
        self._rows = {key: self._merged(columns) for key, columns in found.items()}

    def covers(self, times: range) -> bool:
        grid = _grid_for(times)
        return grid[0] in self.grid and grid[-1] in self.grid

    def during(self, key: DeviceKey, times: range) -> Sequence[Extras | None]:
        if (row := self._rows.get(key)) is None:
            return [None] * len(times)
        return [row[(at - self.grid.start) // self.grid.step] for at in times]

    def _merged(self, columns: dict[str, Column]) -> list[Extras]:
        absent: Column = [None] * len(self.grid)
        rows = zip(*(columns.get(name, absent) for name in queries.EXTRAS), strict=True)
        return [
            Extras(usable or total, sent, None if why is None else bool(int(why) & _SLOWDOWNS), mhz)
            for usable, total, sent, why, mhz in rows
        ]


def _grid_for(times: range) -> range:
    apart = times.step * min(_STEPS_APART, _MOST_SECONDS_APART // times.step)
    if apart <= times.step:
        return times
    return range(times[0] // apart * apart, times[-1] + 1, apart)
