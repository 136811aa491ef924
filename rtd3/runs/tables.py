"""Reading back our CSV files, also after a spreadsheet has saved them."""

import csv
import io
from itertools import zip_longest
from pathlib import Path

from rtd3.errors import Rtd3Error

# It starts the name of each number in `info`. The rest is the user's text, which no spreadsheet
# then takes for a formula.
INFO = "info/"


def read_rows(text: str, path: Path, columns: tuple[str, ...]) -> list[dict[str, str]]:
    """The rows below the header that has `columns`. The cells hold only numbers and booleans."""
    for delimiter in ",;\t":
        lines = _cells(text, delimiter)
        comma = "." if delimiter == ";" else ","  # Spreadsheets use ";" beside a decimal comma.
        for number, header in enumerate(lines):
            names = [x if x.startswith(INFO) else x.strip().lower() for x in header]
            if set(columns) <= set(names):
                rows = [[x.strip().replace(",", comma) for x in row] for row in lines[number + 1 :]]
                if any(any(row[len(names) :]) for row in rows):
                    raise Rtd3Error(f"{path} has a row with more cells than its header.")
                return [dict(zip_longest(names, row, fillvalue="")) for row in rows if any(row)]
    raise Rtd3Error(f"{path} has no header with the columns {', '.join(columns)}.")


def _cells(text: str, delimiter: str) -> list[list[str]]:
    try:
        return list(csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True))
    except csv.Error:
        return []
