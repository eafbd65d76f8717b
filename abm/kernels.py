"""What every Numba kernel shares: compile options, threads and random numbers."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from typing import Any, Final, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Singles: TypeAlias = NDArray[np.float32]
Ints: TypeAlias = NDArray[np.integer[Any]]
Bools: TypeAlias = NDArray[np.bool_]
Function = TypeVar("Function", bound=Callable[..., Any])

# Below this share, waking a thread costs more than it saves.
USERS_PER_THREAD: Final = 50_000
_ARRAY_TYPES: Final[dict[tuple[Any, ...], Any]] = {}
NUMBERS: Final = {bool: numba.boolean, int: numba.int64, float: numba.float64}


def kernel(function: Function, nogil: bool = True) -> Function:
    """Compile on first use, and keep the result on disk."""
    options = {"nogil": nogil, "error_model": "numpy", "no_cfunc_wrapper": True}  # C calls none
    compile_ = partial(numba.njit, function, **options)
    try:
        return cast(Function, compile_(cache=True))
    except RuntimeError:  # neither the installation nor the home folder can be written
        return cast(Function, compile_())


def brief_kernel(function: Function) -> Function:
    """A kernel that is over so soon that releasing the GIL would be a fifth of its time."""
    return kernel(function, nogil=False)


def bind(
    function: Callable[..., Any], *fixed: Any, then: tuple[type, ...] = ()
) -> Callable[..., Any]:
    """Return a kernel with its first arguments fixed, which skips Numba's look-up of their types.

    `then` gives the types of the other arguments. They can only be numbers, which Numba checks as
    it converts them, so no call can hand over an array of the wrong type.
    """
    if compile_ := getattr(function, "compile", None):  # absent under NUMBA_DISABLE_JIT
        function = compile_((*map(_type_of, fixed), *(NUMBERS[each] for each in then)))
    return partial(function, *fixed)


def _type_of(value: Any) -> Any:
    """Numba takes 50 µs over an array of records, which an environment's reset would feel."""
    if not isinstance(value, np.ndarray):
        return numba.typeof(value)
    flags = value.flags
    key = value.dtype, value.ndim, flags.c_contiguous, flags.f_contiguous, flags.behaved
    if key not in _ARRAY_TYPES:
        _ARRAY_TYPES[key] = numba.typeof(value)
    return _ARRAY_TYPES[key]


def points(values: Any) -> Floats:
    """Return a copy of (n, 2) positions with each axis contiguous, as the kernels want them."""
    return np.array(values, dtype=np.float64, order="F")


class Threads:
    """Runs `function(start, stop, *args)` over ranges of users, on threads for a large crowd.

    Numba's own pool is not used: it aborts when two models, as in two browser tabs, share it.
    """

    def __init__(self) -> None:
        self.count: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
        self._pool = ThreadPoolExecutor(self.count)

    def bound(self, function: Callable[..., Any], users: int) -> Callable[..., Any]:
        """Return `run` for one function and crowd. For a small crowd, that is the bare function."""
        if users < 2 * USERS_PER_THREAD:
            return partial(function, 0, users)
        return partial(self.run, function, users)

    def run(self, function: Callable[..., Any], users: int, *args: Any) -> list[Any]:
        """Return what each range's call returned."""
        if users < 2 * USERS_PER_THREAD or self.count == 1:
            return [function(0, users, *args)]
        parts = min(self.count, users // USERS_PER_THREAD)
        first, *rest = pairwise(users * part // parts for part in range(parts + 1))
        waiting = [self._pool.submit(function, *span, *args) for span in rest]
        return [function(*first, *args), *(future.result() for future in waiting)]


def new_key(rng: np.random.Generator) -> int:
    """Return a key for `random_bits`."""
    return int(rng.integers(1 << 62))


@kernel
def random_bits(key: int, counter: int) -> np.uint64:
    """Return output number `counter` of the SplitMix64 stream `key` (Steele et al., 2014).

    It holds no state, so a user's draw is the same on whichever thread makes it.
    """
    z = np.uint64(key) + np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return z ^ (z >> np.uint64(31))


@kernel
def random_share(key: int, counter: int) -> float:
    """Return a uniform draw from [0, 1)."""
    return float(np.int64(random_bits(key, counter) >> np.uint64(11))) * 2.0**-53
