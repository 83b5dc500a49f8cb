"""Find the table of readings in a file: below its titles, on any sheet, and in NEM12's records."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import accumulate
from math import gcd

import numpy as np
import pyarrow as pa

from gridlm._common import InputError
from gridlm.datasets_scripts.cells import looks_numeric
from gridlm.datasets_scripts.day_axis import find_axes
from gridlm.datasets_scripts.grids import Grid, from_rows
from gridlm.datasets_scripts.packed_days import number_packed_days
from gridlm.datasets_scripts.read_errors import NoReadingsError
from gridlm.datasets_scripts.stamps import DAY, Stamp, parse_stamp
from gridlm.datasets_scripts.tables import Table, from_grid, pack
from gridlm.datasets_scripts.vocabulary import meanings

_CELLS_PER_END = 12  # of a wide row, which are enough to tell what kind of row it is


def find_table(grid: Grid) -> Table:
    rows = grid.rows()
    if any(row[:2] == ["100", "NEM12"] for row in rows) or {"200", "300"} == {row[0] for row in rows[:2]}:
        return _from_nem12(grid)
    filled = [index for index, row in enumerate(rows) if any(row)]
    anchor, stamped, body = _find_body(rows, filled)
    if not body:
        raise NoReadingsError(f"{grid.place} has no rows with a date and a reading. Give a file of meter readings.")
    used = [column for column in range(len(rows[0])) if any(rows[index][column] for index in body[-10:])]

    def fitness(index: int) -> tuple[int, int, int]:
        cells = [rows[index][column] for column in used if rows[index][column]]
        return len(cells), sum(bool(meanings(cell)) for cell in cells[:_CELLS_PER_END]), index

    # Metadata may hold a date and a number too, so the header can come after the first such rows.
    candidates = [
        index for index in filled if index < body[:4][-1] and index not in stamped and _is_heading(rows[index])
    ]
    header = max(candidates, key=fitness, default=None)
    if header is None or 2 * fitness(header)[0] < len(used) or (header > body[0] and not fitness(header)[1]):
        return from_grid(grid, [""] * len(rows[0]), body[0], rows[: body[0]])
    names, first_row = _join_header_rows(rows, header, candidates)
    body_cells = grid.cells.slice(first_row)
    names = number_packed_days(names, lambda wanted: [{at: body_cells[at].combine_chunks() for at in wanted}])
    table = from_grid(grid, names, first_row, rows[:header])
    return _turn_days_into_rows(table, anchor)


def _find_body(rows: list[list[str]], filled: list[int]) -> tuple[int, set[int], list[int]]:
    """The column with the stamps, the rows that have a stamp there, and those of them that have a number too."""
    width = len(rows[0]) if rows else 0
    columns = [column for column in range(width) if min(column, width - 1 - column) < 2 * _CELLS_PER_END]
    # A header of times or period numbers is no row of data.
    data = [index for index in filled if index > filled[:8][-1] or not _is_axis_row(rows[index])]
    if not data:
        return 0, set(), []
    numeric = np.array([[looks_numeric(rows[index][column]) for column in columns] for index in data])
    stamps = np.array([[parse_stamp(rows[index][column]) != Stamp() for column in columns] for index in data])
    weights = (numeric & ~stamps).sum(1)
    if (weights @ stamps).max() <= 0.1 * weights.sum():  # serial numbers, or year, month and day in columns
        stamps, weights = numeric, np.maximum(weights - 1, 0)
    anchor = int((weights @ stamps).argmax())
    stamped = {index for index, has_stamp in zip(data, stamps[:, anchor], strict=True) if has_stamp}
    body = [index for index, weight in zip(data, weights, strict=True) if weight and index in stamped]
    # A file may open with a long outage.
    return columns[anchor], stamped, body or (sorted(stamped) if len(stamped) > 3 else [])


def _is_axis_row(row: list[str]) -> bool:
    if any(parse_stamp(cell).has_date for cell in row[:_CELLS_PER_END] + row[-_CELLS_PER_END:]):
        return False
    return any(len(set(axis.minutes)) > 0.9 * len(axis.minutes) for axis in find_axes(row))


def _is_heading(row: list[str]) -> bool:
    return not any(looks_numeric(cell) and not cell.isdigit() for cell in row) or _is_axis_row(row)


def _join_header_rows(rows: list[list[str]], header: int, headings: list[int]) -> tuple[list[str], int]:
    """Complete the names from a row of groups above and rows of units below. Also gives the first row of data."""
    names, below = rows[header], header + 1
    is_wide = _is_axis_row(names)
    while below in headings and not any(map(looks_numeric, rows[below])):
        names = [
            name if is_wide and name else f"{name} {more}".strip()
            for name, more in zip(names, rows[below], strict=True)
        ]
        below += 1
    above, counts = rows[header - 1], Counter(names)
    # Dates over columns without a name are metadata, such as the period of the export.
    is_metadata = any(not name and parse_stamp(cell).has_date for name, cell in zip(names, above, strict=True))
    if header - 1 in headings and sum(map(bool, above)) > 1 and not is_metadata:
        groups: Iterable[str] = accumulate(above, lambda group, cell: cell or group)
        repeats = sum(count for name, count in counts.items() if name and count > 1)
        # The times of the hour that comes twice in autumn do not make a wide header one of several groups.
        grouped = not is_wide or repeats > len(names) / 2
        names = [
            f"{group} {name}".strip() if name and counts[name] > 1 and grouped else name or cell
            for name, cell, group in zip(names, above, groups, strict=True)
        ]
    return names, below


def _turn_days_into_rows(table: Table, clock_column: int) -> Table:
    """Transpose a table that has a column for each date and a row for each time of day."""
    dates = [index for index, name in enumerate(table.names) if parse_stamp(name).has_date]
    if 2 * len(dates) < sum(map(bool, table.names)) or not dates:
        return table
    columns = [column.to_pylist() for column in table.whole()]
    clock_column = next((index for index in range(dates[0]) if find_axes(columns[index])), clock_column)
    turned = from_rows([[table.names[index], *columns[index]] for index in dates])
    return replace(table.with_columns(["date", *columns[clock_column]], turned.columns), first_line=1, encoding=None)


def _from_nem12(grid: Grid) -> Table:
    """A row for each day of each data stream, on the finest interval in the file. Null readings (N) are left empty."""
    rows = grid.rows(None)
    days: list[tuple[list[str], int, list[str]]] = []
    stream: list[str] = []
    minutes = line = 0
    try:
        for line, row in enumerate(rows, 1):  # noqa: B007 (the message names the line)
            if row[0] == "200":
                stream, minutes = [row[1], row[4], row[7]], int(row[8])
            elif row[0] == "300":
                *values, quality = row[2 : 3 + DAY // minutes]
                if len(values) != DAY // minutes or not quality[:1].isalpha():
                    raise ValueError
                days.append(([*stream, row[1]], minutes, [""] * len(values) if quality == "N" else values))
            elif row[0] == "400" and row[3] == "N":
                for index in range(int(row[1]) - 1, int(row[2])):
                    days[-1][2][index] = ""
    except (ValueError, IndexError, ZeroDivisionError):
        raise InputError(
            f"{grid.place}, line {line}: this NEM12 record is incomplete, or does not fit the interval of the 200 "
            "record before it. Export the file again."
        ) from None
    if not days:
        raise NoReadingsError(f"{grid.place} is NEM12 with no 300 records, which hold the readings. Export it again.")
    step = gcd(*(minutes for _, minutes, _ in days))
    table = np.full((len(days), 4 + DAY // step), "", object)
    for cells, (keys, minutes, values) in zip(table, days, strict=True):
        cells[:4], cells[4 :: minutes // step] = keys, values
    names = [
        "NMI",
        "suffix",
        "unit",
        "date",
        *(f"{minute // 60:02}:{minute % 60:02}" for minute in range(0, DAY, step)),
    ]
    return Table(grid.place, names, pack([pa.array(column, pa.string()) for column in table.T]), sheet=grid.sheet)
