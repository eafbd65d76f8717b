"""The choice of a rule for the world's radios, and running it over a crowd."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import partial
from typing import Any, Final

import numpy as np

from abm.kernels import USERS_PER_THREAD, Floats, Ints, Threads, bind, new_key, points
from abm.scenario import KINDS
from abm.state import States, copied
from abm.world.objective import Objective, Served
from abm.world.objective.built_in import Coverage
from abm.world.radio import Radio
from abm.world.radio.base import UNSERVED
from abm.world.radio.channel import CONE, TABLE, Law, packed
from abm.world.service import alone, nearest, own, strongest
from abm.world.service.admission import admit
from abm.world.service.disturbed import find_disturbed
from abm.world.service.links import link_sinrs
from abm.world.service.radios import (
    has_sinr,
    law_of,
    leaks_of,
    typical_snr,
    typical_throughput_bit_s,
)
from abm.world.service.shares import add_up, share_bands
from abm.world.service.terms import terms_of
from abm.world.streams import stream

NO_SINR: Final = np.empty(0)
# From this many stations on, it pays to find whom one station's move has disturbed.
DISTURBED_FROM_STATIONS: Final = 24


class Service:
    """Assigns users to any stations of the world's fleets, from their states alone.

    It keeps nothing between calls, so the optimum can ask it about other placements, and from
    another thread. `shortcuts` off leaves only the general rule, to test them against.
    """

    def __init__(
        self, radios: Sequence[Radio], size_m: Floats, users: int, shortcuts: bool = True
    ) -> None:
        self.radios, self.threads, scenario = radios, Threads(), radios[0].scenario
        self.objective: Objective = KINDS["objective"][scenario.objective.kind](scenario)
        self.cost_per_w: float = getattr(scenario.objective, "cost_per_w", 0.0)
        # The active people that one user stands for.
        self.people = scenario.active_people_per_user
        self.demand_bit_s = scenario.users.demand_bit_s or 0.0
        self.terms = terms_of(radios, scenario)
        self.has_sinr = all(map(has_sinr, radios))
        self.has_limits = bool(self.demand_bit_s or np.isfinite(self.terms["max_users"]).any())
        # Whether the objective is the number of users who are served.
        self.is_count = type(self.objective) is Coverage and not self.cost_per_w
        # Whether, besides, everyone in reach is served.
        self.counts_heads = self.is_count and not self.has_limits
        laws = [law_of(radio, self.demand_bit_s) for radio in radios]
        # The fleets whose radios have their own `serve`.
        self._own = [fleet for fleet, law in enumerate(laws) if law is None]
        records, tables = packed([law or Law() for law in laws])
        self.shadowed = any(law and law.fades for law in laws)
        records["key"] = _shadowing_key(scenario.seed) if self.shadowed else 0
        # All fleets' radios, as the kernels take them.
        self.channel = records, tables, leaks_of(radios)
        # The laws by which the rule in use tells whom a station reaches.
        self._reach_laws = records, tables
        # The kernel, with its arguments after the users, the stations and the servers.
        self._rule: Any = strongest.serve, (*self.channel, NO_SINR)
        self._grid: nearest.Grid | None = None
        self._reaches_all = any(law and law.shape == TABLE and law.interferes for law in laws)

        radio, law = radios[0], laws[0]
        if not (shortcuts and law and len(radios) == 1) or self.has_limits:
            return
        if disc := radio.disc:
            self._rule, self._reach_laws = (nearest.serve, (disc.a_m, disc.b_m)), packed([disc])
            self._grid = nearest.Grid(size_m, users, disc.a_m, disc.b_m)
        elif law.shape == CONE and radio.overlap == "unserved":
            self._rule = alone.serve, (law.tan_squared,)

    def for_seed(self, seed: int) -> "Service":
        """Return the same service over the ground that another seed draws."""
        if not self.shadowed:
            return self
        other, (laws, tables, leaks) = copy(self), self.channel
        laws = laws.copy()
        laws["key"] = _shadowing_key(seed)
        other.channel = laws, tables, leaks
        other._rule = strongest.serve, (*other.channel, NO_SINR)
        return other

    def assign(self, users_m: Floats, stations: States, server: Ints) -> None:
        """Write each user's station, or -1, into `server`. A station that is down plays no part."""
        if self.has_limits:
            self.admitter(self.blank(users_m, server), stations)()
            return
        if self._grid and self._uses_grid(len(server), len(stations)):
            self._grid.serve(self.threads, users_m, stations, server)
        elif len(self._own) < len(self.radios):
            kernel, more = self._rule
            self.threads.run(kernel, len(server), users_m, stations, server, *more)
        else:
            server[:] = UNSERVED
        for fleet in self._own:
            own.serve_the_rest(self.radios[fleet], fleet, users_m, stations, server)

    def _uses_grid(self, users: int, stations: int) -> bool:
        large = users >= nearest.GRID_FROM_USERS and stations >= nearest.GRID_FROM_STATIONS
        return large and self._grid is not None

    def servers(self, users_m: Floats, stations: States) -> Ints:
        """Return what `assign` writes, for users in an array of any layout."""
        server = np.full(len(users_m), UNSERVED, np.int16)
        if len(users_m) and len(stations):
            self.assign(np.asfortranarray(users_m, np.float64), stations, server)
        return server

    def assigner(self, users_m: Floats, stations: States, server: Ints) -> Callable[[], None]:
        """Return `assign` for arrays that stay. For a small crowd, that is the bare kernel."""
        users, (kernel, more) = len(server), self._rule
        large = users >= 2 * USERS_PER_THREAD or self._uses_grid(users, len(stations))
        if self._own or self.has_limits or large:
            return partial(self.assign, users_m, stations, server)
        return bind(kernel, 0, users, users_m, stations, server, *more)

    def reassigner(
        self, users_m: Floats, stations: States, server: Ints, before: States
    ) -> Callable[[int], None] | None:
        """Return what mends `server` after one station's move from `before`, if that is quicker."""
        spreads = self._own or self._reaches_all or self.has_limits or self.shadowed
        if spreads or len(stations) < DISTURBED_FROM_STATIONS:
            return None
        numbers, found_m, found = np.empty(len(server), np.int64), points(users_m), server.copy()
        arrays = users_m, stations, server, *self._reach_laws, before, numbers, found_m
        find, (kernel, more) = bind(find_disturbed, *arrays, then=(int,)), self._rule

        def reassign(moved: int) -> None:
            count = find(moved)
            kernel(0, count, found_m, stations, found, *more)
            server[numbers[:count]] = found[:count]

        return reassign

    def admitter(self, users: Served, stations: States) -> Callable[[], Any]:
        """Return what writes each user's station and SINR, within the limits."""
        arrays, count = (users.positions_m, stations, users.station), len(users.station)
        given = *arrays, *self.channel, users.sinr
        if count < 2 * USERS_PER_THREAD:
            steps = [bind(strongest.serve, 0, count, *given)]
        else:
            steps = [partial(self.threads.run, strongest.serve, count, *given)]
        if self.has_limits:
            limits = self.terms, self.people * self.demand_bit_s
            steps.append(bind(admit, *arrays, users.sinr, *self.channel, *limits))
        for fleet in self._own:
            of_fleet = self.radios[fleet], fleet, users, stations, self.terms, self.demand_bit_s
            steps.append(partial(own.admit_the_rest, *of_fleet))
        return steps[0] if len(steps) == 1 else lambda: [step() for step in steps]

    def valuer(
        self, users: Served, stations: States, loads: Floats, weights: Floats | None = None
    ) -> Callable[[], None]:
        """Return what then writes the rates, the loads, and each `served` and `objective`."""
        rates = (users.sinr, users.rate_bit_s) if self.has_sinr else (NO_SINR, NO_SINR)
        terms = self.terms, self.people, self.demand_bit_s
        share = bind(share_bands, users.station, *rates, stations, loads, *terms)
        objective, worths = self.objective, np.empty(len(users.station))
        add = bind(add_up, users.station, worths, stations, self.cost_per_w)

        def value() -> None:
            share()
            worth = objective.worth(users)
            if getattr(worth, "shape", None) != worths.shape:
                raise objective.misuse("worth", "should return an array of one number a user")
            worths[:] = worth if weights is None else worth * weights
            if not add():
                raise objective.misuse("worth", "gave a served user no finite number; correct it")

        return value

    def blank(self, users_m: Floats, server: Ints) -> Served:
        """Return the arrays that `admitter` and `valuer` fill."""
        return Served(users_m, server, np.zeros(len(server)), np.zeros(len(server)), self.people)

    def measured(
        self, users_m: Floats, stations: States, weights: Floats | None = None
    ) -> tuple[Served, States]:
        """Return how any users would be served by any stations, and a copy of those, filled in.

        `weights` multiply the users' worth. They play no part in who is served.
        """
        users_m, stations = np.asfortranarray(users_m, np.float64), copied(stations)
        users = self.blank(users_m, np.full(len(users_m), UNSERVED, np.int16))
        stations["served"] = stations["objective"] = 0
        if len(users_m) and len(stations):
            self.admitter(users, stations)()
            self.valuer(users, stations, np.empty(len(stations)), weights)()
        return users, stations

    def value(self, users_m: Floats, stations: States, weights: Floats | None = None) -> float:
        """Return the objective of any placement."""
        if self.counts_heads and weights is None:
            return float(np.count_nonzero(self.servers(users_m, stations) >= 0))
        return float(self.measured(users_m, stations, weights)[1]["objective"].sum())

    def links(self, users_m: Floats, stations: States) -> Floats:
        """Return each station's SNR at each user, were it alone: 0 where it could not serve.

        The shape is (stations, users). With a radio that has no SINR, only 0 or not is meaningful.
        """
        users_m = np.asfortranarray(users_m, np.float64)
        snr = np.empty((len(stations), len(users_m)))
        x_m, y_m = np.ascontiguousarray(users_m.T)
        link_sinrs(snr, x_m, y_m, stations, *self.channel, False)
        for number in np.flatnonzero(np.isin(stations["fleet"], self._own)) if self._own else ():
            fleet, one = int(stations["fleet"][number]), stations[number : number + 1]
            server = np.full(len(users_m), UNSERVED, np.int16)
            own.serve_the_rest(self.radios[fleet], fleet, users_m, one, server)
            sinr = own.sinr_from(self.radios[fleet], fleet, users_m, one) if self.has_sinr else 1
            snr[number] = (server >= 0) * sinr
        return snr

    def user_worth(self, users_m: Floats, fleet: int, stations: int) -> float:
        """Return the scale of the objective: what a user is worth at a typical load and signal."""
        if isinstance(self.objective, Coverage):
            return 1.0
        radio, users = self.radios[fleet], self.blank(users_m, np.zeros(len(users_m), np.int16))
        if self.has_sinr:
            each = min(len(users_m) / stations, self.terms["max_users"][fleet]) * self.people
            shared_bit_s = typical_throughput_bit_s(radio) / max(each, self.terms["beams"][fleet])
            users.rate_bit_s[:] = max(shared_bit_s, self.demand_bit_s)
            users.sinr[:] = typical_snr(radio)
        worth = np.abs(self.objective.worth(users))
        return float(worth[np.isfinite(worth)].sum() / len(users_m)) or 1.0

    def sinr(self, users_m: Floats, stations: States) -> Floats:
        """Return each user's SINR from its station, or else its best, as a ratio; 0 if absent."""
        return self.measured(users_m, stations)[0].sinr


def _shadowing_key(seed: int) -> int:
    return new_key(stream(seed, "shadowing"))
