"""The settings of the area."""

from typing import Literal

from abm.scenario.fields import Settings, Size


class AreaSettings(Settings):
    shape: Literal["ellipse", "rectangle"] = "rectangle"
    size_m: Size
    """Full width and height."""
