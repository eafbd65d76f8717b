"""Tracks and the best placement, as GeoJSON."""

from abm.results.probes import Probe


class GeoJsonProbe(Probe):
    pass
