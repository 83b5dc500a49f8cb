"""Named columns that can be scanned again and again in bounded memory, whatever file they came from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from gridlm._common import InputError
from gridlm.datasets_scripts.cells import as_text, clean, distinct_texts, is_text
from gridlm.datasets_scripts.grids import Grid, first_bytes
from gridlm.datasets_scripts.read_errors import counted, listed
from gridlm.datasets_scripts.vocabulary import find_name

BATCH_CELLS = 1_500_000


@dataclass(frozen=True)
class Table:
    """A Parquet file, or any other table packed as Parquet in memory, where it takes a fraction of its size."""

    place: str  # for messages
    names: list[str]
    parquet: Path | pa.Buffer
    first_line: int = 1
    preamble: list[list[str]] = field(default_factory=list)  # the rows above the header
    sheet: str | None = None
    separator: str | None = None
    encoding: str | None = None

    def scan(self, columns: Sequence[int] | None = None) -> Iterator[tuple[int, dict[int, pa.Array]]]:
        """Yield batches of rows: the index of the first, and the columns by position."""
        columns = range(len(self.names)) if columns is None else sorted(set(columns))
        try:
            with pq.ParquetFile(self.parquet) as file:
                fields, metadata = list(file.schema_arrow), file.metadata
            names = [fields[column].name for column in columns]
            texts = [fields[column].name for column in columns if is_text(fields[column].type)]
            with pq.ParquetFile(
                self.parquet, metadata=metadata, read_dictionary=texts, buffer_size=2**16, pre_buffer=False
            ) as file:
                start = 0
                for batch in file.iter_batches(BATCH_CELLS // max(len(names), 3), columns=names, use_threads=False):
                    yield start, dict(zip(columns, batch.columns, strict=True))
                    start += len(batch)
        except (pa.ArrowException, OSError) as error:
            raise _damaged(self.place, error) from None

    def whole(self) -> list[pa.Array]:
        return [column.combine_chunks() for column in pq.ParquetFile(self.parquet).read().columns]

    def with_columns(self, names: list[str], columns: Sequence[pa.Array]) -> "Table":
        return replace(self, names=names, parquet=pack(columns))

    def where(self, row: int) -> str:
        return f"{'line' if self.first_line > 1 or self.encoding else 'row'} {self.first_line + row}"


def _damaged(place: str, error: Exception) -> InputError:
    cause = " ".join(str(error).split())
    return InputError(f"{place} is damaged or cut short ({cause}). Export or copy it again.")


def pack(columns: Sequence[pa.Array | pa.ChunkedArray]) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    table = pa.table(list(columns), names=[str(index) for index in range(len(columns))])
    pq.write_table(table, sink, compression="zstd", write_statistics=False)
    return sink.getvalue()


def is_parquet(path: Path) -> bool:
    return first_bytes(path).startswith(b"PAR1")


def from_parquet(path: Path) -> Table:
    try:
        names = pq.read_schema(path).names
    except (pa.ArrowException, OSError) as error:
        raise _damaged(str(path), error) from None
    if len(set(names)) < len(names):
        raise InputError(f"{path} has two columns of the same name. Rename one.")
    # A partitioned folder keeps a column in its path, as in meter=17/part-0.parquet.
    partitions = [part.split("=", 1) for part in path.parent.parts if "=" in part]
    return Table(str(path), ["" if "__index" in name else clean(name) for name in names], path, preamble=partitions)


def from_frame(frame: pd.DataFrame, place: str) -> Table:
    series = [frame.iloc[:, index] for index in range(frame.shape[1])]
    names = [" ".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    for level, name in enumerate(frame.index.names):
        index = frame.index.get_level_values(level)
        if name not in frame.columns and (name is not None or not pd.api.types.is_numeric_dtype(index)):
            series.append(index.to_series())
            names.append(as_text(name))
    return Table(place, list(map(clean, names)), pack([_to_arrow(column) for column in series]))


def _to_arrow(column: pd.Series) -> pa.Array:
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.start_time
    if column.dtype == object:  # cells of any type, and stamps that each keep their own UTC offset
        return pa.array(["" if cell is pd.NaT or cell is pd.NA else as_text(cell) for cell in column], pa.string())
    return pa.array(column, from_pandas=True)


def from_grid(grid: Grid, names: list[str], first_row: int, preamble: list[list[str]]) -> Table:
    """The rows from `first_row` on, under a name for each of the grid's columns."""
    body = grid.cells.slice(first_row)
    width = max((index + 1 for index, name in enumerate(names) if name), default=len(names))
    for column in body.columns[width:] if grid.separator else []:
        filled = pc.not_equal(pc.utf8_trim_whitespace(column), "")
        if (row := pc.index(filled, True).as_py()) >= 0:
            raise InputError(
                f"{grid.place}, line {first_row + row + 1}: there are more cells than the header has names, so "
                f"{column[row].as_py()[:40]!r} belongs to no column. Quote cells that have {grid.separator!r} in them, "
                "or complete the header."
            )
    return Table(
        grid.place, names, pack(body.columns), first_row + 1, preamble, grid.sheet, grid.separator, grid.encoding
    )


def stack(columns: Sequence[pa.Array]) -> pa.Array:
    """The columns end to end, as text if any of them is."""
    if len(columns) == 1:
        return columns[0]
    if len({column.type for column in columns}) > 1 or pa.types.is_dictionary(columns[0].type):
        kind = pa.string() if any(is_text(column.type) for column in columns) else pa.float64()
        columns = [column.cast(kind, safe=False) for column in columns]
    return pa.concat_arrays(columns)


def combine_codes(codes: Sequence[np.ndarray]) -> np.ndarray:
    """One code for each distinct combination of several columns' codes, in order of first appearance."""
    combined = codes[0]
    for more in codes[1:]:
        combined = pd.factorize(combined.astype(np.int64) * (int(more.max(initial=0)) + 1) + more)[0]
    return combined


def one_row_each(codes: np.ndarray) -> np.ndarray:
    """For each code, a row that has it."""
    rows = np.zeros(codes.max(initial=-1) + 1, np.int64)
    rows[codes] = np.arange(len(codes))
    return rows


def joined_texts(columns: Sequence[pa.Array]) -> tuple[np.ndarray, list[str]]:
    """Each row's index into the distinct texts that several columns spell together."""
    parts = [distinct_texts(column) for column in columns]
    if len(parts) == 1:
        return parts[0]
    codes = combine_codes([part_codes for part_codes, _ in parts])
    return codes, [" ".join(texts[own[row]] for own, texts in parts).strip() for row in one_row_each(codes)]


def named_column(table: Table, wanted: str, flag: str) -> int:
    found = find_name(wanted, table.names)
    if len(found) != 1:
        raise InputError(
            f"{table.place}: {flag} {wanted} matches {counted(len(found), 'column')}. "
            f"Give one of {listed([table.names[index] for index in found] or table.names, 12)}."
        )
    return found[0]
