"""A run's report as a page."""

import io
from pathlib import Path

from abm.report.page import Map, Section, render, write_page
from abm.report.run import summary
from abm.report.run.sections import SECTIONS
from abm.report.style import ruled_figure, styled
from abm.results.reader import RunFiles
from abm.scenario import InputError


def figures(run: RunFiles, columns: int | None = None) -> dict[str, Section]:
    """Return the sections that hold a figure, by the figure's name."""
    if columns not in (None, 1, 2):
        raise InputError("should be 1 or 2, for one or both columns of a paper", "columns")
    if run.curves is None:
        return {}
    with styled(columns or run.settings["output"].get("figure_columns", 2)):
        return {name: section for make in SECTIONS for name, section in make(run).items()}


def _sections(run: RunFiles, columns: int | None = None) -> dict[str, Section]:
    return {
        "answer": summary.answer(run),
        "summary": summary.summary(run),
        **figures(run, columns),
        "scenario": Section("Scenario", listing=run.scenario_toml),
    }


def write_report(run: RunFiles, folder: Path, columns: int | None = None, map_: Map = map) -> Path:
    return write_page(summary.title(run), _sections(run, columns), folder, map_)


def warm_up() -> None:
    """Load the fonts and the writers, which matplotlib leaves until the first figure."""
    with styled():
        figure = ruled_figure(1)
        figure.text(0, 0, "Skycover")
        for format_ in "png", "pdf":
            figure.savefig(io.BytesIO(), format=format_, dpi=20)


def notebook_html(run: RunFiles) -> str:
    return render(summary.title(run), _sections(run))
