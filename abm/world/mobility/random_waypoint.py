"""The random_waypoint mobility."""
