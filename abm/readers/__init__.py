"""Files of places, fixes and regions. Each format becomes a `Table`; the rest is common to all.

The modules are imported when a file needs them, so a scenario with no file pays for none.
"""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, lru_cache, partial
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Final, NamedTuple

from abm.scenario import InputError
from abm.scenario.places import FileOptions, RegionOptions, sidecars

MAX_BYTES: Final = 10_000_000_000
MAX_TEXT_BYTES: Final = 1_000_000_000
MAX_JSON_BYTES: Final = 300_000_000  # it is parsed whole, into about ten times its size


class Format(NamedTuple):
    reader: str  # as module:function
    extensions: str
    max_bytes: int = MAX_BYTES


# Any other extension is a text table's.
FORMATS: Final = {
    "csv": Format("delimited:read_delimited", "csv", MAX_TEXT_BYTES),
    "plt": Format("delimited:read_plt", "plt", MAX_TEXT_BYTES),
    "excel": Format("workbook:read_workbook", "xlsx xlsm xlsb xls ods"),
    "parquet": Format("binary:read_parquet", "parquet pq geoparquet"),
    "npy": Format("binary:read_array", "npy"),
    "geojson": Format("features:read_geojson", "geojson json", MAX_JSON_BYTES),
    **{name: Format("features:read_layer", name) for name in ("gpkg", "shp", "kml")},
    "tif": Format("raster:read_raster", "tif tiff"),
    "asc": Format("raster:read_raster", "asc"),
    "sumo": Format("markup:read_markup", "xml fcd"),
    "gpx": Format("markup:read_markup", "gpx"),
    "ns2": Format("waypoints:read_ns2", "ns_movements ns2 ns tcl", MAX_TEXT_BYTES),
    "bonnmotion": Format("waypoints:read_bonnmotion", "movements", MAX_TEXT_BYTES),
}
OF_POLYGONS: Final = ("geojson", "gpkg", "parquet", "kml", "shp")
REFUSED: Final = ("zip", "kmz", "npz", "7z", "numbers", "vrt", "nc")


def read(interpreter: str, options: FileOptions, *within: Any) -> Any:
    """Return what a file says. Of a raster, only the part about the box `within` is read.

    `interpreter`, as module:function, makes places, fixes or shapes of the file's `Table`.
    """
    options = options.or_else(format=_format_of(options))
    paths = [value for _, value in options if isinstance(value, Path)] + sidecars(options.path)
    max_bytes, checksum = FORMATS[str(options.format)].max_bytes, _version.get()
    return _read(interpreter, options, tuple(checksum(each, max_bytes) for each in paths), *within)


def _format_of(options: FileOptions) -> str:
    extension = options.path.name.lower().removesuffix(".gz").rpartition(".")[2]
    if extension in REFUSED and not options.format:
        problem = "is no format that is read; unpack it, or export it as CSV"
        raise InputError(problem, source=options.path)
    return next(
        (name for name, own in FORMATS.items() if extension in own.extensions.split()), "csv"
    )


read_places, read_fixes = partial(read, "places:places_in"), partial(read, "fixes:fixes_in")
read_region, read_backdrop = partial(read, "places:region_in"), partial(read, "places:backdrop_in")


def _checksum(path: Path, max_bytes: int) -> int:
    """A file's size and dates can survive an edit, so they would not tell its version."""
    from abm.readers.table import check_limit

    checksum = 0
    try:
        check_limit(path.stat().st_size, max_bytes, "bytes", path)
        with path.open("rb") as file:
            while chunk := file.read(1 << 16):
                checksum = zlib.crc32(chunk, checksum)
    except OSError as error:
        raise InputError(f"cannot be read: {error.strerror}", source=path) from None
    return checksum


_version = ContextVar("version", default=_checksum)


@contextmanager
def checking_once() -> Iterator[None]:
    """Within this, each file is checked for an edit only the first time that it is asked for."""
    token = _version.set(cache(_checksum))
    try:
        yield
    finally:
        _version.reset(token)


@lru_cache(maxsize=8)
def _read(interpreter: str, options: Any, version: object, *within: Any) -> Any:
    """Parse a file once, though loading a scenario and building its world both ask for it."""
    path = options.path
    if not path.stat().st_size:
        raise InputError("is empty; export it again", source=path)
    if isinstance(options, RegionOptions) and options.format not in OF_POLYGONS:
        cure = "give the area's outline as GeoJSON, GeoPackage, GeoParquet, KML or a shapefile"
        raise InputError(f"has no polygons; {cure}", source=path)
    reader = resolve_name(f"{__name__}.{FORMATS[options.format].reader}")
    try:
        table = reader(options, *within) if options.format in ("tif", "asc") else reader(options)
        return resolve_name(f"{__name__}.{interpreter}")(table, options)
    except ModuleNotFoundError as error:
        problem = f'needs {error.name}, of the extra geo; run: pip install "skycover[geo]"'
        raise InputError(problem, source=path) from None
