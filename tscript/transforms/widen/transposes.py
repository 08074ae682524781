"""Transposes between the rows that memory holds and vectors that each hold one column of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from tscript.nodes import Expr, Let, Shuffle, Stmt, Var


class Shuffler:
    """Each shuffle takes two vectors, and mostly stays within 128 bits, as the CPU's fast ones do."""

    def __init__(self) -> None:
        self.statements: list[Stmt] = []  # these define what the methods give

    def named(self, value: Expr, name: str = "part") -> Expr:
        if isinstance(value, Var):
            return value
        self.statements.append(let := Let(value, Var(name, value.dtype)))
        return let.var

    def columns(self, rows: Sequence[Expr]) -> list[Expr]:
        """The columns of one short row for each lane. Both counts are powers of two, and the lanes are no fewer."""
        size = rows[0].dtype.lanes
        return self._zipped([self._joined(rows[number::size]) for number in range(size)], size)

    def rows(self, columns: Sequence[Expr]) -> list[Expr]:
        """The inverse of `columns`."""
        size, lanes = len(columns), columns[0].dtype.lanes
        squares = self._zipped(list(map(self.named, columns)), size)
        if size == lanes:
            return squares
        starts = range(0, lanes, size)
        return [Shuffle((each,), tuple(range(start, start + size))) for start in starts for each in squares]

    def interleaved(self, columns: Sequence[Expr]) -> list[Expr]:
        """The rows one after another, in as many vectors as there are columns."""
        vectors = list(map(self.named, columns))
        size, lanes = len(vectors), vectors[0].dtype.lanes
        return self._zipped(vectors, lanes) if size % 2 == 0 else list(self._blended(vectors))

    def separated(self, pieces: Sequence[Expr], size: int) -> list[Expr]:
        """The inverse of `interleaved`, for two or four columns, from pieces of one length."""
        vectors = [self._joined(pieces[number::size]) for number in range(size)]
        span, lanes = pieces[0].dtype.lanes, vectors[0].dtype.lanes
        evens = [start + side + k for start in range(0, lanes, span) for side in (0, lanes) for k in range(0, span, 2)]
        for _ in range(size.bit_length() - 1):
            pairs = list(zip(vectors[::2], vectors[1::2], strict=True))
            vectors = [self.named(Shuffle(pair, tuple(k + odd for k in evens))) for odd in (0, 1) for pair in pairs]
        return vectors

    def _joined(self, pieces: Sequence[Expr]) -> Expr:
        while len(pieces) > 1:
            picks = tuple(range(2 * pieces[0].dtype.lanes))
            pieces = [Shuffle(pair, picks) for pair in zip(pieces[::2], pieces[1::2], strict=True)]
        return self.named(pieces[0], "rows")

    def _zipped(self, vectors: list[Expr], span: int) -> list[Expr]:
        """Interleaves the vectors, in each run of `span` lanes apart, by zipping their first half with their second."""
        half, lanes = len(vectors) // 2, vectors[0].dtype.lanes
        low = [start + k // 2 + k % 2 * lanes for start in range(0, lanes, span) for k in range(span)]
        zips = tuple(low), tuple(pick + span // 2 for pick in low)
        for _ in range(half.bit_length()):
            pairs = list(zip(vectors[:half], vectors[half:], strict=True))
            vectors = [self.named(Shuffle(pair, picks)) for pair in pairs for picks in zips]
        return vectors

    def _blended(self, vectors: list[Expr]) -> Iterator[Expr]:
        """With an odd number of columns, the elements of each end up in lanes that differ: permute once, then blend."""
        size, lanes = len(vectors), vectors[0].dtype.lanes
        moved = []
        for column, vector in enumerate(vectors):
            sources = {(row * size + column) % lanes: row for row in range(lanes)}
            moved.append(self.named(Shuffle((vector,), tuple(sources[lane] for lane in range(lanes)))))
        for start in range(0, size * lanes, lanes):
            result = moved[0]
            for column in range(1, size):
                picks = (lane + lanes * ((start + lane) % size == column) for lane in range(lanes))
                result = Shuffle((result, moved[column]), tuple(picks))
            yield result
