"""Population rasters. Each cell that holds people becomes a row, at its centre."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any, Final, TypeAlias

import numpy as np

from abm.readers.table import Table, arrays, check_limit, choose, count_words, expecting
from abm.scenario import InputError
from abm.scenario.places import FileOptions

Box: TypeAlias = tuple[float, float, float, float]  # west, south, east and north, in degrees
MAX_CELLS: Final = 5_000_000_000
MAX_WIDTH: Final = 4_000_000  # a window holds whole rows
# With more cells of people than this, squares of 2, 4, 8... cells a side are summed.
MAX_PLACES: Final = 2_000_000
WINDOW_CELLS: Final = 4_000_000
GRID_HEADER: Final = re.compile(rb"(?i)(ncols|nrows|[xy]ll\w+|cellsize|d[xy]|nodata\w*)\s+\S+")
# GDAL looks for no file beside the raster, since those may be of any format.
GDAL: Final = {"GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR", "AAIGRID_DATATYPE": "Float64"}


def read_raster(options: FileOptions, within: Box | None = None) -> Table:
    import rasterio.warp

    path, driver = options.path, "GTiff" if options.format == "tif" else "AAIGrid"
    with (
        expecting(f".{options.format} raster", path, rasterio.errors.RasterioError),
        rasterio.Env(**GDAL, GDAL_CACHEMAX=1 << 28),
        rasterio.open(path, driver=driver) as raster,
    ):
        band = int(choose(options, list(map(str, raster.indexes)), "bands"))
        grid, crs = raster.transform, options.epsg or (raster.crs and raster.crs.to_wkt())
        if grid.is_identity or not np.isfinite(grid).all():
            raise InputError("does not say where it lies; export it as a GeoTIFF", source=path)
        if not crs and abs(grid.a) < 1 and np.abs(raster.bounds).max() <= 360:
            crs = 4326  # no one counts people in cells of under a metre
        low, high = np.zeros(2, int), np.array([raster.width, raster.height])
        if within and crs:
            west, south, east, north = rasterio.warp.transform_bounds(4326, crs, *within)
            if west < east and not 180 < raster.bounds.right <= 361:  # not cut by a seam
                corners = np.array(~grid * np.array([[west, east] * 2, [south] * 2 + [north] * 2]))
                low, high = np.clip([corners.min(1) - 2, corners.max(1) + 3], 0, high).astype(int)
        check_limit(np.prod(high - low), MAX_CELLS, "cells", path)
        check_limit(high[0] - low[0], MAX_WIDTH, "cells in a row", path)
        if options.format == "asc":
            _check_values(path, raster.width, raster.height)
        said = path.name, raster.descriptions, raster.units, raster.tags(), raster.tags(band)
        side = 1
        while not (found := _sums(raster, band, low, high, side)):
            side *= 2
    across, down, people = map(np.concatenate, zip(*found, strict=True))
    if not len(people):
        raise InputError("has no people" + " in the area" * bool(within) + "; check it", "", path)
    cell = np.array([[grid.a, grid.b], [grid.d, grid.e]])
    x, y = cell @ [across + side / 2, down + side / 2] + [[grid.c], [grid.f]]
    people = people / side**2 if getattr(options, "density", False) else people
    table = Table(path, ["x", "y", "people"], arrays(x, y, people), down, "row {} of cells")
    return replace(table, crs=crs or None, cell=side * cell, about=str(said))


def _check_values(path: Path, columns: int, rows: int) -> None:
    """GDAL would shift the rows of an ASCII grid that has more or fewer values than it says."""
    with path.open("rb") as file:
        file.seek(max((each.end() for each in GRID_HEADER.finditer(file.read(1_000))), default=0))
        values = count_words(file)
    if values != columns * rows:
        problem = f"has {values:,} values, not the {columns:,} by {rows:,} that its header says"
        raise InputError(f"{problem}; correct ncols and nrows, or export it again", source=path)


def _sums(raster: Any, band: int, low: Any, high: Any, side: int) -> list[Any]:
    """Return the column, row and people of the squares in each window; none, if too many."""
    found, places = [(np.zeros(0, int),) * 3], 0
    height = side * max(1, WINDOW_CELLS // side // max(1, high[0] - low[0]))
    for top in range(low[1], high[1], height) if high[0] > low[0] else ():
        window = (top, min(top + height, high[1])), (low[0], high[0])
        cells = raster.read(band, window=window, masked=True)
        cells = (np.ma.masked_equal(cells, 65_535) if cells.dtype == "u2" else cells).astype(float)
        cells = (cells * raster.scales[band - 1] + raster.offsets[band - 1]).filled(0)
        cells[~((cells > 0) & (cells < 1e30))] = 0  # all are ways to write "no data"
        for axis in (0, 1) if side > 1 else ():
            cells = np.add.reduceat(cells, np.arange(0, cells.shape[axis], side), axis)
        down, across = np.nonzero(cells)
        if (places := places + len(down)) > MAX_PLACES:
            return []
        found.append((low[0] + side * across, top + side * down, cells[down, across]))
    return found
