"""Which of a table's columns, and which kinds of its rows, are the readings that the user wants."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from gridlm._common import InputError
from gridlm.datasets_scripts.cells import is_text
from gridlm.datasets_scripts.read_errors import AmbiguousError, NoReadingsError, listed
from gridlm.datasets_scripts.read_options import ReadOptions
from gridlm.datasets_scripts.table_sample import Sample
from gridlm.datasets_scripts.tables import Table, joined_texts
from gridlm.datasets_scripts.time_columns import TimeColumns
from gridlm.datasets_scripts.vocabulary import find_name, meter_rank, reading_rank


@dataclass(frozen=True)
class Quantity:
    """A column of readings, or the columns that hold a day of them."""

    name: str
    columns: tuple[int, ...]
    minutes: tuple[int, ...] = (0,)  # of each column, after the row's own time


def find_quantities(sample: Sample, time: TimeColumns, free: list[int], options: ReadOptions) -> list[Quantity]:
    names = sample.table.names
    if time.axes:
        return [
            Quantity(axis.stem, axis.positions, axis.minutes)
            for axis in time.axes
            if sample.is_numeric(axis.positions[len(axis.positions) // 2])
        ]
    found = []
    for column in free:
        name = names[column]
        if not sample.is_numeric(column):
            continue
        if not (options.value or options.meter == "columns"):
            is_empty = is_text(sample.columns[column].type) and not sample.texts(column)
            is_name = meter_rank(name) is not None and not re.search(r"\d", name) and not sample.has_fractions(column)
            if is_name or (is_empty and reading_rank(name) not in (0, 1)):
                continue
        numbers_the_rows = sample.texts(column)[:3] in (["0", "1", "2"], ["1", "2", "3"])
        if name or (sample.texts(column) and not (numbers_the_rows and sample.count(column) == sample.rows)):
            found.append(Quantity(name or f"column {column + 1}", (column,)))
    return found


def _kinds(table: Table, columns: Sequence[int]) -> list[str]:
    found: dict[str, None] = {}
    for _, batch in table.scan(columns) if columns else []:
        found |= dict.fromkeys(joined_texts([batch[column] for column in columns])[1])
    heading = " ".join(table.names[column] for column in columns)
    return [kind for kind in found if kind and kind != heading]


def _best(names: list[str]) -> list[int]:
    ranks = [reading_rank(name) for name in names]
    best = min((rank for rank in ranks if rank is not None), default=-1)
    return [index for index, rank in enumerate(ranks) if rank == best]


def choose_readings(
    sample: Sample, quantities: list[Quantity], kind: list[int], free: list[int], options: ReadOptions
) -> tuple[list[Quantity], list[int], list[str], list[str]]:
    """The quantities to read, the columns of kinds, the kinds to read, and what is passed over."""
    table = sample.table
    names, kinds = [quantity.name for quantity in quantities], _kinds(table, kind)
    wanted = [options.value] if options.value in names + kinds else (options.value or "").replace("，", ",").split(",")
    picked: list[int] = []
    picked_kinds: list[int] = []
    for item in filter(None, wanted):
        if not kind and not find_name(item, names):  # rows of a second kind may begin only after the sample
            for column in free:
                if not sample.is_numeric(column) and find_name(item, texts := _kinds(table, [column])):
                    kind, kinds = [column], texts
                    break
        found = find_name(item, kinds + names)
        if len(found) != 1:
            choices = [(kinds + names)[index] for index in found] or kinds + list(filter(None, names))
            raise InputError(
                f"{table.place}: --value {item} matches {'several' if found else 'none'} of {listed(choices, 12)}. "
                "Give the name in full."
            )
        if found[0] < len(kinds):
            picked_kinds.append(found[0])
        else:
            picked.append(found[0] - len(kinds))

    if not picked and options.meter == "columns":
        picked = [index for index, name in enumerate(names) if reading_rank(name) is not None]
    elif not picked:
        picked = [0] if len(names) == 1 and len(quantities[0].columns) > 1 else _best(names)
        if len(picked) > 1:
            raise AmbiguousError(
                f"{table.place}: {listed([names[index] for index in picked])} could each be the readings. Give "
                "--value with one of them, or with several as channels, or --meter columns if each is a meter."
            )
    if not picked:
        raise NoReadingsError(
            f"{table.place} has no column of readings among {listed(table.names)} (a cost is not a reading). "
            "If one holds them, name it with --value."
        )
    if kinds and not picked_kinds and len(picked_kinds := _best(kinds)) != 1:
        heading = table.names[kind[0]]
        raise AmbiguousError(
            f"{table.place}: each time has several rows, told apart by {heading!r}: {listed(kinds)}. Give --value with "
            f"one of them, or with several as channels, or --meter {heading!r} if they are meters."
        )
    passed_over = [name for index, name in enumerate(names) if index not in picked and reading_rank(name) is not None]
    passed_over += [name for index, name in enumerate(kinds) if index not in picked_kinds]
    return [quantities[index] for index in picked], kind, [kinds[index] for index in picked_kinds], passed_over
