"""Whether, and when, a run settled."""

from abm.results.probes import Probe


class ConvergenceProbe(Probe):
    pass
