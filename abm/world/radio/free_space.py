"""The free-space radio: a downward cone, with noise and interference from the other stations."""

import math
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from abm.kernels import Floats
from abm.scenario import Scenario
from abm.world.radio.budget import (
    MAX_DB,
    Budget,
    Decibels,
    Positive,
    SinrRadio,
    Watts,
    free_space_loss_db,
)
from abm.world.radio.channel import CONE, Law


class FreeSpace(SinrRadio, kind="free_space"):
    """Power received is P (c / 4π f d)² inside the cone (Friis), and nothing outside it."""

    class Settings(Budget):
        beam_deg: Annotated[float, Field(ge=0.01, lt=180)] = 60
        """The cone's full angle."""
        frequency_hz: Positive = 2.4e9
        power_w: Watts = 1
        """What each station transmits."""
        bandwidth_hz: Positive = 200e3
        noise_figure_db: Decibels = 0
        min_sinr_db: Decibels = 40
        """A user is served above this. Left out with `power_w`: at most the SNR on the rim."""
        interference: bool = True
        """Whether all stations share one band. If not, each has `bandwidth_hz` to itself."""

    @classmethod
    def complete(cls, scenario: Scenario) -> Scenario:
        """With neither power nor threshold given, serve the whole cone from any altitude."""
        given = scenario.radio
        if {"power_w", "min_sinr_db"} & given.model_fields_set:
            return scenario
        _, highest_m = scenario.stations.altitude_span_m
        rim_m = np.array(highest_m / math.cos(math.radians(given.beam_deg / 2)))
        rim_db = given.link_budget_db() - float(free_space_loss_db(rim_m, given.frequency_hz))
        least_db = max(-MAX_DB, float(math.floor(rim_db)))
        return scenario.changed("radio.min_sinr_db", min(given.min_sinr_db, least_db))

    def loss_db(self, ground_m: Floats) -> Floats:
        loss_db = free_space_loss_db(
            np.hypot(ground_m, self.altitude_m), self.settings.frequency_hz
        )
        return np.where(ground_m**2 <= self.altitude_m**2 * self._tan_squared, loss_db, np.inf)

    @property
    def _tan_squared(self) -> float:
        return math.tan(math.radians(self.settings.beam_deg / 2)) ** 2

    @cached_property
    def law(self) -> Law:
        at_1_m = self.snr(np.zeros(1)).item() * self.altitude_m**2
        rule = self.min_sinr, self.settings.interference
        return Law(CONE, *rule, tan_squared=self._tan_squared, snr_at_1_m=at_1_m)

    @cached_property
    def overlap(self) -> Literal["served", "unserved", "depends"]:  # type: ignore[override]
        """Two cones jam each other if even a user below one and on the rim of the other is lost."""
        lowest_m, highest_m = self.altitude_span_m
        below = self.law.snr_at_1_m / lowest_m**2
        rim = self.law.snr_at_1_m / highest_m**2 / (1 + self._tan_squared)
        if self.settings.interference and below / (1 + rim) <= self.min_sinr < rim:
            return "unserved"
        return super().overlap
