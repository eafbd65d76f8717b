"""The drift mobility."""
