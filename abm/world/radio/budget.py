"""What the radios with an SINR share: the link budget, and who is served under it."""

import math
from typing import Annotated, Final

import numpy as np
from pydantic import Field

from abm.kernels import Floats, Ints, points
from abm.scenario import InputError, Settings
from abm.world.radio import strongest
from abm.world.radio.base import Radio
from abm.world.radio.footprint import Footprint

SPEED_OF_LIGHT_M_S: Final = 299_792_458.0
NO_SINR: Final = np.empty(0)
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
    noise_dbm_hz: Decibels = -174
    noise_figure_db: Decibels = 9
    min_sinr_db: Decibels = 5
    """A user is served above this."""
    interference: bool = False
    """Whether all stations share one band. If not, each has `bandwidth_hz` to itself."""

    def spare_db(self) -> float:
        """Return the loss at which the SNR is 0 dB."""
        noise_dbm = self.noise_dbm_hz + 10 * math.log10(self.bandwidth_hz) + self.noise_figure_db
        return 10 * math.log10(self.power_w) + 30 + self.gain_dbi - noise_dbm


class SinrRadio(Radio):
    """Serves each user from its strongest station, where the SINR is above `min_sinr_db`.

    A kind gives `loss_db`, and its settings derive from `Budget`.
    """

    Settings = Budget

    def loss_db(self, ground_m: Floats) -> Floats:
        """Return the loss to users at these distances from the point below a station."""
        raise NotImplementedError

    def snr(self, ground_m: Floats) -> Floats:
        """Return the SNR at these distances, as a ratio."""
        return 10 ** ((self.settings.spare_db() - self.loss_db(ground_m)) / 10)

    def setup(self) -> None:
        given = self.settings
        self.min_sinr = 10 ** (given.min_sinr_db / 10)
        ground_m = strongest.table_distances_m(self.altitude_m)
        snr = self.snr(ground_m)
        snr[-2:] = 0  # where the kernel looks up an absent user
        self.law = snr, ground_m[0] ** 2, 0.0, 0.0  # the last arguments of `strongest.serve`
        served = np.flatnonzero(snr > self.min_sinr)
        self._nearest: Footprint | None = None
        if not (given.interference and len(served)):
            self.overlap = "served"
        if not len(served):
            self.reach_m = self._nominal_reach_m(ground_m)
            return
        self.reach_m = (self._edge_m(*ground_m[served[-1] : served[-1] + 2]),) * 2
        if not given.interference and (np.diff(snr[: served[-1] + 1]) <= 1e-12 * snr[0]).all():
            disc = Footprint.Settings.model_construct(semi_axes_m=self.reach_m)
            self._nearest = Footprint(self.scenario.changed("radio", disc))

    def _nominal_reach_m(self, ground_m: Floats) -> tuple[float, float]:
        """Refuse a budget that serves nobody, unless its threshold was asked for, as in a sweep."""
        given, spacing_m = self.settings, self.scenario.stations.sites.spacing_m
        if spacing_m and "min_sinr_db" in given.model_fields_set:
            return (min(spacing_m) / 2,) * 2
        lacks_db = given.min_sinr_db - given.spare_db() + self.loss_db(ground_m).min()
        problem = f"is {lacks_db:.1f} dB above the best SNR that any user can have"
        cure = f"lower it, or raise radio.power_w from {given.power_w:.3g}"
        raise InputError(f"{problem}; {cure}", "radio.min_sinr_db")

    def _edge_m(self, served_m: float, unserved_m: float) -> float:
        """Narrow down where a lone station's service ends."""
        for _ in range(8):
            between_m = np.linspace(served_m, unserved_m, 65)
            last = np.count_nonzero(self.snr(between_m[1:-1]) > self.min_sinr)
            served_m, unserved_m = between_m[last : last + 2].tolist()
        return served_m

    def serve(self, users_m: Floats, stations_m: Floats, server: Ints) -> None:
        if self._nearest:
            self._nearest.serve(users_m, stations_m, server)
        else:
            self._compare(users_m, stations_m, server, NO_SINR)

    def sinr(self, users_m: Floats, stations_m: Floats) -> Floats:
        """Return each user's SINR from its strongest station, as a ratio; 0 for an absent user."""
        server, sinr = np.empty(len(users_m), np.int16), np.empty(len(users_m))
        self._compare(np.asfortranarray(users_m, np.float64), points(stations_m), server, sinr)
        return sinr

    def _compare(self, users_m: Floats, stations_m: Floats, server: Ints, sinr: Floats) -> None:
        rule = self.min_sinr, float(self.settings.interference)
        arrays = users_m, stations_m, server, sinr
        self.threads.run(strongest.serve, len(server), *arrays, *rule, *self.law)
