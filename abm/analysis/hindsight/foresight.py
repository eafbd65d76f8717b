"""A flight plan that knows the future and keeps to the speed limit.

The span is cut into slots, and each station has a point in each. It flies from one to the next
across their boundary. One station at a time takes its best path, given the others', by dynamic
programming (the Viterbi algorithm). That gives a plan and no proof.
"""

from collections.abc import Iterator
from typing import Final

import numpy as np
from scipy.spatial.distance import cdist

from abm.analysis.hindsight.moves import Moves
from abm.analysis.hindsight.span import Span
from abm.kernels import Floats, Ints
from abm.state import hovering

# Each pass looks all over the area (None), or so many spacings around the path.
PASSES: Final = (None, None, 0.5, 0.25, 0.12, None, 0.25, 0.12, 0.06, 0.03)
# Where a count of the users in reach is not the objective, the service evaluates so many points.
SHORTLIST: Final = 6
# Of a station's users, the least that a flight is taken to lose, so that none is made for nothing.
LEAST_LOSS: Final = 0.01


def best_path(gains: Floats, costs: Iterator[Floats]) -> Ints:
    """Return the choice in each slot that has the most gain less cost.

    `gains` is (slots, choices). `costs` gives a matrix, from and to, for each boundary.
    """
    value, before = gains[0], []
    for gain, cost in zip(gains[1:], costs, strict=True):
        through = value[:, None] - cost
        before.append(through.argmax(axis=0))
        value = through.max(axis=0) + gain
    path = [value.argmax()]
    for choices in reversed(before):
        path.append(choices[path[-1]])
    return np.array(path[::-1])


class FlightPlan:
    """`points_m` has a placement for each slot. Slot k begins at `edges_s[k]`.

    The stations leave `start` at time 0. Until they have all been through `improve` once, the
    plan is only `guess`, which may be too far away.
    """

    def __init__(
        self, span: Span, moves: dict[int, Moves], edges_s: Floats, start: Floats, guess: Floats
    ) -> None:
        self._span, self._edges_s, self._start = span, edges_s, start
        self._moves = {each: moves[span.world.stations["fleet"][each]] for each in span.movers}
        self.points_m = np.array(np.broadcast_to(guess, (len(edges_s) - 1, *start.shape)))
        times_s = [each.time_s for each in span.instants]
        self._slots = np.searchsorted(edges_s, times_s, "right") - 1
        self._down = np.zeros(self.points_m.shape[:2], bool)
        np.logical_or.at(self._down, self._slots, [~each.up for each in span.instants])
        everyone = span.instants[0]._replace(up=np.ones(len(start), bool))
        self._is_plain = span.problem(everyone, start).overlap == "served"

    @property
    def begins_in_time(self) -> bool:
        """Whether every station can reach its first point before the span begins."""
        offsets_m = self.points_m[0] - self._start
        flights_s = (moves.flight_s(offsets_m[each]) for each, moves in self._moves.items())
        return bool(max(flights_s) <= self._edges_s[0])

    def improve(self, hints_m: Floats) -> Iterator[None]:
        """Search, and pause after each path. `hints_m` has points worth trying for each slot."""
        for scale in PASSES:
            for station, moves in self._moves.items():
                path_m = self.points_m[:, station]
                if scale is None:
                    own = self._span.world.stations["fleet"] == moves.fleet.index
                    far_m = np.vstack([self._start[station], moves.far_m])
                    far_m = np.broadcast_to(far_m, (len(path_m), *far_m.shape))
                    others_m = [far_m, hints_m[:, own][:, : len(moves.far_m)]]
                elif moves.has_more:
                    others_m = [moves.around(path_m, scale)]
                else:
                    continue
                self._choose(station, np.concatenate([path_m[:, None], *others_m], axis=1))
                yield

    def _choose(self, station: int, choices_m: Floats) -> None:
        """Give a station its best path through (slots, choices, 3)."""
        moves, gains = self._moves[station], self._gains(station, choices_m)
        costs = self._costs(station, choices_m, np.maximum(gains, 0))
        gains[0, moves.flight_s(choices_m[0] - self._start[station]) > self._edges_s[0]] = -np.inf
        if not (moves.free or moves.fleet.settings.speed_m_s):  # these cannot share a site
            others_m = np.delete(self.points_m, station, axis=1)
            gains[:, 1:][(choices_m[:, 1:, None] == others_m[:, None]).all(-1).any(-1)] = -np.inf
        self.points_m[:, station] = choices_m[np.arange(len(gains)), best_path(gains, costs)]

    def _gains(self, station: int, choices_m: Floats) -> Floats:
        """Return what a station adds to the others' objective, for each slot and choice."""
        span, gains = self._span, np.zeros(choices_m.shape[:2])
        fleet, flat_m = self._moves[station].fleet.index, choices_m.reshape(-1, 3)
        tried = hovering(flat_m[:, :2], flat_m[:, 2], fleet).reshape(gains.shape)
        seen = []
        for slot, instant in zip(self._slots, span.instants, strict=True):
            if instant.up[station] and len(instant.users_m):
                others = span.states(self.points_m[slot], instant.up)
                others["up"][station] = False
                left_m = instant.users_m[span.service.servers(instant.users_m, others) < 0]
                gains[slot] += np.count_nonzero(span.service.links(left_m, tried[slot]), axis=1)
                seen.append((slot, instant.users_m, others))
        if self._is_plain:
            return gains
        # The station's own point is first, and then come those with most unserved users in reach.
        listed = np.argsort(-gains[:, 1:], axis=1, kind="stable")[:, :SHORTLIST] + 1
        gains[:] = 0
        for slot, users_m, stations in seen:
            value = span.valuer(users_m, stations)
            without = value()
            for choice in (0, *listed[slot]):
                stations[station] = tried[slot, choice]
                gains[slot, choice] += value() - without
        return gains

    def _costs(self, station: int, choices_m: Floats, gains: Floats) -> Iterator[Floats]:
        """Yield, for each boundary, about what each flight loses on the way; inf if too long."""
        moves, lengths_s = self._moves[station], np.diff(self._edges_s)
        across_m = 2 * min(moves.fleet.radio.reach_m)
        for slot in range(len(choices_m) - 1):
            here_m, next_m = choices_m[slot : slot + 2]
            length_s = lengths_s[slot : slot + 2].min()
            # Most pairs are far out of range, and are not worked out.
            ground_m = cdist(here_m[:, :2], next_m[:, :2])
            froms, tos = np.nonzero(ground_m <= 1.001 * moves.top_speed_m_s * length_s)
            offsets_m, apart_m = next_m[tos] - here_m[froms], ground_m[froms, tos]
            share = moves.flight_s(offsets_m) / length_s
            loss = np.maximum(1 - across_m / np.maximum(apart_m, across_m), LEAST_LOSS)
            cost = share * loss * (gains[slot, froms] + gains[slot + 1, tos] + 1e-6) / 2
            is_down = self._down[slot : slot + 2, station].any()
            cost[offsets_m.any(axis=-1) if is_down else share > 1] = np.inf
            costs = np.full(ground_m.shape, np.inf)
            costs[froms, tos] = cost
            yield costs

    def waypoints(self, station: int) -> tuple[Floats, Floats]:
        """Return times, and where a station is at each. It flies straight between them."""
        if station not in self._moves:
            return np.zeros(1), self._start[station][None]
        path_m = np.vstack([self._start[station], self.points_m[:, station]])
        flights_s = self._moves[station].flight_s(np.diff(path_m, axis=0))
        leaves_s = np.append(0, self._edges_s[1:-1] - flights_s[1:] / 2)
        times_s = np.column_stack([leaves_s, leaves_s + flights_s]).ravel()
        moved = np.repeat(np.append(True, np.diff(path_m[1:], axis=0).any(axis=1)), 2)
        return times_s[moved], np.repeat(path_m, 2, axis=0)[1:-1][moved]

    def at(self, times_s: Floats) -> Floats:
        """Return the placement at each time."""
        paths = map(self.waypoints, range(len(self._start)))
        placed_m = [[np.interp(times_s, at_s, axis) for axis in path_m.T] for at_s, path_m in paths]
        return np.transpose(placed_m, (2, 0, 1))
