"""What Mesa's SolaraViz takes for its model."""

import threading

import mesa

from viz.tab import Tab


def new_player(tab: Tab) -> mesa.Model:
    """Return the model that SolaraViz drives: its step is a frame, and a new one is a reset."""
    stepping: threading.Thread | None = None
    stopped: threading.Thread | None = None

    class Player(mesa.Model):
        def __init__(self) -> None:
            nonlocal stopped
            super().__init__()
            # Mesa's play loop takes a last step after Reset has stopped it: not in the new run.
            stopped = None if stepping is threading.current_thread() else stepping
            tab.restart()

        def step(self) -> None:
            nonlocal stepping, stopped
            stepping = threading.current_thread()
            if stepping is stopped:
                stopped = None  # just that one: a quick Play keeps the same loop going
            else:
                self.running = tab.advance()

    return Player()
