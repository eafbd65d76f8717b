"""What a changing crowd does to a run."""

from abm.results.probes import Probe


class MeasuresProbe(Probe):
    pass
