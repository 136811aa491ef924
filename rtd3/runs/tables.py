"""Reading back our CSV files, also after a spreadsheet has saved them."""

import csv
import io
from itertools import zip_longest
from pathlib import Path

from rtd3.errors import Rtd3Error


def read_rows(text: str, path: Path, columns: tuple[str, ...]) -> list[dict[str, str]]:
    """The rows below the header that has `columns`. The cells hold only numbers and booleans."""
    for delimiter in ",;\t":
        lines = _cells(text, delimiter)
        for number, header in enumerate(lines):
            names = [name.lower() for name in header]
            if set(columns) <= set(names):
                rows = [row for row in lines[number + 1 :] if any(row)]
                if any(any(row[len(names) :]) for row in rows):
                    raise Rtd3Error(f"{path} has a row with more cells than its header.")
                return [dict(zip_longest(names, row, fillvalue="")) for row in rows]
    raise Rtd3Error(f"{path} has no header with the columns {', '.join(columns)}.")


def _cells(text: str, delimiter: str) -> list[list[str]]:
    if delimiter == ";":  # Spreadsheets use it where the comma is the decimal mark.
        text = text.replace(",", ".")
    try:
        rows = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
        return [[cell.strip() for cell in row] for row in rows]
    except csv.Error:
        return []
