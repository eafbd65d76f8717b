"""The log_linear learner."""
