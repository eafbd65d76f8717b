"""The browser app: Mesa's SolaraViz around a canvas of our own."""
