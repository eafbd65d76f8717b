"""The settings of the area."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from abm.scenario.errors import InputError
from abm.scenario.fields import Point, Settings, Size


class AreaSettings(Settings):
    shape: Literal["ellipse", "rectangle"] = "rectangle"
    size_m: Size
    """Full width and height."""
    latitude_deg: Annotated[float, Field(ge=-90, le=90)] | None = None
    """Of the centre. Left out: the middle of a file's degrees, or else nowhere on the Earth."""
    longitude_deg: Annotated[float, Field(ge=-180, le=180)] | None = None
    origin_m: Point | None = None
    """The x and y that a file in metres gives to the south-west corner. Left out: 0 and 0."""

    @model_validator(mode="after")
    def _check_centre(self) -> Self:
        if (self.latitude_deg is None) != (self.longitude_deg is None):
            key = "latitude_deg" if self.latitude_deg is None else "longitude_deg"
            raise InputError("is missing; give the centre's latitude and longitude both", key)
        if self.centre_deg and max(self.size_m) > 12e6:
            raise InputError("is too large for a map of the Earth; use at most 12e6", "size_m")
        return self

    @property
    def centre_deg(self) -> tuple[float, float] | None:
        """Latitude and longitude, where the area is on the Earth."""
        if self.latitude_deg is None or self.longitude_deg is None:
            return None
        return self.latitude_deg, self.longitude_deg
