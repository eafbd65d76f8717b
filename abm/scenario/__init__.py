"""TOML to validated, frozen settings, and the registry of kinds."""

from abm.scenario.errors import InputError
from abm.scenario.fields import InputFile, Length, Point, Seconds, Settings, Share, Size, Speed
from abm.scenario.kinds import KINDS, Kind
from abm.scenario.schema import Scenario

__all__ = [
    "KINDS",
    "InputError",
    "InputFile",
    "Kind",
    "Length",
    "Point",
    "Scenario",
    "Seconds",
    "Settings",
    "Share",
    "Size",
    "Speed",
]
