"""Reading back our CSV files, also after a spreadsheet has saved them."""

import csv
import io
from pathlib import Path

from rtd3.errors import Rtd3Error


def read_rows(text: str, path: Path, columns: tuple[str, ...]) -> list[dict[str, str]]:
    """The rows below the header that has `columns`. The cells hold only numbers and booleans."""
    for delimiter in ",;\t":
        try:
            lines = [
                [cell.strip() for cell in row]
                for row in csv.reader(io.StringIO(text), delimiter=delimiter)
            ]
        except csv.Error:
            continue
        for number, header in enumerate(lines):
            names = [name.lower() for name in header]
            if set(columns) <= set(names):
                rows = [row for row in lines[number + 1 :] if any(row)]
                if any(any(row[len(names) :]) for row in rows):
                    raise Rtd3Error(f"{path} has a row with more cells than its header.")
                # Where the comma does not part the cells, it is the decimal mark.
                return [
                    {
                        name: cell.replace(",", "." if delimiter != "," else ",")
                        for name, cell in zip(names, row + [""] * len(names), strict=False)
                    }
                    for row in rows
                ]
    raise Rtd3Error(f"{path} has no header with the columns {', '.join(columns)}.")
