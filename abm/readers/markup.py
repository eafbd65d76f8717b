"""SUMO's floating car data, as XML or as a table, and GPX tracks. XML is streamed by expat."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any, Final
from xml.parsers import expat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from abm.readers import MAX_BYTES
from abm.readers.numbers import as_text, guess_numbers, is_blank
from abm.readers.table import MAX_ROWS, Table, check_limit, opened
from abm.scenario import InputError
from abm.scenario.errors import shown
from abm.scenario.places import FileOptions

CHUNK_BYTES: Final = 1 << 20
# These bound what expat itself holds, and the time that it takes over one endless tag.
MAX_TAG_BYTES: Final = 10_000_000
MAX_DEPTH: Final = 100
MOVERS: Final = ("vehicle", "person", "container")
SCHEMA: Final = [pa.string()] * 4 + [pa.int32()] * 2


class _Stream:
    """Collects rows of id, time, x, y, the number of the timestep or track, and the line."""

    def __init__(self, path: Path) -> None:
        self.path, self.parser = path, expat.ParserCreate()
        self.parser.EntityDeclHandler = lambda *_: self.fail("declares an XML entity; delete it")
        self.parser.StartElementHandler, self.parser.EndElementHandler = self._begin, self._end
        self.parser.CommentHandler = self._comment
        self.rows: list[tuple[Any, ...]] = []
        self.open: list[str] = []
        self.point: dict[str, str] = {}
        self.root, self.axes, self.number, self.time = "", ["x", "y"], 0, ""

    def fail(self, problem: str) -> None:
        raise InputError(problem, f"line {self.parser.CurrentLineNumber}", self.path)

    def _comment(self, text: str) -> None:
        """SUMO records its options, among them whether x and y are in degrees."""
        if re.search(r'<fcd-output\.geo value="(true|1)"', text):
            self.axes = ["lon", "lat"]
        elif "<fcd-output " in text and self.axes[0] == "x":
            self.axes = ["x_m", "y_m"]

    def _begin(self, tag: str, attributes: dict[str, str]) -> None:
        self.open.append(tag := tag.rpartition(":")[2])
        get, line = attributes.get, self.parser.CurrentLineNumber
        if tag in MOVERS and self.open[1:-1] == ["timestep"]:
            name = get("id") if tag == "vehicle" else f"{tag} {get('id')}"  # they may share ids
            self.rows.append((name, self.time, get("x"), get("y"), self.number, line))
        elif len(self.open) > MAX_DEPTH:
            self.fail(f"is nested over {MAX_DEPTH} deep; give SUMO FCD or GPX")
        elif not self.root:
            if tag not in ("gpx", "fcd-export"):
                self.fail(f"is XML of {shown(tag)}; give SUMO's --fcd-output, or GPX")
            self.root, self.axes = tag, ["lon", "lat"] if tag == "gpx" else self.axes
        elif tag in ("timestep", "trk"):
            self.number, self.time = self.number + 1, get("time", "")
        elif tag == "trkpt":
            self.point, self.time = attributes, ""
        elif self.open[-2:] == ["trkpt", "time"]:
            self.parser.CharacterDataHandler = self._add_to_time
        elif tag.startswith("fcd-output"):  # the same options, under --write-metadata
            self._comment(f'<{tag} value="{get("value")}"')

    def _add_to_time(self, text: str) -> None:
        self.time = (self.time + text).lstrip()[:100]

    def _end(self, _: str) -> None:
        if (tag := self.open.pop()) == "time":
            self.parser.CharacterDataHandler = None
        elif tag == "trkpt":
            if not self.time:
                self.fail("this point has no <time>; give a recorded track")
            get, line = self.point.get, self.parser.CurrentLineNumber
            self.rows.append((str(self.number), self.time, get("lon"), get("lat"), 0, line))


def read_markup(options: FileOptions) -> Table:
    stream, parts, done, rows, last = _Stream(path := options.path), [], 0, 0, False
    with opened(path) as file:
        while not last:
            done += len(chunk := file.read(CHUNK_BYTES))
            try:
                stream.parser.Parse(chunk, last := not chunk)
            except (expat.ExpatError, LookupError) as error:
                cure = "correct it" if chunk else "it ends too soon, so export it again"
                stream.fail(f"is not valid XML ({str(error).partition(':')[0]}); {cure}")
            if done - stream.parser.CurrentByteIndex > MAX_TAG_BYTES:
                stream.fail("has a tag or a comment that does not end; correct it")
            if stream.rows:
                parts.append(list(map(pa.array, zip(*stream.rows, strict=True), SCHEMA)))
            check_limit(done, MAX_BYTES, "bytes", path)
            check_limit(rows := rows + len(stream.rows), MAX_ROWS, "rows", path)
            stream.rows.clear()
    if not parts:
        raise InputError("has no <vehicle> or <trkpt>; give a recorded trace", source=path)
    *cells, lines = map(pa.chunked_array, zip(*parts, strict=True))
    names = ["id", "time" if stream.root == "gpx" else "time_s", *stream.axes, ""]
    table = Table(path, names, cells.__getitem__, lines.to_numpy(), simulated=stream.root != "gpx")
    return replace(table, roles={"id": 0, "time": 1, "tick": 4})


def from_sumo_table(table: Table) -> Table:
    """Bring vehicles and persons into the same columns, and number the timesteps."""
    at = {name: index for index, name in enumerate(table.names)}
    kinds = [k for k in MOVERS if {"timestep_time", f"{k}_id", f"{k}_x", f"{k}_y"} <= set(at)]
    if not (kinds and len(table.numbers)):
        return table
    roles: Any = {role: at[f"{kinds[0]}_{role}"] for role in ("id", "x", "y")}
    cells: dict[int, Any] = {}
    for kind in kinds:
        own = {role: as_text(table.column(at[f"{kind}_{role}"])) for role in roles}
        given, prefix = ~is_blank(own["id"]), "person" if kind == "vehicle" else kind
        prefixed = given & (kind != "vehicle")
        if {"vehicle_lane", "vehicle_edge"} <= set(at):  # SUMO lists persons there, with no lane
            prefixed |= given & is_blank(table.column(at["vehicle_lane"]))
        named = pc.binary_join_element_wise(prefix, own["id"], " ")
        own["id"] = pc.if_else(prefixed, named, own["id"])
        cells = {i: pc.if_else(given, own[k], cells.get(i, own[k])) for k, i in roles.items()}
    ticks = np.unique(guess_numbers(table.column(at["timestep_time"])), return_inverse=True)[1]
    cells[-1], roles["tick"], roles["time"] = pa.chunked_array([ticks]), -1, at["timestep_time"]
    merged = replace(table, roles=roles, simulated=True)
    return replace(merged, column=lambda i: cells[i] if i in cells else table.column(i))
