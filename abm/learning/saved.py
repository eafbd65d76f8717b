"""Reading the arrays of a saved policy, which kernels will index without checks."""

from typing import Final

import numpy as np

from abm.kernels import Floats
from abm.learning.base import Policy

LARGEST: Final = 1e30


def numbers(
    policy: Policy, name: str, shape: tuple[int, ...], least: float = 0, most: float = LARGEST
) -> Floats:
    """Return an array of this shape and range, or raise ValueError: the policy is damaged."""
    array = policy[name].astype(np.float64, casting="same_kind")
    if array.shape != shape or not ((least <= array) & (array <= most)).all():
        raise ValueError(f"{name} has the wrong shape or range")
    return array
