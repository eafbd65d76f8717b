"""The browser: a page of our own, and in `components` its map and curves for Mesa and Jupyter."""

NEEDS_EXTRA = 'the browser needs the extra "view"; pip install "skycover[view]"'
