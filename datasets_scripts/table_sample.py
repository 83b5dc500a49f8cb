"""The first rows of a table, and what kind of values each of its columns holds."""

import re
from functools import cache

import pyarrow as pa

from gridlm.datasets_scripts.cells import as_text, clean, distinct, is_text, looks_missing, looks_numeric
from gridlm.datasets_scripts.read_errors import NoReadingsError
from gridlm.datasets_scripts.tables import Table
from gridlm.datasets_scripts.time_columns import Columns


def _some_texts(values: pa.Array) -> list[str]:
    texts = (clean(as_text(value)) for value in values[:60].to_pylist())
    return [text for text in texts if not looks_missing(text)]


class Sample:
    """What a table's layout is judged on."""

    def __init__(self, table: Table) -> None:
        self.table = table
        self.columns: Columns = next(table.scan(), (0, {}))[1]
        if not self.columns:
            raise NoReadingsError(f"{table.place} has no rows. Give a file of meter readings.")
        self.rows = len(self.columns[0])
        columns = self.columns  # these hold no reference to the sample, so that it is freed at once
        self.distinct = encoded = cache(lambda column: distinct(columns[column]))
        self.texts = cache(lambda column: _some_texts(encoded(column)[1]))

    def count(self, column: int) -> int:
        return len(self.distinct(column)[1])

    def is_numeric(self, column: int) -> bool:
        """True for an empty column too."""
        kind = self.columns[column].type
        if not is_text(kind):
            return pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind)
        texts = self.texts(column)
        return 2 * sum(map(looks_numeric, texts)) >= len(texts)

    def has_fractions(self, column: int) -> bool:
        return any(re.fullmatch(r"-?\d*[.,]\d+", text) for text in self.texts(column))
