"""The stations' tracks and the best placement as GeoJSON (RFC 7946), for an area on the Earth."""

import json
from itertools import pairwise
from typing import Any, Final

import numpy as np
import pyarrow.parquet as pq

from abm.kernels import Floats
from abm.results.folder import whole_file
from abm.results.probes import Probe

MAX_POINTS: Final = 50_000  # of all tracks together
DECIMALS: Final = 7  # about a centimetre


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
        stations = len(self.model.stations)
        episode, last = divmod(steps_done - 1, self.time.steps)
        every = -(-(last + 1) * stations // MAX_POINTS)
        parts = []
        with pq.ParquetFile(self.folder / "stations.parquet") as file:
            for batch in file.iter_batches(columns=["episode", "step", "longitude", "latitude"]):
                episodes, steps, *degrees = (column.to_numpy() for column in batch.columns)
                kept = (episodes == episode) & ((steps % every == 0) | (steps == last))
                parts.append(np.column_stack(degrees)[kept])
        tracks_deg = np.concatenate(parts).round(DECIMALS).reshape(-1, stations, 2)
        return [
            (line(tracks_deg[:, station]), {"station": station, "episode": episode})
            for station in range(stations)
        ]

    def _best(self) -> list[tuple[Any, Any]]:
        with np.load(self.folder / "best.npz") as best:
            positions_m, step = best["positions_m"].reshape(-1, 2), int(best["step"])
        degrees = self.model.world.area.degrees(*positions_m.T)
        points_deg = np.column_stack([degrees["longitude"], degrees["latitude"]]).round(DECIMALS)
        return [
            ({"type": "Point", "coordinates": point}, {"step": step, "x_m": x_m, "y_m": y_m})
            for point, (x_m, y_m) in zip(points_deg.tolist(), positions_m.tolist(), strict=True)
        ]

    def _write(self, name: str, shapes: list[tuple[Any, Any]]) -> None:
        shared = {"altitude_m": self.model.settings.stations.altitude_m}
        features = [
            {"type": "Feature", "properties": properties | shared, "geometry": geometry}
            for geometry, properties in shapes
        ]
        with whole_file(self.folder / f"{name}.geojson") as file:
            file.write(json.dumps({"type": "FeatureCollection", "features": features}).encode())
