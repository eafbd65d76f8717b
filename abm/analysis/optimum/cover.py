"""Which sites reach which users, with the users whom the same sites reach merged into groups."""

from collections.abc import Callable
from typing import Final, NamedTuple, TypeAlias

import numpy as np

from abm.kernels import Bools, Floats, Ints, kernel

# Whether a lone station, at the (1, 2) position of the second argument, reaches each user.
Reaches: TypeAlias = Callable[[Floats, Floats], Bools]
CELLS_PER_BOX: Final = 8
MAX_CELLS_ACROSS: Final = 1_000


class Cover(NamedTuple):
    """A sparse matrix of sites by groups, stored both ways. Groups have `weights` users."""

    weights: Floats
    site_starts: Ints
    groups: Ints  # of site s: groups[site_starts[s] : site_starts[s + 1]]
    group_starts: Ints
    sites: Ints  # of group g, ascending: sites[group_starts[g] : group_starts[g + 1]]

    @property
    def site_count(self) -> int:
        return len(self.site_starts) - 1


@kernel
def _sort_by_cell(
    users_m: Floats, origin_m: Floats, cell_m: Floats, columns: int, rows: int
) -> tuple[Ints, Ints, Floats]:
    """Return each cell's first place in the order, the order, and the users' (2, n) positions."""
    cells, starts = np.full(len(users_m), -1, np.int32), np.zeros(columns * rows + 2, np.int64)
    for i in range(len(users_m)):
        column = (users_m[i, 0] - origin_m[0]) / cell_m[0]
        row = (users_m[i, 1] - origin_m[1]) / cell_m[1]
        if 0 <= column < columns and 0 <= row < rows:  # never an absent user
            cells[i] = int(column) * rows + int(row)
            starts[cells[i] + 2] += 1
    for cell in range(1, len(starts)):
        starts[cell] += starts[cell - 1]
    order, sorted_m = np.empty(starts[-1], np.int32), np.empty((2, starts[-1]))
    for i in range(len(users_m)):
        if cells[i] >= 0:
            place = starts[cells[i] + 1]
            starts[cells[i] + 1] += 1
            order[place], sorted_m[0, place], sorted_m[1, place] = i, users_m[i, 0], users_m[i, 1]
    return starts, order, sorted_m


@kernel
def _gather(starts: Ints, sorted_m: Floats, rows: int, box: Ints) -> tuple[Ints, Floats]:
    """Return the places and positions of the users in a box: two corner cells, and a count."""
    places, near_m, done = np.empty(box[4], np.int32), np.empty((2, box[4])), 0
    for column in range(box[0], box[2]):
        first, stop = starts[column * rows + box[1]], starts[column * rows + box[3]]
        for axis in range(2):
            source, target = sorted_m[axis, first:stop], near_m[axis, done:]
            for i in range(stop - first):
                target[i] = source[i]
        numbers = places[done:]
        for i in range(stop - first):
            numbers[i] = first + i
        done += stop - first
    return places, near_m.T


@kernel
def _merge(weights: Floats, starts: Ints, users: Ints) -> tuple[Floats, Ints, Ints, Ints, Ints]:
    """Split the users into those whom a site reaches and the rest, site after site."""
    label, labels = np.zeros(len(weights), np.int32), 1
    split = np.empty(len(users) + 1, np.int32)
    split[0] = 0
    for site in range(len(starts) - 1):
        first_new = labels
        for user in users[starts[site] : starts[site + 1]]:
            if split[label[user]] < first_new:
                split[label[user]], split[labels] = labels, 0
                labels += 1
            label[user] = split[label[user]]

    # The first user of each label stands for its group.
    group_of, merged, count = np.full(labels, -1, np.int32), np.zeros(len(weights)), 0
    stands_for = np.full(len(weights), -1, np.int32)
    for user in range(len(weights)):
        if label[user]:
            if group_of[label[user]] < 0:
                group_of[label[user]] = stands_for[user] = count
                count += 1
            merged[group_of[label[user]]] += weights[user]

    site_starts, group_starts = np.zeros(len(starts), np.int64), np.zeros(count + 2, np.int64)
    pairs = 0
    for site in range(len(starts) - 1):
        for user in users[starts[site] : starts[site + 1]]:
            if stands_for[user] >= 0:
                split[pairs] = stands_for[user]
                group_starts[stands_for[user] + 2] += 1
                pairs += 1
        site_starts[site + 1] = pairs
    for group in range(1, count + 2):
        group_starts[group] += group_starts[group - 1]
    groups, sites = np.empty(pairs, np.uint32), np.empty(pairs, np.uint32)
    for site in range(len(starts) - 1):
        for pair in range(site_starts[site], site_starts[site + 1]):
            groups[pair], sites[group_starts[split[pair] + 1]] = split[pair], site
            group_starts[split[pair] + 1] += 1
    return merged[:count], site_starts, groups, group_starts[:-1], sites


def survey(
    users_m: Floats,
    weights: Floats | None,
    sites_m: Floats,
    box_m: Floats,
    reaches: Reaches,
    spare: int,
) -> tuple[Cover, Ints]:
    """Ask `reaches` about the users within `box_m` of each site. Return the cover and its sites.

    Of the sites that reach nobody, only `spare` are kept.
    """
    origin_m = sites_m.min(axis=0) - box_m
    size_m = sites_m.max(axis=0) + box_m - origin_m
    cell_m = np.maximum(box_m / CELLS_PER_BOX, size_m / MAX_CELLS_ACROSS)
    low = np.floor((sites_m - box_m - origin_m) / cell_m).astype(np.int64).clip(0)
    high = np.floor((sites_m + box_m - origin_m) / cell_m).astype(np.int64) + 1
    columns, rows = high.max(axis=0).tolist()
    starts, order, sorted_m = _sort_by_cell(users_m, origin_m, cell_m, columns, rows)

    # A table of running sums gives the number of users in each site's box of cells.
    below = np.zeros((columns + 1, rows + 1), np.int64)
    below[1:, 1:] = np.diff(starts[:-1]).reshape(columns, rows).cumsum(axis=0).cumsum(axis=1)
    (x0, y0), (x1, y1) = low.T, high.T
    near = below[x1, y1] - below[x0, y1] - below[x1, y0] + below[x0, y0]
    boxes = np.ascontiguousarray(np.column_stack([low, high, near]))

    sizes, found = np.zeros(len(sites_m), np.int64), [np.empty(0, np.int32)]
    for site in np.flatnonzero(near).tolist():
        places, near_m = _gather(starts, sorted_m, rows, boxes[site])
        found.append(places.compress(reaches(near_m, sites_m[site : site + 1])))
        sizes[site] = len(found[-1])
    kept = np.flatnonzero((sizes > 0) | (np.cumsum(sizes == 0) <= spare))
    weights = np.ones(len(order)) if weights is None else weights[order]
    return Cover(*_merge(weights, np.append(0, sizes[kept].cumsum()), np.concatenate(found))), kept
