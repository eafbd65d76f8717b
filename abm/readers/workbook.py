"""Workbooks. A sheet becomes text, so that its rows are found and read as a text table's are."""

import csv
import io
from dataclasses import replace
from typing import Any

from abm.readers.columns import is_header
from abm.readers.delimited import HEAD_ROWS, count_numbers, parse_text
from abm.readers.table import MAX_ROWS, Table, check_limit, choose, expecting
from abm.scenario.places import FileOptions


def read_workbook(options: FileOptions) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook

    def rows_of(name: str, most: int | None = None) -> list[list[str]]:
        try:
            sheet = book.get_sheet_by_name(name)
        except CalamineError as error:  # its own limit is above ours
            cells = MAX_ROWS + 1 if "Cell limit" in str(error) else 0
            check_limit(cells, MAX_ROWS, "cells", options.path)
            raise
        last_row, last_column = sheet.end or (0, 0)
        check_limit((last_row + 1) * (last_column + 1), MAX_ROWS, "cells", options.path)
        return [list(map(_as_text, row)) for row in sheet.to_python(False, nrows=most)]

    def may_hold_table(name: str) -> bool:
        """A sheet of notes has neither a row of numbers nor a header of positions."""
        head = rows_of(name, HEAD_ROWS)
        return any(count_numbers(row) > 1 or is_header(row, options) for row in head)

    with expecting("workbook", options.path, CalamineError):
        book = CalamineWorkbook.from_path(options.path)
        names = book.sheet_names
        if len(names) > 1 and options.layer is None:
            names = list(filter(may_hold_table, names)) or names
        rows = rows_of(choose(options, names, "sheets"))
    csv.writer(lines := io.StringIO(), delimiter="\t", lineterminator="\n").writerows(rows)
    return replace(parse_text(lines.getvalue().encode(), options, "\t", "row"), decimal=".")


def _as_text(cell: Any) -> str:
    return " ".join(str(cell).removesuffix(".0").split())
