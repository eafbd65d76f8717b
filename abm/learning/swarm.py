"""The swarm learner."""
