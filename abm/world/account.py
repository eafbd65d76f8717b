"""One line on what each of a scenario's files was taken to say, so that a misreading shows."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from abm.readers import read_region
from abm.scenario import Scenario
from abm.scenario.errors import printable
from abm.scenario.places import PointOptions, TraceOptions
from abm.world.area import Area
from abm.world.fitting import files_of, places_of
from abm.world.fixes import fixes_of
from abm.world.frame import box_m
from abm.world.placement.laid import laid

if TYPE_CHECKING:
    from abm.readers.positions import Positions


def say_what_was_read(scenarios: Iterable[Scenario]) -> None:
    """Print the lines on standard error, each once, however many scenarios share a file."""
    distinct = {(each.area, *files_of(each)): each for each in scenarios}
    for line in dict.fromkeys(line for each in distinct.values() for line in what_was_read(each)):
        print(line, file=sys.stderr)


def what_was_read(scenario: Scenario) -> Iterator[str]:
    """Yield a line for each file of a loaded scenario."""
    area = Area(scenario)
    if area.land:
        region = read_region(area.settings.region)
        islands = _count(len(area.land.islands), "part")
        about = f"{_rounded(area.land.shape.area / 1e6)} km² in {islands}"
        yield _line(region, area, [_count(len(region.east), "polygon"), about])
    for options in files_of(scenario):
        if isinstance(options, TraceOptions):
            fixes = fixes_of(options)
            span = f"{_count(len(fixes.ids), 'user')} over {fixes.times_s.max():,.10g} s"
            away = int((fixes.leaves[:-1] & (np.diff(fixes.users) == 0)).sum())
            span += f", with {_count(away, 'absence')}" if away else ""
            rows = _count(len(fixes.rows), "row")
            yield _line(fixes.positions, area, [rows, ", ".join(fixes.positions.taken), span])
            continue
        places = places_of(options, scenario.area)
        noun = "row" if places.positions.table.cell is None else "cell"
        parts = [_count(places.rows, noun), ", ".join(places.positions.taken)]
        if not isinstance(options, PointOptions):
            kept, clip = laid(scenario), area.settings.clip
            parts.append(f"{_rounded(kept.people)} people" if kept.people else "no weights")
            parts[-1] += ", from densities" if options.density else ""
            if options.density is None and (other := kept.people_if_densities()):
                parts[-1] += f" as counts ({_rounded(other)} with density = true)"
            if clip and kept.weights is not None:
                parts[-1] += f", {_rounded(kept.weights.sum())} of them in the area"
            elif clip:
                parts[0] += f", {len(kept.positions_m):,} of them in the area"
        yield _line(places.positions, area, parts)


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def _rounded(total: float) -> str:
    return f"{total:,.0f}" if total >= 100 else f"{total:.3g}"


def _line(positions: Positions, area: Area, parts: list[str]) -> str:
    size_m = np.ptp(box_m(positions, area.settings.centre_deg), axis=0)
    scale, unit = (1000, "km") if size_m.max() >= 10_000 else (1, "m")
    extent = " by ".join(f"{side / scale:,.1f}".removesuffix(".0") for side in size_m) + f" {unit}"
    if positions.on_earth:
        north, east = np.median(positions.north), (np.median(positions.east) + 180) % 360 - 180
        extent += f" about {abs(north):.2f}°{'NS'[int(north < 0)]}"
        extent += f" {abs(east):.2f}°{'EW'[int(east < 0)]}"
    return printable(f"Read {positions.table.path.name}: {'; '.join([*parts, extent])}")
