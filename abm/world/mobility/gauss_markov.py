"""The gauss_markov mobility."""
