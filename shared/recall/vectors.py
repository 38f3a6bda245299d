"""Nearest vectors: sign bits in memory choose a few, whose bytes in the store then rank them."""

import json
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from shared.recall.tables import PLACE_BITS, PLACE_MASK, Bounds, Tables

Vector = NDArray[np.float32]

_SIGN_WORDS = 6  # 384 bits. A longer vector gives its first ones, which keeps memory fixed
_LOAD_BATCH = 4000
_BLOCK = 1 << 15  # rows at a time, to stay in the processor's cache
_SHORTLIST = 4  # times as many as are wanted
_SAMPLE = 64


def signs_of(vector: Vector) -> bytes:
    return np.packbits(vector > 0).tobytes()[: _SIGN_WORDS * 8].ljust(_SIGN_WORDS * 8, b"\0")


def bytes_of(vector: Vector) -> bytes:
    scale = 127 / (np.abs(vector).max() or 1)
    return bytes(np.rint(vector * scale).astype(np.int8))


def _look_up(table: NDArray[np.bool_], numbers: bytearray) -> NDArray[np.bool_]:
    """A number past the table's end meets its last cell."""
    blocks = np.array_split(np.frombuffer(numbers, np.int32), len(numbers) // 4 // _BLOCK + 1)
    return np.concatenate([table.take(block, mode="clip") for block in blocks])


class Signs:
    """Every vector's sign bits, column by column. A bytearray grows without being copied."""

    def __init__(self, tables: Tables) -> None:
        self.tables = tables
        self.clear()

    def clear(self) -> None:
        self._serial = 0
        self._seqs, self._places = bytearray(), bytearray()
        self._columns = [bytearray() for _ in range(_SIGN_WORDS)]

    def __len__(self) -> int:
        return len(self._seqs) // 4

    def load_more(self) -> bool:
        """Read a batch of those that are new. True if more may follow."""
        serial, keys, signs = self.tables.row(
            "SELECT max(serial), json_group_array(key), group_concat(hex(signs), '') FROM"
            " (SELECT serial, key, signs FROM vectors INDEXED BY vector_signs"
            "  WHERE serial > :serial ORDER BY serial LIMIT :batch)",
            serial=self._serial,
            batch=_LOAD_BATCH,
        )
        if serial is None:
            return False
        new = np.array(json.loads(keys), np.int64)
        self._serial = serial
        self._seqs += (new >> PLACE_BITS).astype(np.int32).tobytes()
        self._places += (new & PLACE_MASK).astype(np.int32).tobytes()
        words = np.frombuffer(bytes.fromhex(signs), np.uint64).reshape(-1, _SIGN_WORDS)
        for column, values in zip(self._columns, words.T, strict=True):
            column.extend(values.tobytes())
        return len(new) == _LOAD_BATCH

    def distances(self, vector: Vector) -> NDArray[np.uint16]:
        total = np.zeros(len(self), np.uint16)
        wanted = np.frombuffer(signs_of(vector), np.uint64)
        for start in range(0, len(self), _BLOCK):
            block = slice(start, start + _BLOCK)
            for column, word in zip(self._columns, wanted, strict=True):
                total[block] += np.bitwise_count(np.frombuffer(column, np.uint64)[block] ^ word)
        return total

    def allowed(self, bounds: Bounds, among: list[int] | None) -> NDArray[np.bool_]:
        seqs = bounds.barred if among is None else [key >> PLACE_BITS for key in among]
        table = np.full(max(seqs, default=0) + 2, among is None)
        table[seqs] = among is not None
        places = np.frombuffer(bounds.places, np.bool_)
        return _look_up(table, self._seqs) & _look_up(places, self._places)

    def keys(self, rows: NDArray[np.intp]) -> list[int]:
        seqs, places = np.frombuffer(self._seqs, np.int32), np.frombuffer(self._places, np.int32)
        return list((seqs[rows].astype(np.int64) << PLACE_BITS | places[rows]).tolist())


class Nearness:
    """How near one question lies to the messages."""

    def __init__(self, signs: Signs, vector: Vector, unrelated: float) -> None:
        self._signs, self._vector = signs, vector
        self._distances = signs.distances(vector)
        self._cosines: dict[int, float] = {}
        self._unrelated = unrelated
        self._usual: float | None = None

    def nearest(self, bounds: Bounds, among: list[int] | None, count: int) -> list[int]:
        rows = np.flatnonzero(self._signs.allowed(bounds, among))
        sample = self._signs.keys(rows[:: len(rows) // _SAMPLE + 1])
        if len(rows) > _SHORTLIST * count:
            rows = rows[
                np.argpartition(self._distances[rows], _SHORTLIST * count)[: _SHORTLIST * count]
            ]
        keys = self._signs.keys(rows)
        self._measure([*keys, *sample])
        if self._usual is None:
            # Where all messages sound alike, sounding alike proves nothing. The model's own level
            # for unrelated texts stands in while the store is too small to tell.
            cosines = [self._cosines[key] for key in sample if key in self._cosines]
            self._usual = float(np.median(cosines + [self._unrelated] * (len(cosines) // 4 + 3)))
        keys = [key for key in keys if key in self._cosines]
        return sorted(keys, key=self._cosines.__getitem__, reverse=True)[:count]

    def similarity(self, keys: Iterable[int]) -> dict[int, float]:
        """From 0 for the usual message to 1 for the same meaning, for those that have a vector."""
        self._measure(keys := list(keys))
        usual = min(self._usual or 0, 0.95)
        cosines = self._cosines
        return {key: (cosines[key] - usual) / (1 - usual) for key in keys if key in cosines}

    def _measure(self, keys: Iterable[int]) -> None:
        if not (new := set(keys) - self._cosines.keys()):
            return
        found, packed = self._signs.tables.row(
            "SELECT json_group_array(value), ifnull(group_concat(hex(vector), ''), '')"
            " FROM json_each(:keys) CROSS JOIN vectors ON vectors.key = value"
            " WHERE length(vector) = :size",
            keys=json.dumps(list(new)),
            size=len(self._vector),
        )
        matrix = np.frombuffer(bytes.fromhex(packed), np.int8).astype(np.float32)
        matrix = matrix.reshape(-1, len(self._vector))
        # einsum, because `@` would wake BLAS and its threads.
        lengths = np.sqrt(np.einsum("ij,ij->i", matrix, matrix)).clip(1)
        cosines = np.einsum("ij,j->i", matrix, self._vector) / lengths
        self._cosines.update(zip(json.loads(found), cosines.tolist(), strict=True))
