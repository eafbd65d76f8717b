"""The non-terrestrial channel of 3GPP TR 38.811, for a platform below the ionosphere."""

from functools import lru_cache
from typing import Annotated, Final, Literal

import numpy as np
from pydantic import Field

from abm.kernels import Floats, Ints
from abm.scenario import InputError, Length, Scenario
from abm.world.radio.budget import (
    SPEED_OF_LIGHT_M_S,
    ShadowedBudget,
    ShadowedRadio,
    free_space_loss_db,
)
from abm.world.radio.shadowing import EARTH_RADIUS_M, STEPPED, Mixture
from abm.world.radio.tr38811 import FADING, LOS_PROBABILITY

# The standard has tables for two bands. This is where ns-3 changes from one to the other.
KA_BAND_FROM_HZ: Final = 13e9


def elevation_rad(ground_m: Floats, altitude_m: float) -> Floats:
    """Return the station's elevation, from a distance along a round Earth's surface."""
    angle = np.minimum(ground_m / EARTH_RADIUS_M, np.pi)
    radius_m = EARTH_RADIUS_M + altitude_m
    return np.arctan2(radius_m * np.cos(angle) - EARTH_RADIUS_M, radius_m * np.sin(angle))


def slant_range_m(elevation: Floats, altitude_m: float) -> Floats:
    """Return √(R² sin²θ + h² + 2hR) − R sin θ, for θ in radians (equation 6.6-3)."""
    rise_m = EARTH_RADIUS_M * np.sin(elevation)
    return np.sqrt(rise_m**2 + altitude_m**2 + 2 * altitude_m * EARTH_RADIUS_M) - rise_m


def aperture_gain(off_axis: Floats, radius_m: float, frequency_hz: float) -> Floats:
    """Return a circular aperture's relative gain: 4 (J₁(u) / u)², with u = ka sin φ."""
    from scipy.special import j1

    ka = 2 * np.pi * frequency_hz / SPEED_OF_LIGHT_M_S * radius_m
    u = np.maximum(ka * np.sin(off_axis), 1e-9)
    return 4 * (j1(u) / u) ** 2


def by_row(environment: str, band: str) -> Mixture:
    """Return N(0, σ_LoS²) in line of sight, and else N(clutter, σ_NLoS²), for each 10° row."""
    los = np.array(LOS_PROBABILITY[environment])
    sigma_los_db, sigma_nlos_db, clutter_db = np.array(FADING[environment, band])
    return Mixture(los, 0 * los, sigma_los_db, clutter_db, sigma_nlos_db)


@lru_cache
def excess_loss_db(environment: str, band: str, reliability: float | None) -> Floats:
    """Return clutter plus shadowing for each 10° row: its mean, or its `reliability` quantile."""
    rows = by_row(environment, band)
    if reliability is None:
        return (1 - rows.los_chance) * rows.nlos_db
    loss_db = np.linspace(-100, 200, 3_001)
    below = rows.chance_below(loss_db[:, None])
    return np.array([np.interp(reliability, row, loss_db) for row in below.T])


def _row(ground_m: Floats, altitude_m: float) -> Ints:
    return np.rint(np.degrees(elevation_rad(ground_m, altitude_m)) / 10).clip(1, 9).astype(int) - 1


class Ntn(ShadowedRadio, kind="ntn"):
    """Free-space loss over a round Earth, with the standard's clutter and shadowing."""

    class Settings(ShadowedBudget):
        shadowing: bool | None = None  # type: ignore[assignment]
        """Whether each link's loss is drawn, not averaged. Left out: unless reliability is set."""
        band: Literal["S", "Ka"] | None = None
        """Whose tables apply. Left out: Ka from 13 GHz on."""
        environment: Literal["suburban_rural", "urban", "dense_urban"] = "suburban_rural"
        reliability: Annotated[float, Field(ge=0.001, le=0.999)] | None = None
        """The share of places whose shadowing the budget must overcome, in place of draws."""
        aperture_radius_m: Length | None = None
        """Of a circular antenna that points straight down. Left out: the same gain all round."""
        zenith_loss_db: Annotated[float, Field(ge=0, le=300)] = 0
        """Absorption by gases straight up. A slant path has this over the sine of its elevation."""

    @classmethod
    def complete(cls, scenario: Scenario) -> Scenario:
        given = scenario.radio
        if given.shadowing and given.reliability:
            problem = "is a margin in place of draws; leave it out, or set radio.shadowing = false"
            raise InputError(problem, "radio.reliability")
        return scenario.changed("radio", given.or_else(shadowing=not given.reliability))

    def setup(self) -> None:
        given = self.settings
        band = given.band or ("Ka" if given.frequency_hz >= KA_BAND_FROM_HZ else "S")
        self._rows = by_row(given.environment, band)
        reliability = 0.5 if given.shadowing else given.reliability
        self._excess_db = excess_loss_db(given.environment, band, reliability)

    def mixture(self, ground_m: Floats, altitude_m: float) -> Mixture:
        return Mixture(*np.array(self._rows)[:, _row(ground_m, altitude_m)])

    def excess_db(self, ground_m: Floats) -> Floats:
        return self._excess_db[_row(ground_m, self.altitude_m)]

    def fading(self) -> tuple[int, Floats]:
        from scipy.special import ndtri

        return STEPPED, np.column_stack([ndtri(self._rows.los_chance), *self._rows[1:]]).ravel()

    def clear_loss_db(self, ground_m: Floats) -> Floats:
        given, seen = self.settings, elevation_rad(ground_m, self.altitude_m)
        elevation = np.maximum(seen, 1e-9)
        loss_db = free_space_loss_db(slant_range_m(elevation, self.altitude_m), given.frequency_hz)
        loss_db += given.zenith_loss_db / np.sin(elevation)
        if given.aperture_radius_m:
            off_axis = np.pi / 2 - elevation - ground_m / EARTH_RADIUS_M
            gain = aperture_gain(off_axis, given.aperture_radius_m, given.frequency_hz)
            loss_db -= 10 * np.log10(np.maximum(gain, 1e-30))
        return np.where(seen > 0, loss_db, np.inf)
