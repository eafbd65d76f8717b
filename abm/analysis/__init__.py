"""The optimum, convergence, statistics and measures of a run."""
