"""What the radios with an SINR share: the link budget, and who is served under it."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Annotated, ClassVar, Final, Literal

import numpy as np
from pydantic import Field

from abm.kernels import Floats, Ints
from abm.scenario import InputError, Settings, Size
from abm.world.radio.base import Radio
from abm.world.radio.channel import (
    FOOTPRINT,
    TABLE,
    TABLES_PER_OCTAVE,
    Law,
    table_distances_m,
    table_ends_m2,
)
from abm.world.radio.shadowing import Mixture

SPEED_OF_LIGHT_M_S: Final = 299_792_458.0
MAX_DB: Final = 300.0

Decibels = Annotated[float, Field(ge=-MAX_DB, le=MAX_DB)]
Positive = Annotated[float, Field(ge=1e-9, le=1e15)]
Watts = Annotated[float, Field(ge=1e-30, le=1e15)]


def free_space_loss_db(distance_m: Floats, frequency_hz: float) -> Floats:
    """Return the far-field loss between isotropic antennas: 20 log10(4π d f / c)."""
    return 20 * np.log10(4 * np.pi * distance_m * frequency_hz / SPEED_OF_LIGHT_M_S)


class Budget(Settings):
    frequency_hz: Positive = 2e9
    power_w: Watts = 40
    """What each station transmits."""
    gain_dbi: Decibels = 0
    """Both antennas' peak gains together, less any fixed losses."""
    bandwidth_hz: Positive = 10e6
    beams: Annotated[int, Field(ge=1, le=1_000_000)] = 1
    """How many times a station uses its band. One person gets one beam at most."""
    noise_dbm_hz: Decibels = -174
    noise_figure_db: Decibels = 9
    min_sinr_db: Decibels = 5
    """A user is served above this."""
    interference: bool = False
    """Whether all stations share one band. If not, each has `bandwidth_hz` to itself."""

    def noise_dbm(self) -> float:
        return self.noise_dbm_hz + 10 * math.log10(self.bandwidth_hz) + self.noise_figure_db

    def link_budget_db(self) -> float:
        """Return the loss at which the SNR is 0 dB."""
        return 10 * math.log10(self.power_w) + 30 + self.gain_dbi - self.noise_dbm()

    def leak_from(self, other: "Budget") -> float:
        """Return what turns the SNR of another fleet's station into its interference, over noise.

        It is the share of that station's band which lies in this one, times the ratio of noises.
        """
        if not (self.interference and other.interference):
            return 0.0
        apart_hz = abs(self.frequency_hz - other.frequency_hz)
        widths_hz = self.bandwidth_hz, other.bandwidth_hz
        shared_hz = max(0.0, min(*widths_hz, sum(widths_hz) / 2 - apart_hz))
        return shared_hz / other.bandwidth_hz * 10 ** ((other.noise_dbm() - self.noise_dbm()) / 10)


class ShadowedBudget(Budget):
    shadowing: bool = False
    """Whether each link's line of sight and shadowing are drawn, and not averaged."""
    decorrelation_m: Size = (37, 50)
    """Of drawn shadowing: in line of sight, and out of it."""


class SinrRadio(Radio):
    """Serves each user from its strongest station, where the SINR is above `min_sinr_db`.

    A kind gives `loss_db`, and its settings derive from `Budget`.
    """

    Settings = Budget
    # Whether the loss is that of free space plus a function of the elevation alone.
    by_elevation: ClassVar[bool] = False

    def loss_db(self, ground_m: Floats) -> Floats:
        """Return the loss to users at these distances from the point below a station."""
        raise NotImplementedError

    def snr(self, ground_m: Floats) -> Floats:
        """Return the SNR at these distances, as a ratio."""
        return self._snr_after(self.loss_db(ground_m))

    def _snr_after(self, loss_db: Floats) -> Floats:
        return 10 ** ((self.settings.link_budget_db() - loss_db) / 10)

    def _tabled_snr(self, ground_m: Floats) -> Floats:
        """Return the SNR before whatever is drawn."""
        return self.snr(ground_m)

    @property
    def min_sinr(self) -> float:
        return 10 ** (self.settings.min_sinr_db / 10)

    @cached_property
    def _profile(self) -> tuple[Floats, Floats, Ints]:
        """A table's distances, the SNR at each from `altitude_m`, and which of them are served."""
        ground_m = table_distances_m(self.altitude_m)
        snr = self.snr(ground_m)
        snr[-2:] = 0  # where the kernel looks up an absent user
        return ground_m, snr, np.flatnonzero(snr > self.min_sinr)

    @cached_property
    def _served_reach_m(self) -> tuple[float, float]:
        ground_m, _, served = self._profile
        reach_m = self._edge_m(*ground_m[served[-1] : served[-1] + 2]) if len(served) else 0.0
        return reach_m, reach_m

    @cached_property
    def reach_m(self) -> tuple[float, float]:  # type: ignore[override]
        """Refuse a budget that serves nobody, unless its threshold was asked for, as in a sweep."""
        if self._served_reach_m[0]:
            return self._served_reach_m
        if self.climbs and (best_m := self._reach_by_altitude_m[1].max().item()):
            return best_m, best_m
        given, spacing_m = self.settings, self.scenario.stations.sites.spacing_m
        if spacing_m and "min_sinr_db" in given.model_fields_set:
            return (min(spacing_m) / 2,) * 2
        best_db = given.link_budget_db() - self.loss_db(self._profile[0]).min()
        lacks_db = given.min_sinr_db - best_db
        problem = f"is {lacks_db:.1f} dB above the best SNR that any user can have"
        cure = f"lower it, or raise radio.power_w from {given.power_w:.3g}"
        raise InputError(f"{problem}; {cure}", "radio.min_sinr_db")

    @cached_property
    def overlap(self) -> Literal["served", "unserved", "depends"]:  # type: ignore[override]
        serves = self.climbs or self._served_reach_m[0]
        return "depends" if self.settings.interference and serves else "served"

    @cached_property
    def law(self) -> Law:
        ground_m = self._profile[0]
        lowest = highest = 0
        if self.climbs and not self.by_elevation:
            levels = TABLES_PER_OCTAVE * np.log2(np.divide(self.altitude_span_m, self.altitude_m))
            lowest, highest = math.floor(levels[0]), math.ceil(levels[1])
        scales = 2 ** (np.arange(lowest, highest + 1) / TABLES_PER_OCTAVE)
        tables = np.array(
            [
                each**2 * self.at(each * self.altitude_m)._tabled_snr(each * ground_m)
                for each in scales.tolist()
            ]
        )
        tables[:, -2:] = 0
        nearest_m2, furthest_m2 = table_ends_m2(self.altitude_m)
        return Law(
            TABLE,
            self.min_sinr,
            self.settings.interference,
            altitude_m=self.altitude_m,
            lowest=lowest,
            nearest_m2=nearest_m2,
            furthest_m2=furthest_m2,
            tables=tables,
        )

    @cached_property
    def disc(self) -> Law | None:
        _, snr, served = self._profile
        if self.climbs or self.settings.interference or self.law.fades or not len(served):
            return None
        falls = (np.diff(snr[: served[-1] + 1]) <= 1e-12 * snr[0]).all()
        return Law(FOOTPRINT, a_m=self.reach_m[0], b_m=self.reach_m[1]) if falls else None

    def _edge_m(self, served_m: float, unserved_m: float) -> float:
        """Narrow down where a lone station's service ends."""
        for _ in range(8):
            between_m = np.linspace(served_m, unserved_m, 65)
            last = np.count_nonzero(self.snr(between_m[1:-1]) > self.min_sinr)
            served_m, unserved_m = between_m[last : last + 2].tolist()
        return served_m


class ShadowedRadio(SinrRadio):
    """One whose loss beyond the clear sky's is a `Mixture`, which `shadowing` draws."""

    Settings = ShadowedBudget

    def mixture(self, ground_m: Floats, altitude_m: float) -> Mixture:
        raise NotImplementedError

    def clear_loss_db(self, ground_m: Floats) -> Floats:
        """Return the loss under a clear sky, with no clutter or shadowing."""
        raise NotImplementedError

    def excess_db(self, ground_m: Floats) -> Floats:
        """Return the one loss that stands for the mixture: with shadowing, its median."""
        raise NotImplementedError

    def loss_db(self, ground_m: Floats) -> Floats:
        return self.clear_loss_db(ground_m) + self.excess_db(ground_m)

    def fading(self) -> tuple[int, Floats]:
        """Return the law's `fades` and `fading`."""
        raise NotImplementedError

    @property
    def site_spacing_m(self) -> tuple[float, float]:
        """The mean loss's reach, so that runs with and without draws have the same sites."""
        if not self.settings.shadowing:
            return self.reach_m
        averaged = type(self)(self.scenario.changed("radio.shadowing", False))
        return averaged.reach_m if averaged._served_reach_m[0] else self.reach_m

    def _tabled_snr(self, ground_m: Floats) -> Floats:
        if self.settings.shadowing:
            return self._snr_after(self.clear_loss_db(ground_m))
        return self.snr(ground_m)

    @cached_property
    def law(self) -> Law:
        if not self.settings.shadowing:
            return super().law
        (fades, fading), (los_m, nlos_m) = self.fading(), self.settings.decorrelation_m
        distances_m = {"los_decorrelation_m": los_m, "nlos_decorrelation_m": nlos_m}
        return replace(super().law, fades=fades, fading=fading, **distances_m)
