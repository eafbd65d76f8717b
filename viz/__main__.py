"""Watch a scenario run in the browser."""

import socket
from importlib.util import find_spec
from pathlib import Path
from typing import Final

from abm import cli
from viz import NEEDS_EXTRA

EXTRA: Final = ("solara", "solara_assets", "anywidget", "altair")
USUAL_PORT: Final = 8765


def main() -> None:
    parser = cli.Parser("python -m viz", __doc__)
    parser.add_policy_options()
    parser.add_argument(
        "--port", type=int, default=USUAL_PORT, help="default: %(default)s; 0 takes any free one"
    )
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    args = parser.parse_args()
    if not 0 <= args.port <= 65535:
        parser.error("--port should be from 0 to 65535")
    if not all(map(find_spec, EXTRA)):
        cli.fail(NEEDS_EXTRA, 2)

    with cli.one_line_errors(), _listen(args.port) as listener:
        from abm.loading import load
        from abm.world.account import say_what_was_read

        overrides = cli.prepare(args)
        scenario = load(args.scenario, overrides)
        say_what_was_read([scenario])

        from viz.server import serve

        name = Path(args.scenario).stem + (" (changed)" if overrides else "")
        serve(name, scenario, listener, open_browser=not args.no_browser)


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        reason = (error.strerror or "").partition(" (")[0].lower()
        cli.fail(f"port {port}: {reason}; give --port another one, or 0 for any free one", 2)


if __name__ == "__main__":
    main()
