"""The movement files of network simulators: ns-2 and BonnMotion."""

import io
import math
import re
from bisect import insort
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, Final, NamedTuple

import numpy as np

from abm.readers.table import MAX_ROWS, Table, arrays, check_limit, count_words, read_utf8
from abm.scenario import InputError
from abm.scenario.errors import shown
from abm.scenario.places import FileOptions, TraceOptions

NAMES: Final = ["node", "time_s", "x_m", "y_m"]
NUMBER: Final = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
NS2: Final = re.compile(
    r'(?:\$ns_?\s+at\s+(?P<at>\S+)\s+["{]\s*)?\\?\$node_?\((?P<node>\d{1,9})\)\s+'
    r'(?:set\s+(?P<axis>[XYZ])_\s+(?P<value>[^\s";}]+)|setdest\s+(\S+)\s+(\S+)\s+([^\s";}]+))'
    r'\s*["}]?\s*(?:;\s*)?(?:#.*)?'
)
# What ns-2's own generator adds for its routing oracle, and settings that move nothing.
NS2_OTHER: Final = re.compile(r"\$god_|^set god_|random-motion 0")
NS2_ACTIVITY: Final = re.compile(r'at\s+(\S+)\s+"\$g\((\d{1,9})\)\s+(start|stop)"')


class Order(NamedTuple):
    time_s: float
    line: int
    axis: str | None  # of a jump; None for a `setdest`
    values: list[float]


def _lines(text: bytes) -> Iterator[tuple[int, str]]:
    lines = (line.decode().strip() for line in io.BytesIO(text))
    return ((number, line) for number, line in enumerate(lines, 1) if line)


def _numbers(words: Any, line: int, path: Path) -> list[float]:
    for word in words:
        if not (NUMBER.fullmatch(word) and abs(float(word)) < 1e15):
            raise InputError(f"{shown(word)} is not a number; correct it", f"line {line}", path)
    return list(map(float, words))


def _table(path: Path, fixes: dict[int, Any], stays: bool = True) -> Table:
    """Return the table of each node's rows of time, x, y and line."""
    check_limit(sum(map(len, fixes.values())), MAX_ROWS, "rows", path)
    nodes = np.repeat(list(fixes), list(map(len, fixes.values())))
    *columns, lines = np.vstack([np.zeros((0, 4)), *fixes.values()]).T
    table = Table(path, NAMES, arrays(nodes, *columns), lines.astype(int), simulated=True)
    return replace(table, roles={"id": 0, "time": 1}, stays=stays)


def read_bonnmotion(options: FileOptions) -> Table:
    """A line for each node, of `t x y` for each waypoint; `t x y z` after a line "#3D"."""
    path, width, fixes = options.path, 3, dict[int, Any]()
    text = read_utf8(path, options.encoding)
    check_limit(
        count_words(io.BytesIO(text)) // (4 if b"#3D" in text else 3), MAX_ROWS, "rows", path
    )
    for number, line in _lines(text):
        if line.startswith("#"):
            width = 4 if line.upper() == "#3D" else width
            continue
        values = np.array(_numbers(line.split(), number, path))
        if len(values) % width or (np.diff(values[::width]) < 0).any():
            problem = 'should be "t x y" for each waypoint, in order of time; correct it'
            cure = 'or for "t x y z", begin the file with the line #3D'
            raise InputError(f"{problem}, {cure}", f"line {number}", path)
        fixes[len(fixes)] = np.insert(values.reshape(-1, width)[:, :3], 3, number, axis=1)
    return _table(path, fixes)


def read_ns2(options: Any) -> Table:
    """`set X_` and `set Y_` put a node somewhere; `setdest x y speed` sends it on its way."""
    path, orders = options.path, defaultdict[int, list[Order]](list)
    for number, line in _lines(read_utf8(path, options.encoding)):
        if line.startswith("#") or NS2_OTHER.search(line):
            continue
        if not (match := NS2.fullmatch(" ".join(line.split()))):
            problem = f"{shown(line)} is no `set X_`, `set Y_` or `setdest`; correct or delete it"
            raise InputError(problem, f"line {number}", path)
        words = [match["value"]] if match["axis"] else list(match.group(5, 6, 7))
        time_s, *values = _numbers([match["at"] or "0", *words], number, path)
        if time_s < 0 or (not match["axis"] and values[2] < 0):
            raise InputError("has a negative time or speed; correct it", f"line {number}", path)
        if match["axis"] != "Z":  # an untimed `set` holds from the start, wherever it stands
            at_s = time_s if match["at"] or not match["axis"] else -1
            insort(orders[int(match["node"])], Order(at_s, number, match["axis"], values))
    fixes = {node: np.array(_follow(own, path)) for node, own in orders.items()}
    spans_s = _activity(options, orders) if isinstance(options, TraceOptions) else {}
    for node, span_s in spans_s.items():
        times_s = (own := fixes[node])[:, 0]
        first, last = ([t, *(np.interp(t, times_s, axis) for axis in own.T[1:])] for t in span_s)
        fixes[node] = np.vstack([first, own[(times_s > first[0]) & (times_s < last[0])], last])
    return _table(path, fixes, stays=not spans_s)


def _activity(options: TraceOptions, orders: dict[int, list[Order]]) -> dict[int, Any]:
    """Return when each node enters and leaves. SUMO's export parks them all there from time 0."""
    if path := options.activity_path:
        lines = _lines(read_utf8(path, options.encoding))
        found = ((number, NS2_ACTIVITY.search(line)) for number, line in lines)
        at_s = {(int(m[2]), m[3]): _numbers([m[1]], n, path)[0] for n, m in found if m}
        for node in orders:
            if not at_s.get((node, "start"), math.inf) < at_s.get((node, "stop"), -math.inf):
                raise InputError(f"does not start and stop node {node}; export it anew", "", path)
        return {node: (at_s[node, "start"], at_s[node, "stop"] - 0.001) for node in orders}
    # Its mark is that each node is first sent to where it stands.
    marked = (
        len(own) > 2 and own[2].values[:2] == [*own[0].values, *own[1].values]
        for own in orders.values()
    )
    if options.stay or not all(marked):
        return {}
    spans_s = {node: (own[2].time_s, own[-1].time_s) for node, own in orders.items()}
    if options.stay is None and len(set(spans_s.values())) > 1 and not options.is_saved_copy:
        problem = "seems to be SUMO's, whose vehicles come and go"
        cure = f"set {options.key('activity_path')} to its --ns2activity-output, or stay = false"
        cure += " for nodes that last from their first setdest to their last, or true for all time"
        raise InputError(f"{problem}; {cure}", source=options.path)
    return spans_s if options.stay is False else {}


def _follow(orders: list[Order], path: Path) -> list[tuple[float, float, float, int]]:
    """Return the (time, x, y, line) at which a node turns. An order cuts short the one before."""
    turns, x, y = list[tuple[float, float, float, int]](), math.nan, math.nan
    for at_s, line, axis, values in orders:
        if turns and 0 <= at_s < turns[-1][0]:
            times_s, *axes, _ = zip(turns[-2], turns.pop(), strict=True)
            x, y = (float(np.interp(at_s, times_s, each)) for each in axes)
        if at_s > 0 and not math.isnan(x + y):
            turns.append((at_s, x, y, line))
        if axis:
            x, y = (values[0], y) if axis == "X" else (x, values[0])
            turns += [] if math.isnan(x + y) else [(max(at_s, 0), x, y, line)]
        elif not turns:
            break
        elif values[2] > 0 and (way_m := math.dist((x, y), values[:2])):
            x, y, speed_m_s = values
            turns.append((at_s + way_m / speed_m_s, x, y, line))
    if not turns:
        problem = "this node has no place to start from; give it `set X_` and `set Y_`"
        raise InputError(problem, f"line {line}", path)
    return turns
