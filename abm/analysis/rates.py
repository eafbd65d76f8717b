"""Each user's Shannon rate."""

from abm.results.probes import Probe


class RatesProbe(Probe):
    pass
