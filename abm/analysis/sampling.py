"""The best placement on the sites, sampled during a run."""

from abm.results.probes import Probe


class OptimumProbe(Probe):
    pass
