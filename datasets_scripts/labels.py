"""Label files: which days of which meters belong to which class."""

import os
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gridlm._common import InputError
from gridlm.datasets_scripts.cells import distinct_texts
from gridlm.datasets_scripts.grids import Grid, read_grids
from gridlm.datasets_scripts.read_errors import listed
from gridlm.datasets_scripts.read_options import ReadOptions
from gridlm.datasets_scripts.stamps import ORDERS, DateOrder, parse_counted, parse_stamp
from gridlm.datasets_scripts.tables import Table, from_frame, from_grid, from_parquet, is_parquet
from gridlm.datasets_scripts.vocabulary import fold, meter_rank, says

_EXPECTED = "A labels file has the columns date and label, and meter if there are several meters."


def read_labels(source: str | os.PathLike[str] | pd.DataFrame, options: ReadOptions | None = None) -> pd.DataFrame:
    """Read the labelled days: meter (missing if the row names none), date, label (text) and line.

    Rows with an empty label are not labelled, and are left out. Lines count the header, as a spreadsheet does.
    """
    options = options or ReadOptions()
    table = _open(source, options)
    date, label, meter = _find_columns(table, options.meter)
    cells = table.whole()

    def texts(column: int | None) -> np.ndarray:
        codes, values = (np.zeros(len(cells[0]), int), [""]) if column is None else distinct_texts(cells[column])
        return np.array(values, object)[codes]

    rows = pd.DataFrame({"meter": texts(meter), "date": texts(date), "label": texts(label)}, dtype="str")
    rows["line"] = np.arange(len(rows)) + (2 if isinstance(source, pd.DataFrame) else table.first_line)
    dates = DateOrder(table.place)
    dates.add(rows["date"].unique())  # the days with no label show the order too
    repeats_header = (rows["date"] == table.names[date]) & (rows["label"] == table.names[label])
    rows = rows[(rows["label"] != "") & ~repeats_header]
    order = ORDERS.index(dates.settle(options.date_order) if len(rows) else "ymd")
    days = rows["date"].map({text: parse_counted(text)[order] for text in rows["date"].unique()}).to_numpy(np.int64)
    for row in rows[days < 0].itertuples():
        cause = f"{row.date[:40]!r} is not a date" if row.date else f"the label {row.label[:40]!r} has no date"
        raise InputError(f"{table.place}, line {row.line}: {cause}. Write the day as 2016-02-01, or remove the line.")
    rows = rows.assign(meter=rows["meter"].mask(rows["meter"] == ""), date=days.astype("datetime64[D]"))
    rows.attrs["place"] = table.place
    _refuse_near_twins(rows)
    return _without_repeats(rows)


def match_meters(labels: pd.DataFrame, meters: Sequence[str]) -> pd.DataFrame:
    """Respell the labels' meters as `meters` has them, where a spreadsheet has changed them.

    0012 may have become 12, and 3301234567891 may have become 3.30123E+12. A name that fits several meters is an
    error, and one that fits none stays as it is.
    """
    by_key = defaultdict(list)
    for name in meters:
        by_key[_meter_key(name)].append(name)
    numbered = sorted((Decimal(name), name) for name in meters if name.isdecimal())
    respelled = {}
    for row in labels[labels["meter"].notna() & ~labels["meter"].isin(meters)].drop_duplicates("meter").itertuples():
        fits = by_key.get(_meter_key(row.meter)) or _rounding_to(row.meter, numbered)
        if len(fits) > 1:
            raise InputError(
                f"{labels.attrs.get('place', 'the labels')}, line {row.line}: meter {row.meter} could be any of "
                f"{listed(fits)}. Type the number in full, in a column formatted as text."
            )
        respelled[row.meter] = fits[0] if fits else row.meter
    return _without_repeats(labels.assign(meter=labels["meter"].map(respelled).astype("str").fillna(labels["meter"])))


def _meter_key(name: str) -> str:
    name = unicodedata.normalize("NFKC", name).casefold()
    number = re.fullmatch(r"\+?0*(\d+)([.,]0+)?", name)
    return number[1] if number else name


def _rounding_to(name: str, numbered: list[tuple[Decimal, str]]) -> list[str]:
    """The meters whose numbers a spreadsheet would show as `name`: it keeps 15 digits, and saves even fewer."""
    if re.fullmatch(r"\d([.,]\d+)?[eE]\+?\d\d", name):
        shown = Decimal(name.replace(",", "."))
        error = Decimal(10) ** min(int(shown.as_tuple().exponent), shown.adjusted() - 2) / 2
    elif re.fullmatch(r"\d{16,40}", name):
        shown = Decimal(name)
        error = Decimal(10) ** (shown.adjusted() - 14)
        if int(name) % int(error) and int(float(name)) != int(name):  # not rounded, so it is another meter
            return []
    else:
        return []
    low = bisect_left(numbered, shown - error, key=itemgetter(0))
    return [meter for _, meter in numbered[low : bisect_right(numbered, shown + error, key=itemgetter(0))]]


def _open(source: str | os.PathLike[str] | pd.DataFrame, options: ReadOptions) -> Table:
    if isinstance(source, pd.DataFrame):
        return from_frame(source, "the labels")
    if is_parquet(path := Path(source)):
        return from_parquet(path)
    grids = read_grids(path, encoding=options.encoding)
    tables = [table for grid in grids if (table := _find_table(grid))]
    tables = [table for table in tables if table.sheet == options.sheet] or tables
    if not tables:
        first = next((row for grid in grids for row in grid.rows() if any(row)), [])
        raise InputError(f"{path} has no header with date and label; it begins with {listed(first)}. {_EXPECTED}")
    if len(tables) > 1:
        sheets = listed([str(table.sheet) for table in tables])
        raise InputError(f"{path}: the sheets {sheets} all have labels. Put the labels to use on one sheet.")
    return tables[0]


def _find_table(grid: Grid) -> Table | None:
    rows = grid.rows()
    for index, row in enumerate(rows):
        dated = [cell for cell in row if parse_stamp(cell).has_date]
        if not dated and (dates := _date_columns(row)) and set(_label_columns(row)) - {dates[0]}:
            return from_grid(grid, row, index + 1, [])
    if rows and len(rows[0]) == 2 and parse_stamp(rows[0][0]).has_date:  # typed with no header
        return from_grid(grid, ["date", "label"], 0, [])
    return None


def _best_named(names: list[str], exact: str, *meanings: str) -> list[int]:
    """The columns with the exact name, or else those with the first of the meanings that any has."""
    tiers = [[index for index, name in enumerate(names) if fold(name) == exact]]
    tiers += [[index for index, name in enumerate(names) if says(name, meaning)] for meaning in meanings]
    return next(filter(None, tiers), [])


def _date_columns(names: list[str]) -> list[int]:
    return _best_named(["" if says(name, "label", "class") else name for name in names], "date", "date", "clock")


def _label_columns(names: list[str]) -> list[int]:
    return _best_named(names, "label", "label", "class")


def _find_columns(table: Table, meter_option: str | None) -> tuple[int, int, int | None]:
    names = table.names
    dates = _date_columns(names) or [index for index, name in enumerate(names) if not name][:1]  # a DataFrame's index
    labels = _label_columns(names)
    for role, found in (("date", dates), ("label", labels)):
        if not found:
            raise InputError(f"{table.place} has no {role} column among {listed(names)}. {_EXPECTED}")
        if len(found) > 1:
            twins = listed([names[index] for index in found])
            raise InputError(f"{table.place}: {twins} could each be the {role}. Name one of them {role}, and no other.")
    ranks = {
        index: -1 if fold(name) in ("meter", fold(meter_option or "meter")) else meter_rank(name)
        for index, name in enumerate(names)
        if index not in dates + labels
    }
    meters = sorted((rank, index) for index, rank in ranks.items() if rank is not None and rank < 2)
    return dates[0], labels[0], meters[0][1] if meters else None


def _refuse_near_twins(rows: pd.DataFrame) -> None:
    """'Idle' beside 'idle' would be a class of its own, and is nearly always a slip."""
    first: dict[str, Any] = {}
    for row in rows.drop_duplicates("label").itertuples():
        key = " ".join(unicodedata.normalize("NFKC", row.label).casefold().rstrip(".。").split())
        if (twin := first.setdefault(key, row)) is not row:
            raise InputError(
                f"{rows.attrs['place']}, lines {twin.line} and {row.line}: the labels {twin.label!r} and {row.label!r} "
                "differ only in case, spacing or a full stop. Spell them alike, or give them clearly different names."
            )


def _without_repeats(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.drop_duplicates(["meter", "date", "label"]).reset_index(drop=True)
    clashing = rows[rows.duplicated(["meter", "date"], keep=False)].sort_values(["meter", "date", "line"])
    if len(clashing):
        one, other = clashing[:2].itertuples()
        day = f"{one.date:%Y-%m-%d}" + ("" if pd.isna(one.meter) else f" of meter {one.meter}")
        raise InputError(
            f"{rows.attrs.get('place', 'the labels')}, lines {one.line} and {other.line}: {day} is labelled both "
            f"{one.label!r} and {other.label!r}. Remove one of the lines."
        )
    return rows
