"""Matplotlib figures and the HTML pages."""
