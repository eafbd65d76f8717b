"""The cooperative learner."""
