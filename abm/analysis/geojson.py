"""The stations' tracks and the best placement as GeoJSON (RFC 7946), for an area on the Earth."""

import json
from itertools import pairwise
from typing import Any, Final

import numpy as np
import pyarrow.parquet as pq

from abm.kernels import Floats
from abm.results.folder import whole_file
from abm.results.probes import Probe
from abm.state import positions_m

MAX_POINTS: Final = 50_000  # of all tracks together
DECIMALS: Final = 7  # about a centimetre
PLACE: Final = ("longitude", "latitude", "altitude_m")


def line(points_deg: Floats) -> dict[str, Any]:
    """Return the geometry of a track of (longitude, latitude), cut where it crosses 180°."""
    moved = np.append(True, np.diff(points_deg, axis=0).any(axis=1))
    first, *rest = points_deg[moved].tolist()
    if not rest:
        return {"type": "LineString", "coordinates": [first, first]}
    parts = [[first]]
    for (from_x, from_y), (x, y) in pairwise([first, *rest]):
        if abs(x - from_x) > 180:
            edge = 180.0 if from_x > 0 else -180.0
            share = (edge - from_x) / ((x + 2 * edge - from_x) or 1)
            crossing = round(from_y + share * (y - from_y), DECIMALS)
            parts[-1].append([edge, crossing])
            parts.append([[-edge, crossing]])
        parts[-1].append([x, y])
    if len(parts) > 1:
        return {"type": "MultiLineString", "coordinates": parts}
    return {"type": "LineString", "coordinates": parts[0]}


def _point(point_deg: Floats) -> dict[str, Any]:
    return {"type": "Point", "coordinates": point_deg.tolist()}


class GeoJsonProbe(Probe):
    """Writes tracks.geojson, of the last episode, and best.geojson, of the last optimum."""

    def finish(self, summary: dict[str, Any]) -> None:
        if not self.model.world.area.settings.centre_deg:
            return
        if (self.folder / "stations.parquet").is_file():
            self._write("tracks", self._tracks(summary["steps_done"]))
        if (self.folder / "best.npz").is_file():
            self._write("best", self._best())

    def _tracks(self, steps_done: int) -> list[tuple[Any, Any]]:
        stations, fleets = len(self.model.stations), self.model.world.fleets
        flown = [n for fleet in fleets if fleet.airframe.moves for n in fleet.numbers]
        episode, last = divmod(steps_done - 1, self.time.steps)
        every = -(-(last + 1) * max(len(flown), 1) // MAX_POINTS)
        parts = []
        with pq.ParquetFile(self.folder / "stations.parquet") as file:
            for batch in file.iter_batches(columns=["episode", "step", "station", *PLACE]):
                episodes, steps, numbers, *place = (column.to_numpy() for column in batch.columns)
                kept = (episodes == episode) & ((steps % every == 0) | (steps == last))
                parts.append(np.column_stack(place)[kept & np.isin(numbers, flown)])
        tracks = np.concatenate(parts).round(DECIMALS).reshape(-1, max(len(flown), 1), len(PLACE))
        tracks_of, shapes = dict(zip(flown, tracks.swapaxes(0, 1), strict=False)), []
        ends_deg = self._degrees(positions_m(states := self.model.world.stations))
        for station in range(stations):
            about = {"station": station, "fleet": fleets[states["fleet"][station]].name}
            about |= {"episode": episode, "altitude_m": float(states["altitude_m"][station])}
            if (track := tracks_of.get(station)) is None:
                shapes.append((_point(ends_deg[station]), about))
                continue
            about |= {"lowest_m": float(track[:, 2].min()), "highest_m": float(track[:, 2].max())}
            shapes.append((line(track[:, :2]), about))
        return shapes

    def _degrees(self, points_m: Floats) -> Floats:
        degrees = self.model.world.area.degrees(*points_m.T)
        return np.column_stack([degrees["longitude"], degrees["latitude"]]).round(DECIMALS)

    def _best(self) -> list[tuple[Any, Any]]:
        world = self.model.world
        with np.load(self.folder / "best.npz") as best:
            points_m, step = best["positions_m"].reshape(-1, 2), int(best["step"])
            altitudes_m, names = best["altitudes_m"], [world.fleets[i].name for i in best["fleets"]]
        places = zip(names, np.column_stack([points_m, altitudes_m]).tolist(), strict=True)
        return [
            (_point(at), {"step": step, "fleet": name, "x_m": x_m, "y_m": y_m, "altitude_m": z_m})
            for at, (name, (x_m, y_m, z_m)) in zip(self._degrees(points_m), places, strict=True)
        ]

    def _write(self, name: str, shapes: list[tuple[Any, Any]]) -> None:
        features = [
            {"type": "Feature", "properties": properties, "geometry": geometry}
            for geometry, properties in shapes
        ]
        with whole_file(self.folder / f"{name}.geojson") as file:
            file.write(json.dumps({"type": "FeatureCollection", "features": features}).encode())
