"""Drift, a reference-point group mobility: each cluster travels, and its members walk in it."""

from typing import Annotated, Final

import numpy as np
from pydantic import Field

from abm.kernels import Floats, Ints, brief_kernel, kernel, new_key, points, random_share
from abm.scenario import Speed
from abm.world.land import Land
from abm.world.mobility.ashore import follow_ashore, walk_ashore
from abm.world.mobility.edge import BATCH, bounce, chord_s, fold, pop_bit
from abm.world.mobility.random_walk import RandomWalk, WalkSettings

# The columns of a cluster's row, and of a member's, whose position is from the cluster's centre.
# A member's place is that position in the area, or beyond it. It keeps within its own radius.
VX_M_S, VY_M_S, X_M, Y_M, RADIUS_M2, PLACE_X_M, PLACE_Y_M = range(7)
# After so many headings in one step a centre could be anywhere, and bounces for the rest of it.
MAX_HEADINGS: Final = 64


@kernel
def _to_edge_s(
    x: float, y: float, vx: float, vy: float, half_x: float, half_y: float, rounded: float
) -> float:
    """Return the time in which a point, given from the centre, reaches the edge."""
    if rounded:
        middle_s, half_s = chord_s(x, y, vx, vy, half_x, half_y)
        return middle_s + half_s
    return min((half_x - x * np.sign(vx)) / abs(vx), (half_y - y * np.sign(vy)) / abs(vy))


@brief_kernel
def _travel(
    clusters: Floats,
    time_s: float,
    speed_m_s: float,
    inner_share: float,
    key: int,
    draws: int,
    half_x_m: float,
    half_y_m: float,
    rounded: float,
) -> int:
    """Move each centre on, with a fresh heading at the edge. Return the draws made."""
    if not speed_m_s:
        return draws
    for i in range(len(clusters)):
        x, y = clusters[i, X_M] - half_x_m, clusters[i, Y_M] - half_y_m
        vx, vy, left_s = clusters[i, VX_M_S], clusters[i, VY_M_S], time_s
        u2, v2 = (x / half_x_m) ** 2, (y / half_y_m) ** 2
        share = np.sqrt(max(inner_share**2, u2 + rounded * v2, v2))  # more, if it began further out
        inner = share * half_x_m, share * half_y_m, rounded
        for _ in range(MAX_HEADINGS):
            leg_s = min(left_s, max(0.0, _to_edge_s(x, y, vx, vy, *inner)))
            x, y, left_s = x + vx * leg_s, y + vy * leg_s, left_s - leg_s
            if not left_s:
                break
            heading = 2 * np.pi * random_share(key, draws)
            vx, vy, draws = speed_m_s * np.cos(heading), speed_m_s * np.sin(heading), draws + 1
        else:
            x, y, vx, vy = bounce(x, y, vx, vy, left_s, *inner)
        clusters[i, X_M], clusters[i, Y_M] = x + half_x_m, y + half_y_m
        clusters[i, VX_M_S], clusters[i, VY_M_S] = vx, vy
    return draws


@kernel
def _walk_members(members: Floats, start: int, stop: int, time_s: float) -> None:
    """Walk each member about its cluster's centre, bouncing off the rim of its own disc."""
    x, y, radius_m2 = (
        members[start:stop, X_M],
        members[start:stop, Y_M],
        members[start:stop, RADIUS_M2],
    )
    vx, vy = members[start:stop, VX_M_S], members[start:stop, VY_M_S]
    for first in range(0, stop - start, BATCH):
        crossed = np.uint64(0)
        for bit in range(np.uint64(min(BATCH, stop - start - first))):
            i = np.uint64(first) + bit
            to_x, to_y = x[i] + vx[i] * time_s, y[i] + vy[i] * time_s
            out = to_x * to_x + to_y * to_y > radius_m2[i]
            x[i], y[i] = to_x, to_y
            crossed |= np.uint64(out) << bit
        while crossed:
            j, crossed = pop_bit(crossed, first)
            from_x, from_y = x[j] - vx[j] * time_s, y[j] - vy[j] * time_s
            radius_m = np.sqrt(radius_m2[j])
            x[j], y[j], vx[j], vy[j] = bounce(
                from_x, from_y, vx[j], vy[j], time_s, radius_m, radius_m, 1.0
            )


@kernel
def _follow_in_ellipse(
    users_m: Floats, members: Floats, start: int, stop: int, centre: Floats, a: float, b: float
) -> None:
    """Give each user the stride of its place: toward it, or mirrored while it is beyond the edge.

    No fixed image of the place would do, since a curved mirror shrinks lengths.
    """
    x, y = users_m[start:stop, 0], users_m[start:stop, 1]
    own_x, own_y = members[start:stop, X_M], members[start:stop, Y_M]
    was_x, was_y = members[start:stop, PLACE_X_M], members[start:stop, PLACE_Y_M]
    centre_x, centre_y, per_a, per_b = centre[X_M], centre[Y_M], 1 / a, 1 / b
    shares = np.empty(BATCH)  # of the way to the place; loops that write little are vectorised
    for first in range(0, stop - start, BATCH):
        beyond, count = np.uint64(0), np.uint64(min(BATCH, stop - start - first))
        for bit in range(count):
            i = np.uint64(first) + bit
            to_x, to_y = centre_x + own_x[i], centre_y + own_y[i]
            out = (to_x * per_a - 1) ** 2 + (to_y * per_b - 1) ** 2 > 1
            stride_m2 = (to_x - was_x[i]) ** 2 + (to_y - was_y[i]) ** 2
            away_m2 = (to_x - x[i]) ** 2 + (to_y - y[i]) ** 2
            shares[bit] = 0.0 if out else np.sqrt(stride_m2 / max(away_m2, stride_m2 + 1e-100))
            beyond |= np.uint64(out) << bit
        while beyond:
            j, beyond = pop_bit(beyond, first)
            dx, dy = centre_x + own_x[j] - was_x[j], centre_y + own_y[j] - was_y[j]
            u, v = was_x[j] * per_a - 1, was_y[j] * per_b - 1
            if u * u + v * v > 1:
                normal_x, normal_y = u * per_a, v * per_b
                push = 2 * (dx * normal_x + dy * normal_y) / (normal_x**2 + normal_y**2)
                dx, dy = dx - push * normal_x, dy - push * normal_y
            if not np.isnan(x[j]):
                from_x, from_y, _, _ = bounce(x[j] - a, y[j] - b, dx, dy, 1.0, a, b, 1.0)
                x[j], y[j] = from_x + a, from_y + b
        for at, was, own, middle in (x, was_x, own_x, centre_x), (y, was_y, own_y, centre_y):
            for bit in range(count):
                i = np.uint64(first) + bit
                was[i] = place = middle + own[i]
                at[i] += shares[bit] * (place - at[i])


@kernel
def _follow(
    start: int,
    stop: int,
    users_m: Floats,
    members: Floats,
    clusters: Floats,
    firsts: Ints,
    groups: Ints,
    time_s: float,
    half_x_m: float,
    half_y_m: float,
    rounded: float,
) -> None:
    """Walk each member within its disc, and move the user toward that place in the cluster.

    A place beyond the edge is mirrored into the area. `firsts` begins each run of one group.
    """
    per_x, per_y = 1 / half_x_m, 1 / half_y_m
    for run in range(len(groups)):
        a, b = max(start, firsts[run]), min(stop, firsts[run + 1])
        _walk_members(members, a, b, time_s)
        if rounded:
            _follow_in_ellipse(users_m, members, a, b, clusters[groups[run]], half_x_m, half_y_m)
            continue
        centre_u = clusters[groups[run], X_M] * per_x - 1
        centre_v = clusters[groups[run], Y_M] * per_y - 1
        own_x, own_y, x, y = members[a:b, X_M], members[a:b, Y_M], users_m[a:b, 0], users_m[a:b, 1]
        for i in range(b - a):
            x[i] += (1 + fold(centre_u + own_x[i] * per_x, 1.0)[0]) * half_x_m - x[i]
            y[i] += (1 + fold(centre_v + own_y[i] * per_y, 1.0)[0]) * half_y_m - y[i]


class Drift(RandomWalk, kind="drift"):
    """Each cluster travels straight, and turns at random near the edge. Its members walk.

    A member at r from the centre of a cluster of scatter σ stays within √(r² + 2σ²E) of it, with
    E a unit exponential draw. Those discs are the level sets of the normal density, so a walk
    that is uniform in each keeps the cluster normal, and σ as it was.
    """

    class Settings(WalkSettings):
        group_speed_m_s: Speed = 0.5
        """The speed of each cluster's centre."""
        inner_share: Annotated[float, Field(gt=0, le=1)] = 0.8
        """Centres turn at the edge of the area shrunk to this share of its width and height."""

    def setup(self) -> None:
        super().setup()
        self._members = points(np.zeros((self.count, 7)))
        self.velocity_m_s = self._members[:, :X_M]
        self._cluster_of = np.unique(self.groups, return_inverse=True)[1]
        firsts = np.flatnonzero(np.diff(self._cluster_of, prepend=-1, append=-1))
        self._runs = firsts, self._cluster_of[firsts[:-1]]
        self._heading_key, self._headings_drawn = new_key(self.rng), 0
        self._walk_all = self.threads.bound(_follow, self.count)

    def begin_episode(self, users_m: Floats) -> None:
        super().begin_episode(users_m)
        if land := self.area.land:  # no cluster spans the water
            islands = land.island_of(users_m)
            pairs = self.groups.astype(int) * (len(land.islands) + 1) + islands
            _, firsts, self._cluster_of = np.unique(pairs, return_index=True, return_inverse=True)
        cluster_of, present = self._cluster_of, ~np.isnan(users_m[:, 0])
        sizes = np.bincount(cluster_of, present).clip(1)
        sums_m = [np.bincount(cluster_of, np.nan_to_num(axis)) for axis in users_m.T]
        centres_m = np.column_stack(sums_m) / sizes[:, None]
        if land:
            wet = land.island_of(centres_m) != islands[firsts]
            centres_m[wet] = users_m[firsts[wet]]
        heading = self.rng.uniform(0, 2 * np.pi, (len(sizes), 1))
        velocity_m_s = self.settings.group_speed_m_s * np.hstack([np.cos(heading), np.sin(heading)])
        self._clusters = np.hstack([velocity_m_s, centres_m])

        own_m = self._members[:, X_M:RADIUS_M2] = np.nan_to_num(users_m - centres_m[cluster_of])
        self._members[:, PLACE_X_M:] = centres_m[cluster_of] + own_m
        out_m2 = (own_m**2).sum(axis=1)
        mean_m2 = np.bincount(cluster_of, out_m2) / sizes  # 2σ²
        self._members[:, RADIUS_M2] = out_m2 + self.rng.exponential(mean_m2[cluster_of])

    def _walk(self, users_m: Floats, time_s: float) -> None:
        given, outline = self.settings, self.area.outline
        self._until_turn_s -= time_s
        if self.area.land:
            return self._walk_ashore(users_m, time_s, self.area.land)
        self._headings_drawn = _travel(
            self._clusters,
            time_s,
            given.group_speed_m_s,
            given.inner_share,
            self._heading_key,
            self._headings_drawn,
            *outline,
        )
        state = users_m, self._members, self._clusters, *self._runs
        self._walk_all(*state, time_s, *outline)

    def _walk_ashore(self, users_m: Floats, time_s: float, land: Land) -> None:
        most_m = (self.settings.speed_m_s + self.settings.group_speed_m_s) * time_s
        velocity_m_s, centres_m = np.hsplit(self._clusters, 2)
        walk_ashore(0, len(centres_m), centres_m, velocity_m_s, time_s, land.shore)
        _walk_members(self._members, 0, self.count, time_s)
        state = users_m, self._members[:, X_M:RADIUS_M2], centres_m, self._cluster_of
        self.threads.run(follow_ashore, self.count, *state, most_m, land.shore)
