"""Points and polygons from GIS files, with their properties as columns."""

import json
import re
from dataclasses import replace
from types import NoneType
from typing import Any, Final

import numpy as np
import pyarrow as pa

from abm.readers import MAX_JSON_BYTES
from abm.readers.table import MAX_ROWS, Table, arrays, check_limit, choose, expecting, read_utf8
from abm.scenario import InputError
from abm.scenario.places import BackdropOptions, FileOptions, sidecars

# GDAL goes by a file's contents, and some of its other formats point at files or addresses.
BEGINNINGS: Final = {"gpkg": b"SQLite format 3\0", "shp": b"\0\0'\n", "kml": b"(?!.*<OGR).*<kml"}
KML_STYLES: Final = ("tessellate", "extrude", "visibility", "drawOrder")


def read_geojson(options: FileOptions) -> Table:
    """Points need no extra, so GDAL is not used."""
    path = options.path
    with expecting("GeoJSON file", path, RecursionError, LookupError, TypeError, AttributeError):
        try:
            document = json.loads(read_utf8(path, options.encoding, MAX_JSON_BYTES), strict=False)
        except json.JSONDecodeError as error:
            problem = f"is not valid JSON ({error.msg.lower()}); correct it"
            raise InputError(problem, f"line {error.lineno}", path) from None
        document = {"features": document} if isinstance(document, list) else document
        features = document.get("features", [document])
        properties = [each.get("properties") or {} for each in features]
        names = list({name: None for each in properties for name in each})
        cells = [_cells([each.get(name) for each in properties]) for name in names]
        if len(set(ids := [str(each["id"]) for each in features if "id" in each])) < len(ids):
            names, cells = [*names, "feature_id"], [*cells, _cells([f.get("id") for f in features])]
        crs = json.dumps(document.get("crs") or "CRS84")
        code = re.search(r'EPSG[:/][\d.:/]*?(\d{4,6})"', re.sub("CRS:?84", "EPSG:4326", crs), re.I)
        table = Table(path, names, arrays(*cells), np.arange(len(features)), "features[{}]")
        table.crs = int(code[1]) if code else crs
        shapes = [each.get("geometry", each) or {"type": None} for each in features]
        if any(each["type"] not in ("Point", "MultiPoint", None) for each in shapes):
            return with_geometry(table, [s["type"] and json.dumps(s) for s in shapes], options)
        points = [(row, p or (None, None)) for row, s in enumerate(shapes) for p in _points(s)]
        x, y = (_cells([point[axis] for _, point in points]) for axis in (0, 1))
        return _with_points(table, np.array([row for row, _ in points], int), x, y)


def _points(shape: dict[str, Any]) -> list[Any]:
    members = shape.get("coordinates")
    return members if members and shape["type"] == "MultiPoint" else [members]


def _cells(values: list[Any]) -> pa.Array:
    if all(type(v) in (float, NoneType) or (type(v) is int and abs(v) < 2**53) for v in values):
        return pa.array(values, pa.float64())
    texts = [("" if value is None else str(value)).encode(errors="replace") for value in values]
    return pa.array(texts, pa.string())


def read_layer(options: FileOptions) -> Table:
    import pyogrio

    path, form = options.path, str(options.format)
    if form == "shp" and not {".shx", ".dbf"} <= {each.suffix.lower() for each in sidecars(path)}:
        raise InputError("lacks its .shx or .dbf file; put both beside it", source=path)
    with expecting(f".{form} file", path, RuntimeError):
        with path.open("rb") as file:
            if not re.match(BEGINNINGS[form], file.read(4096), re.S):
                raise ValueError
        source = path if form == "shp" else path.read_bytes()  # so that no name is an address
        # GDAL calls a KML document with no name by a new one each time, so it goes by number.
        layers = {name: i for i, (name, kind) in enumerate(pyogrio.list_layers(source)) if kind}
        layer = layers[choose(options, list(layers), "layers")]
        check_limit(pyogrio.read_info(source, layer=layer)["features"], MAX_ROWS, "rows", path)
        about, _, shapes, cells = pyogrio.raw.read(source, layer=layer)
    fields = zip(about["fields"], cells, strict=True)
    kept = {name: pa.array(own, from_pandas=True) for name, own in fields if name not in KML_STYLES}
    table = Table(path, list(kept), arrays(*kept.values()), np.arange(len(shapes)), "features[{}]")
    return with_geometry(replace(table, crs=about["crs"]), shapes, options)


def with_geometry(table: Table, encoded: Any, options: FileOptions) -> Table:
    """Give each row a position from its WKB or GeoJSON: its point, or one on its shape."""
    import shapely

    decode = shapely.from_geojson if isinstance(encoded, list) else shapely.from_wkb
    shapes = decode(encoded := np.array(encoded, object), on_invalid="ignore")
    broken = shapely.is_missing(shapes) & encoded.astype(bool)
    endless = (np.abs(shapely.bounds(shapes)) > 1e15).any(axis=1)
    table.refuse(broken | endless, "is no valid shape; correct it")
    shapes[shapely.is_empty(shapes)] = None
    lines = (shapely.get_dimensions(shapes) == 1) & (not isinstance(options, BackdropOptions))
    table.refuse(lines, "is a line; export points or polygons")
    several = shapely.get_type_id(shapes) == shapely.GeometryType.MULTIPOINT
    rows = np.repeat(table.numbers, np.where(several, shapely.get_num_geometries(shapes), 1))
    parts = shapes[rows]
    parts[several[rows]] = shapely.get_parts(shapes[several])
    if (shapely.get_dimensions(parts) > 0).any():
        table.shapes = parts = shapely.make_valid(parts, method="structure")
        parts = shapely.point_on_surface(parts)
    x, y = (pa.array(axis, from_pandas=True) for axis in shapely.bounds(parts).T[:2])
    return _with_points(table, rows, x, y)


def _with_points(table: Table, rows: Any, *axes: pa.Array) -> Table:
    # A weight or an id of several points together is not that of any one of them.
    own = pa.array(rows, mask=np.bincount(rows)[rows] > 1)

    def column(index: int) -> pa.ChunkedArray:
        return arrays(*axes)(index) if index < 2 else table.column(index - 2).take(own)

    names = ["geometry.x", "geometry.y", *table.names]
    return replace(table, names=names, column=column, numbers=rows, roles={"x": 0, "y": 1})
