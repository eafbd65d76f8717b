"""The commute mobility."""
