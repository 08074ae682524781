"""A small model of the target, for choosing the shape of a register tile."""

from __future__ import annotations

_TYPICAL_COUNT = 480  # stands for a symbolic one; many shapes divide it, so padding does not decide
ACCUMULATORS_IN_FLIGHT = 10  # two units with a latency of four or five cycles
_MAX_ROWS = 8  # each has an address of its own, and the first cache has only so many ways


def tile_shape(
    rows: int | None, columns: int | None, lanes: int, accumulators: int, operands: int, vector_bits: int
) -> tuple[int, int]:
    """The rows and columns of the tile that wastes least on padding, loads and waiting."""
    registers = 32 if vector_bits == 512 else 16
    rows, columns = rows or _TYPICAL_COUNT, columns or _TYPICAL_COUNT
    while lanes > 4 and lanes // 2 >= columns:
        lanes //= 2

    def cost(shape: tuple[int, int]) -> float:
        height, vectors = shape
        tiles = -(-rows // height) * -(-columns // (vectors * lanes))
        # A panel comes from the second cache, so its loads count double.
        loads = height + 2 * vectors * operands
        return tiles * (max(height * vectors * accumulators, ACCUMULATORS_IN_FLIGHT) + loads / 3)

    shapes = [
        (height, vectors)
        for vectors in range(1, 5)
        for height in range(1, _MAX_ROWS + 1)
        if height * vectors * accumulators + vectors * operands + 2 <= registers
    ]
    height, vectors = min(shapes or [(1, 1)], key=cost)
    return height, vectors * lanes
