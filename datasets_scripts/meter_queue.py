"""Regroup readings by meter in bounded memory, in whatever order the files have them."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import pairwise
from typing import IO

import numpy as np
import pyarrow as pa

GROUP_METERS = 16  # meters that are stored and fetched together, so that a spill has few pieces
MEMORY_BYTES = 2**27
SORTED_BYTES = (
    2**25
)  # readings are sorted into groups this many at a time, or a large fleet would make countless pieces
_READING = pa.ipc.IpcReadOptions(use_threads=False)  # handing a piece to threads costs ten times its reading


def _by_key(readings: pa.RecordBatch, keys: np.ndarray) -> Iterator[tuple[int, pa.RecordBatch]]:
    """Split readings by a key, keeping their order."""
    if (keys[1:] < keys[:-1]).any():
        order = np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable")  # a radix sort for small keys
        readings, keys = readings.take(order), keys[order]
    starts = np.r_[0, np.flatnonzero(keys[1:] != keys[:-1]) + 1, len(keys)].tolist()
    for start, stop in pairwise(starts):
        yield int(keys[start]), readings[start:stop]


class MeterQueue(ExitStack):
    """Holds readings until their meters are complete. What does not fit in memory waits in a temporary file."""

    def __init__(self) -> None:
        super().__init__()
        self._unsorted: list[pa.RecordBatch] = []
        self._held: dict[int, list[pa.RecordBatch]] = defaultdict(list)
        self._held_bytes: dict[int, int] = defaultdict(int)
        self._spilled: dict[int, list[tuple[int, int]]] = defaultdict(list)  # offset and size
        self._file: IO[bytes] | None = None

    def add(self, readings: pa.RecordBatch) -> None:
        """Take readings whose `meter` column numbers the meters in the order that they will be asked for."""
        if len(readings):
            self._unsorted.append(readings)
        if sum(part.nbytes for part in self._unsorted) > SORTED_BYTES:
            self._sort()

    def _sort(self) -> None:
        if not self._unsorted:
            return
        if sum(self._held_bytes.values()) > MEMORY_BYTES - 2 * SORTED_BYTES:
            self._spill()
        readings, self._unsorted = pa.concat_batches(self._unsorted), []
        bytes_each = readings.nbytes // len(readings)
        for group, part in _by_key(readings, readings["meter"].to_numpy() // GROUP_METERS):
            self._held[group].append(part)
            self._held_bytes[group] += bytes_each * len(part)

    def _spill(self) -> None:
        if self._file is None:
            self._file = self.enter_context(tempfile.TemporaryFile(prefix="gridlm-"))  # noqa: SIM115
        for group, parts in self._held.items():
            sink = pa.BufferOutputStream()
            options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
            with pa.ipc.new_stream(sink, parts[0].schema, options=options) as writer:
                writer.write_batch(pa.concat_batches(parts))
            self._spilled[group].append((self._file.seek(0, 2), self._file.write(sink.getvalue())))
        self._held.clear()
        self._held_bytes.clear()

    def pop(self, group: int) -> dict[int, pa.RecordBatch]:
        """The readings of each meter of a group."""
        self._sort()
        parts = []
        for offset, size in self._spilled.pop(group, []):
            assert self._file is not None
            self._file.seek(offset)
            parts.append(pa.ipc.open_stream(self._file.read(size), options=_READING).read_next_batch())
        parts += self._held.pop(group, [])
        self._held_bytes.pop(group, None)
        if not parts:
            return {}
        readings = pa.concat_batches(parts)
        first = group * GROUP_METERS
        return {first + key: part for key, part in _by_key(readings, readings["meter"].to_numpy() - first)}
