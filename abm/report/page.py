"""One self-contained HTML page of figures, tables and text. Everything in it is escaped."""

import base64
import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final, TypeAlias

import jinja2
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from abm.report.latex import latex_table
from abm.report.style import COLUMN_IN, DPI, styled
from abm.results.folder import whole_file, write_csv

# What goes through the sections: `map`, or one that shares them out.
Map: TypeAlias = Callable[[Callable[[str], bytes], list[str]], Iterable[bytes]]

_PAGES: Final = jinja2.Environment(loader=jinja2.PackageLoader("abm.report", "."), autoescape=True)
TEMPLATE: Final = _PAGES.get_template("page.html")


@dataclass
class Section:
    """A heading over any of: a figure, a paragraph, a table and a listing."""

    title: str
    text: str = ""
    figure: Figure | None = None
    header: Sequence[str] = ()
    rows: Sequence[Sequence[object]] = ()
    listing: str = ""
    data: Sequence[Mapping[str, object]] = ()
    """The rows that the figure draws, which are saved beside it as CSV."""
    latex: bool = False
    """Whether the table is saved as LaTeX too."""
    footnote: str = ""


def rows_of(**columns: Any) -> list[dict[str, object]]:
    """Return columns, which are broadcast against each other, as a section's `data`."""
    cells = (each.ravel().tolist() for each in np.broadcast_arrays(*columns.values()))
    return [dict(zip(columns, row, strict=True)) for row in zip(*cells, strict=True)]


def render(
    title: str, sections: dict[str, Section], folder: Path | None = None, map_: Map = map
) -> str:
    """Return the page's body. With a folder, also save each section's files, under its key."""
    # The sections with a figure come first, so that `map_` shares those out evenly.
    names = sorted(sections, key=lambda name: not sections[name].figure)
    pngs = map_(lambda name: _save(name, sections[name], folder), names)
    images = {name: base64.b64encode(png).decode() for name, png in zip(names, pngs, strict=True)}
    return TEMPLATE.render(title=title, sections=sections, images=images, whole=bool(folder))


def write_page(title: str, sections: dict[str, Section], folder: Path, map_: Map = map) -> Path:
    """Write report.html, and figures/ as PNG and PDF, with their data and the LaTeX tables."""
    (folder / "figures").mkdir(parents=True, exist_ok=True)
    html = render(title, sections, folder / "figures", map_)
    with whole_file(folder / "report.html") as file:
        file.write(html.encode())
    return folder / "report.html"


def _save(name: str, section: Section, folder: Path | None) -> bytes:
    """Write a section's files, given a folder. Return its figure as PNG, if it has one."""
    if folder and section.data:
        write_csv(folder / f"{name}.csv", section.data[0], (row.values() for row in section.data))
    if folder and section.latex:
        with whole_file(folder / f"{name}.tex") as file:
            file.write(latex_table(section.header, section.rows, section.footnote).encode())
    if not (figure := section.figure):
        return b""
    with styled(1 if figure.get_figwidth() == COLUMN_IN else 2):
        png = _as_png(figure)
        if folder:
            with whole_file(folder / f"{name}.png") as file:
                file.write(png)
            _keep_layout(figure)
            with whole_file(folder / f"{name}.pdf") as file:
                figure.savefig(file, format="pdf", metadata={"CreationDate": None})
    return png


def _as_png(figure: Figure) -> bytes:
    """Leave out the alpha channel that `savefig` would take time and room to encode."""
    figure.set_dpi(DPI)
    canvas, png = FigureCanvasAgg(figure), io.BytesIO()
    canvas.draw()
    image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
    image.save(png, "PNG", compress_level=3, dpi=(DPI, DPI))
    return png.getvalue()


def _keep_layout(figure: Figure) -> None:
    """Fix the axes and their labels where they were drawn, so that no text is measured again."""
    figure.set_layout_engine("none")
    for axes in figure.axes:
        for axis in axes.xaxis, axes.yaxis:
            to_axes = axis.label.get_transform() - axes.transAxes
            axis.set_label_coords(*to_axes.transform(axis.label.get_position()))
