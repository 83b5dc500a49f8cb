"""Meter files in, one array of days per meter out.

A file becomes tables (`grids`, `meter_tables`), whose columns are recognised (`time_columns`, `meter_layout`) and
scanned into readings (`meter_scan`), which are regrouped by meter (`meter_queue`) and cut into days (`meter_days`).
"""

import logging
import os
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from gridlm._common import InputError
from gridlm.datasets_scripts.grids import read_grids
from gridlm.datasets_scripts.meter_days import BadMeter, MeterDays, Repairs, build_days
from gridlm.datasets_scripts.meter_files import list_files, name_meters, short_names
from gridlm.datasets_scripts.meter_layout import find_layout
from gridlm.datasets_scripts.meter_queue import GROUP_METERS, MeterQueue
from gridlm.datasets_scripts.meter_scan import UNNAMED, Conventions, TableScan
from gridlm.datasets_scripts.meter_summary import Account, account_of, some, summarise
from gridlm.datasets_scripts.meter_tables import find_table
from gridlm.datasets_scripts.packed_days import number_packed_days
from gridlm.datasets_scripts.read_errors import AmbiguousError, NoReadingsError, counted, listed
from gridlm.datasets_scripts.read_options import ReadOptions
from gridlm.datasets_scripts.tables import Table, from_frame, from_parquet, is_parquet

if TYPE_CHECKING:
    from datasets import Dataset

__all__ = ["BadMeter", "MeterDays", "MeterSource", "ReadOptions", "Source", "open_meters", "read_days"]

Source: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | pd.DataFrame

logger = logging.getLogger(__name__)


class MeterSource:
    """The meters of one or more files. Whatever is ambiguous about the files is refused here, before any is read."""

    def __init__(self, source: Source, options: ReadOptions) -> None:
        self._options = options
        self._failed: dict[str, InputError] = {}  # files that count as one bad meter each
        self._passed_over: dict[str, InputError] = {}  # files and sheets that hold something else
        self.accounts: dict[str, Account | None] = {}  # of the meters read so far; None if not usable
        if isinstance(source, pd.DataFrame):
            self._place, together = "the DataFrame", "meter"
            scans = {self._scan_typed(from_frame(source, self._place)): together}
        else:
            paths = [Path(source)] if isinstance(source, str | os.PathLike) else [Path(path) for path in source]
            files = list_files(paths)
            self._place = str(paths[0]) if len(paths) == 1 else counted(len(files), "file")
            together, names = short_names(list(files))
            scans = {}
            for file, is_named in files.items():
                with self._set_aside_on_error(names[file], may_be_other=not is_named):
                    scans |= self._open_file(file, names[file], is_alone=len(files) == 1)
        self._scans = self._survey(scans)
        if not self._scans:
            raise next(iter((self._failed | self._passed_over).values()))
        self._names = self._name_meters(together, [scans[scan] for scan in self._scans])
        # Where each meter's last reading is: the index of a table, and a number of its rows.
        self._last = {
            names[own]: (index, rows)
            for index, (scan, names) in enumerate(zip(self._scans, self._names, strict=True))
            for own, rows in scan.meters.items()
        }
        self._failed = {f"{name} (file)" if name in self._last else name: error for name, error in self._failed.items()}
        self.meters: list[str] = [*self._last, *self._failed]

    @contextmanager
    def _set_aside_on_error(self, name: str, may_be_other: bool = False) -> Iterator[None]:
        try:
            yield
        except AmbiguousError:
            raise
        except InputError as error:
            (self._passed_over if may_be_other and isinstance(error, NoReadingsError) else self._failed)[name] = error

    def _scan_typed(self, table: Table) -> TableScan:
        names = number_packed_days(table.names, lambda wanted: (batch for _, batch in table.scan(wanted)))
        return TableScan(find_layout(replace(table, names=names), self._options), self._options)

    def _open_file(self, file: Path, name: str, is_alone: bool) -> dict[TableScan, str]:
        options = self._options
        if is_parquet(file):
            return {self._scan_typed(from_parquet(file)): name}
        grids = read_grids(file, options.sheet, options.encoding)
        scans, others = {}, {}
        for grid in grids:
            sheet_name = str(grid.sheet) if is_alone else f"{name}/{grid.sheet}"
            try:
                scans[TableScan(find_layout(find_table(grid), options), options)] = sheet_name
            except NoReadingsError as error:
                others[sheet_name] = len(grid.cells), error
        if not scans:
            raise max(
                others.values(), key=lambda other: other[0], default=(0, NoReadingsError(f"{file} has no sheet."))
            )[1]
        self._passed_over |= {sheet: error for sheet, (rows, error) in others.items() if rows}
        return scans if len(scans) > 1 else dict.fromkeys(scans, name)

    def _survey(self, scans: dict[TableScan, str]) -> list[TableScan]:
        """Tables with the same header are of one system, so what one shows about its dates holds for the others."""
        shown: dict[tuple[str, ...], Conventions] = defaultdict(Conventions)
        for scan in scans:
            scan.show(shown[tuple(scan.table.names)])
        surveyed = []
        for scan, name in scans.items():
            with self._set_aside_on_error(name):
                scan.survey(shown[tuple(scan.table.names)])
                scan.show(shown[tuple(scan.table.names)])
                surveyed.append(scan)
        for scan in surveyed:
            scan.settle(shown[tuple(scan.table.names)])
            if len(scan.channels) != len(surveyed[0].channels):
                raise InputError(
                    f"{scan.table.place} has the channels {listed(scan.channels)}, and {surveyed[0].table.place} has "
                    f"{listed(surveyed[0].channels)}. Read them separately."
                )
        return surveyed

    def _name_meters(self, together: str, table_names: list[str]) -> list[dict[str, str]]:
        """For each table, what its own names for meters stand for."""
        stated = [scan.layout.meter_name or name for scan, name in zip(self._scans, table_names, strict=True)]
        unnamed = [
            index for index, scan in enumerate(self._scans) if UNNAMED in scan.meters and not scan.layout.meter_name
        ]
        if self._options.meter == "none":
            stated = [together] * len(stated)
        elif unnamed and self._options.meter != "files":
            spans = [self._scans[index].span for index in unnamed]
            for index, name in zip(
                unnamed, name_meters(together, [stated[index] for index in unnamed], spans), strict=True
            ):
                stated[index] = name
        return [{own: own or name for own in scan.meters} for scan, name in zip(self._scans, stated, strict=True)]

    def read(self, names: Iterable[str] | None = None) -> Iterator[MeterDays | BadMeter]:
        """Yield the named meters in that order, or all of them. Each call is a pass over the files that have them."""
        wanted = self.meters if names is None else list(dict.fromkeys(names))
        if unknown := [name for name in wanted if name not in self._last and name not in self._failed]:
            raise InputError(f"{self._place} has no meter {listed(unknown)}. It has {listed(self.meters)}.")
        batches = self._readings({name: slot for slot, name in enumerate(wanted)})
        reached = (0, 0)
        with MeterQueue() as queue:
            for group, first in enumerate(range(0, len(wanted), GROUP_METERS)):
                members = wanted[first : first + GROUP_METERS]
                while reached < max(self._last.get(name, (0, 0)) for name in members):
                    reached, batch = next(batches)
                    queue.add(batch)
                readings = queue.pop(group)
                for slot, name in enumerate(members, first):
                    yield self._days(name, readings.get(slot))

    def _readings(self, slots: dict[str, int]) -> Iterator[tuple[tuple[int, int], pa.RecordBatch]]:
        for index, (scan, names) in enumerate(zip(self._scans, self._names, strict=True)):
            if own_slots := {own: slots[name] for own, name in names.items() if name in slots}:
                yield from (((index, rows), batch) for rows, batch in scan.readings(own_slots))

    def _days(self, name: str, readings: pa.RecordBatch | None) -> MeterDays | BadMeter:
        repairs = Repairs()
        days: MeterDays | BadMeter
        if name in self._failed:
            days = BadMeter(name, str(self._failed[name]))
        else:
            try:
                days = build_days(name, readings, self._scans[self._last[name][0]].channels, self._options, repairs)
            except InputError as error:
                days = BadMeter(name, str(error))
        self.accounts[name] = account_of(days, repairs) if isinstance(days, MeterDays) else None
        return days

    def summary(self, names: Sequence[str] | None = None) -> str:
        """One line that says what was understood of the named meters, or of all. It reads those not read yet."""
        names = self.meters if names is None else names
        for _ in self.read([name for name in names if name not in self.accounts]):
            pass
        parts = [some(list(dict.fromkeys(scan.describe() for scan in self._scans)), " | ")]
        parts += summarise({name: self.accounts[name] for name in names})
        if others := len(self.meters) - len(names):
            parts.append(f"{counted(others, 'other meter')} not counted")
        several = len(self._scans) > 1
        if several and (unnamed := [own[UNNAMED] for own in self._names if UNNAMED in own]):
            parts.append(
                f"{len(unnamed):,} files or sheets taken as {counted(len(set(unnamed)), 'meter')} (see --meter)"
            )
        if remarks := [f"{scan.table.place}: " * several + text for scan in self._scans for text in scan.remarks()]:
            parts.append(some(remarks))
        if self._passed_over:
            parts.append(f"no readings found in {listed(list(self._passed_over), 3)}")
        return " ".join(f"{self._place}: {'; '.join(parts)}.".split())


def open_meters(source: Source, options: ReadOptions | None = None) -> MeterSource:
    """Open a file, several files, a folder or a DataFrame."""
    return MeterSource(source, options or ReadOptions())


def read_days(source: Source, **options: Any) -> "Dataset":
    """Read meter data into a Dataset with a row for each meter and day: meter, date, series.

    The options are those of `ReadOptions`. What was understood is logged, and kept in `dataset.info.description`.
    """
    from datasets import Dataset, DatasetInfo

    meters = open_meters(source, ReadOptions(**options))
    tables, bad = [], []
    for days in meters.read():
        if isinstance(days, BadMeter):
            bad.append(f"Meter {days.meter} is not usable: {days.reason}")
            continue
        series = pa.array(days.series.ravel())
        for length in reversed(days.series.shape[1:]):
            series = pa.ListArray.from_arrays(np.arange(0, len(series) + 1, length, dtype=np.int32), series)
        tables.append(pa.table({"meter": [days.meter] * len(series), "date": days.dates, "series": series}))
    if not tables:
        raise InputError(some(bad, " "))
    summary = meters.summary()
    for line in (summary, *bad):
        logger.warning(line)  # the one level that is shown by default: what was assumed must not pass unseen
    # Without a fingerprint, Dataset would hash every reading to make one.
    return Dataset(pa.concat_tables(tables), DatasetInfo(description=summary), fingerprint=uuid.uuid4().hex)
