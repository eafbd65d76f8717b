"""The few points of the plane among which some best placement of equal discs lies.

Draw a unit circle about each user. A station in a face of that arrangement reaches the users whose
circles hold the face (Church, 1984). Only a face that lies inside every circle on its border is
worth having: any other has a neighbour that reaches one more user.
"""

from typing import Final

import numpy as np

from abm.kernels import Floats, Ints

# Circles are drawn a little wide, by an odd amount. So a user on the rim is inside, and no three
# circles meet in a point, even where the users stand on a grid.
RADIUS: Final = 1 + 1.2345e-9
SAME_PLACE: Final = 2.0**-36
USERS_PER_BLOCK: Final = 64


def distinct(places: Floats) -> Floats:
    """Return the places from west to east, each once."""
    x, y = (np.rint(places / SAME_PLACE) * SAME_PLACE).T
    once = np.unique(x + 1j * y)
    return np.column_stack([once.real, once.imag])


def candidates(places: Floats) -> Floats:
    """Return a point of each such face, from west to east. `places` are `distinct`, in radii."""
    blocks = [_arcs(places, first) for first in range(0, len(places), USERS_PER_BLOCK)]
    circle, entered, left, angle = (np.concatenate(each) for each in zip(*blocks, strict=True))

    # Going anticlockwise round a face, the arc that ends by leaving a circle goes on along that.
    keys = circle * len(places) + entered
    order, wanted = keys.argsort(), left * len(places) + circle
    after = order[np.searchsorted(keys, wanted, sorter=order).clip(max=len(keys) - 1)]
    after = np.append(np.where(keys[after] == wanted, after, -1), -1)
    # Pointer jumping gives each arc the lowest number on its border: -1 if that does not close.
    face = np.append(np.arange(len(keys)), -1)
    for _ in range(len(places).bit_length()):
        face, after = np.minimum(face, face[after]), after[after]
    closed = face[:-1] >= 0
    _, face = np.unique(face[:-1][closed], return_inverse=True)

    rims = places[circle[closed]] + RADIUS * np.column_stack(
        [np.cos(angle[closed]), np.sin(angle[closed])]
    )
    inner = np.column_stack([np.bincount(face, axis) / np.bincount(face) for axis in rims.T])
    points = np.vstack([inner, np.delete(places, circle, axis=0)])
    return points[np.lexsort(points.T[::-1])]


def _arcs(places: Floats, first: int) -> tuple[Ints, Ints, Ints, Floats]:
    """Sweep round some circles, for the arcs from entering one circle to leaving one.

    Return each arc's own circle, those two, and the angle of its middle.
    """
    x, y = places.T
    own = slice(first, first + USERS_PER_BLOCK)
    low, high = np.searchsorted(x, [x[first] - 2 * RADIUS, x[own][-1] + 2 * RADIUS])
    dx, dy = x[low:high] - x[own, None], y[low:high] - y[own, None]
    squared = dx * dx + dy * dy
    meets = (squared < 4 * RADIUS**2) & (squared > 0)
    circle, other = np.nonzero(meets)
    toward = np.arctan2(dy[meets], dx[meets])
    half = np.arccos(np.sqrt(squared[meets]) / (2 * RADIUS))
    angles = np.concatenate([toward - half, toward + half])
    angles += 2 * np.pi * (angles < 0)
    circles, pairs = np.tile(circle, 2), len(circle)
    order = (angles + 8 * circles).argsort()

    counts = 2 * np.bincount(circle)
    stops, following = counts.cumsum()[counts > 0], np.roll(order, -1)
    following[stops - 1] = order[stops - counts[counts > 0]]
    is_arc = (order < pairs) & (following >= pairs)
    begins, ends = order[is_arc], following[is_arc]
    middle = angles[begins] + (angles[ends] - angles[begins]) % (2 * np.pi) / 2
    return circle[begins] + first, other[begins] + low, other[ends - pairs] + low, middle


def centre(places: Floats) -> Floats:
    """Return the centre of the least circle around some places (Elzinga and Hearn, 1972)."""
    z = (places - places[0]) @ [1, 1j]
    support, middle, radius = [0j], 0j, 0.0
    for _ in z:
        far = complex(z[np.abs(z - middle).argmax()])
        if abs(far - middle) <= radius + 1e-14:
            break
        # The new circle passes through the furthest place, and one or two of the old support.
        trials = [((a + far) / 2, [a, far]) for a in support]
        for i, a in enumerate(support):
            for b in support[:i]:
                u, v = a - far, b - far
                if cross := (u.conjugate() * v).imag:
                    offset = (abs(u) ** 2 * v - abs(v) ** 2 * u) / (2j * cross)
                    trials.append((far + offset, [a, b, far]))
        radii = [max(abs(each - at) for each in (*support, far)) for at, _ in trials]
        (middle, support), radius = trials[int(np.argmin(radii))], min(radii)
    return places[0] + (middle.real, middle.imag)
