"""Moving lanes about, in the forms that both gcc and clang make few instructions of."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from tscript.backend_c.code import Code, Level, called, compound, literal, prefixed
from tscript.backend_c.function_writer import Writer, lane_of
from tscript.backend_c.types import computed_as, padded
from tscript.core import dtypes
from tscript.core.dtypes import INT32, DType

REGISTER_BYTES = 16


def vector_of(writer: Writer, lanes: Sequence[Code], dtype: DType) -> Code:
    """A vector of these scalars. C converts each to the type of a lane."""
    texts = [f"-(int32_t){lane.at(Level.UNARY)}" if dtype.kind == "bool" else lane.text for lane in lanes]
    return compound(f"(({writer.unit.c_type(dtype)}){{{', '.join(texts)}}})", dtype, Level.POSTFIX, *lanes)


def shuffle(writer: Writer, vectors: Sequence[Code], picks: Sequence[int], dtype: DType) -> Code:
    lanes = [(vector, lane) for vector in map(writer.named, vectors) for lane in range(vector.dtype.lanes)]
    chosen = [lane_of(*lanes[pick]) for pick in picks]
    if not dtype.is_vector:
        return chosen[0]
    sources = list(dict.fromkeys(lanes[pick][0] for pick in picks))
    size = padded(sources[0].dtype.lanes)
    if len(sources) > 2 or size == 1 or padded(sources[-1].dtype.lanes) != size:
        return vector_of(writer, chosen, dtype)
    places = [sources.index(lanes[pick][0]) * size + lanes[pick][1] for pick in picks]
    places = (places * 2)[: padded(dtype.lanes)]
    first, second = writer.mask(sources[0]), writer.mask(sources[-1])
    if is_short(first.dtype):
        first = second = writer.named(in_register(writer, first, second))
    whole = padded(first.dtype.lanes)
    is_slice = places == list(range(places[0], places[0] + len(places)))
    if len(places) >= whole or (is_slice and not is_short(dtype)):
        return _builtin(first, second, places, dtype)
    # gcc needs the result to be as long as the operands.
    return low_lanes(writer, _builtin(first, second, [*places, *[-1] * (whole - len(places))], first.dtype), dtype)


def _builtin(first: Code, second: Code, places: Sequence[int], dtype: DType) -> Code:
    return called("__builtin_shufflevector", dtype, first, second, *(literal(place, INT32) for place in places))


def _bytes(dtype: DType) -> int:
    return padded(dtype.lanes) * computed_as(dtype.element).bytes


def is_short(dtype: DType) -> bool:
    """Whether it is a vector that fills only a part of a register, on which gcc does most work lane by lane."""
    return dtype.is_vector and dtype.kind != "bool" and _bytes(dtype) < REGISTER_BYTES


def _word(dtype: DType) -> DType:
    return dtypes.dtype(f"uint{_bytes(dtype) * 8}")


def in_register(writer: Writer, *shorts: Code) -> Code:
    """Short vectors side by side, and then zeros."""
    dtype = shorts[0].dtype
    word, result = _word(dtype), dtype.with_lanes(REGISTER_BYTES // computed_as(dtype.element).bytes)
    words = [prefixed(f"({writer.unit.c_type(word)})", vector, word) for vector in shorts]
    joined = vector_of(writer, words, word.with_lanes(REGISTER_BYTES // word.bytes))
    return prefixed(f"({writer.unit.c_type(result)})", joined, result)


def low_lanes(writer: Writer, vector: Code, dtype: DType) -> Code:
    if not is_short(dtype):
        return _builtin(named := writer.named(vector), named, range(padded(dtype.lanes)), dtype)
    # As an integer, or gcc would merge this with the shuffle that made the vector.
    words = _word(dtype).with_lanes(_bytes(vector.dtype) // _bytes(dtype))
    first = lane_of(Code(f"({prefixed(f'({writer.unit.c_type(words)})', vector, words)})", words), 0)
    return prefixed(f"({writer.unit.c_type(dtype)})", first._replace(depth=vector.depth + 1), dtype)


def run_starts(offsets: Sequence[int], length: int) -> list[int]:
    """Where runs of this length start that hold all the offsets, and lie between the least and the greatest.

    Runs that share one element put the elements of most strides in lanes that differ, which `from_runs` makes use of.
    """
    least, last = min(offsets), max(offsets) + 1 - length
    overlapping, adjacent = ([*range(least, last, step), last] for step in (length - 1, length))
    return min(overlapping, adjacent, key=len)


def from_pieces(
    writer: Writer, run_at: Callable[[int], Code], offsets: Sequence[int], source: DType, target: DType
) -> Code:
    """Narrow integers at these offsets, each in the high bits of a lane of `target`, whose low bits are undefined.

    Each 16 bytes of the result come from runs of 16 bytes of their own, since x86 shuffles bytes only that far.
    """
    length, slots = REGISTER_BYTES // source.bytes, target.bits // source.bits
    count, last = length // slots, max(offsets) + 1 - length
    pieces = [offsets[start : start + count] for start in range(0, len(offsets), count)]
    starts = [[min(start, last) for start in range(min(piece), max(piece) + 1, length)] for piece in pieces]
    whole = source.with_lanes(length * len(pieces))
    runs = [_joined(writer, list(map(run_at, firsts))) for firsts in zip(*starts, strict=True)]
    places = {}  # for each place in the result, its run and its place in that
    for number, (piece, firsts) in enumerate(zip(pieces, starts, strict=True)):
        for lane, offset in enumerate(piece):
            run = next(run for run, first in enumerate(firsts) if first <= offset < first + length)
            places[number * length + (lane + 1) * slots - 1] = run, number * length + offset - firsts[run]
    merged = runs[0]
    for run in range(min(1, len(runs) - 1), len(runs)):
        picks = list(range(whole.lanes))
        for place, (home, lane) in places.items():
            if home == run or (home, run) == (0, 1):
                picks[place] = lane + whole.lanes * (home > 0)
        merged = writer.named(_builtin(merged, runs[run], picks, whole))
    return prefixed(f"({writer.unit.c_type(target)})", merged, target)


def _joined(writer: Writer, vectors: list[Code]) -> Code:
    while len(vectors) > 1:
        dtype = vectors[0].dtype.with_lanes(2 * vectors[0].dtype.lanes)
        vectors = [_builtin(a, b, range(dtype.lanes), dtype) for a, b in zip(vectors[::2], vectors[1::2], strict=True)]
    return writer.named(vectors[0])


def from_runs(writer: Writer, runs: dict[int, Code], offsets: Sequence[int], dtype: DType) -> Code:
    """The elements at these offsets, from vectors of consecutive ones that are keyed by their first."""
    length = next(iter(runs.values())).dtype.lanes
    homes = [next(start for start in runs if start <= offset < start + length) for offset in offsets]
    lanes = [offset - home for offset, home in zip(offsets, homes, strict=True)]
    # Blends, which keep each element in its lane, and one permutation cost less than a permutation for each run.
    blends = len(set(lanes)) == len(lanes) and len(runs) > 1 and dtype.bits >= 32
    (first, merged), *others = runs.items()
    places = [lane if home == first else 0 for lane, home in zip(lanes, homes, strict=True)]  # in `merged`
    for start, run in others:
        picks = list(range(length))
        for number, (lane, home) in enumerate(zip(lanes, homes, strict=True)):
            target = lane if blends else number
            if home <= start:
                picks[target] = length + lane if home == start else places[number]
            places[number] = target
        merged = shuffle(writer, [merged, run], picks, run.dtype)
    return merged if places == list(range(length)) else shuffle(writer, [merged], places, dtype)
