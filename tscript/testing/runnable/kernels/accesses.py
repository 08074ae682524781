"""Elements and views of arrays. Unless a kernel is risky, their indices are in range where no axis is empty."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tscript.testing.runnable.kernels.kernel import Array, Counter, Extent, Kernel, Pin, Scope, plus, tuple_text

_MOST_ARRAYS = 4
_TABLE = Extent("300")  # longer than a byte can count
_HUGE = (2**31, 2**32, 2**62, -(2**62), 2**63 - 1)
_NARROW = ("uint8", "uint8", "uint8", "int8", "uint16")


@dataclass(frozen=True)
class Element:
    array: Array
    indices: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.array.name}[{', '.join(self.indices) or '()'}]"


def shifts(counter: Counter, size: Extent) -> range:
    """What may be added to `size.scale * counter`, for an index below `size`."""
    if counter.base != size.base:
        return range(0)
    return range(-size.scale * counter.low, size.scale * (counter.high + 1) + size.extra)


def _is_tap(counter: Counter) -> bool:
    return counter.is_reduced and counter.base in ("2", "3")


class Accesses:
    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.dice, self.note = kernel, kernel.dice, kernel.note

    def target(self, scope: Scope) -> Element | None:
        """An element to store into, most often one for each iteration."""
        dice, own = self.dice, [loop.counter for loop in scope.independent]
        others = [each for each in scope.counters if each not in own and not each.is_reduced and not dice.one_in(8)]
        wanted = [each for each in scope.counters if each in own + others[: max(3 - len(own), 0)]]
        return self._element(scope, self._ordered(wanted, 8), writes=True)

    def operand(self, scope: Scope) -> Element | None:
        dice, counters = self.dice, [each for each in scope.counters if not _is_tap(each) or self.dice.one_in(3)]
        if len(counters) > 1 and (len(counters) > 2 or dice.one_in(3)) and not dice.one_in(6):
            counters.remove(dice.choice(counters[:-1] if counters[-1].is_reduced else counters))
        return self._element(scope, self._ordered(counters[-3:], 3), writes=False)

    def neighbour(self, scope: Scope, element: Element, writes: bool = False) -> Element | None:
        """Another element of the same array: a step away, mirrored, transposed or through a narrow type."""
        dice, array, indices = self.dice, element.array, list(element.indices)
        pins = self._pins(scope, array, writes)
        if pins is None or not (free := [axis for axis in range(len(indices)) if axis not in pins]):
            return None
        axis, other = dice.choice(free), dice.choice(free)
        size = array.shape[axis]
        if other != axis and array.shape[other] == size:
            self.note("transposed neighbours")
            indices[axis], indices[other] = indices[other], indices[axis]
        elif dice.one_in(2 if size == _TABLE else 12):
            indices[axis] = self._narrowed(indices[axis])
        elif dice.one_in(4):
            indices[axis] = f"{size + -1} - ({indices[axis]})"
        else:
            moving = [each for each in scope.counters if len(shifts(each, size)) > 1]
            indices[axis] = self._along(scope, moving[-1], size, is_plain=False) if moving else self.index(scope, size)
        return self._claimed(scope, array, [pins.get(axis, index) for axis, index in enumerate(indices)], pins)

    def key(self, scope: Scope, limit: Extent) -> str:
        """An index below `limit` that is read from an array."""
        kernel, dice = self.kernel, self.dice
        if kernel.is_helper:
            return "T.int32(0)"
        self.note("indices and bounds from data")
        counters = dice.sample(scope.counters, min(len(scope.counters), 1))
        known = [each for each in kernel.arrays if each.limit == limit and _fitted(each, counters)]
        if known:
            keys = known[0]
        else:
            dtype = dice.choice(("uint8", "int32") if limit == _TABLE else ("int32", "int32", "int64"))
            shape = tuple(Extent(each.base, 1, dice.choice((0, 1)) - min(each.high, 0)) for each in counters)
            keys = kernel.parameter(dtype, shape, limit)
        indices = [self._along(scope, *pair) for pair in zip(counters, keys.shape, strict=True)]
        return str(Element(keys, tuple(indices)))

    def index(self, scope: Scope, size: Extent) -> str:
        """One that follows no particular loop."""
        dice, kernel = self.dice, self.kernel
        fitting = [each for each in scope.counters if shifts(each, size)]
        if fitting and not dice.one_in(4):
            return self._along(scope, dice.choice(fitting), size)
        roll, last = dice.random(), size + -1
        if roll < 0.3:
            return self.key(scope, size)
        if roll < 0.6 or (size == _TABLE and roll < 0.8):
            self.note("indices from scalars")
            return self._narrowed(kernel.scalar(size)) if dice.one_in(5) else kernel.scalar(size)
        if not scope.counters or roll > 0.9:
            return dice.choice(("0", str(last)))
        name = dice.choice(scope.counters).name
        if size == _TABLE:
            return self._narrowed(f"{name} + {dice.choice((120, 250))}")
        moved = plus(name, dice.randint(-2, 2))
        return dice.choice((f"T.max(T.min({moved}, {last}), 0)", f"({moved}) % ({size})"))

    def view(self, scope: Scope, writes: bool) -> Array | None:
        """Declares one, of a parameter, a temporary or another view."""
        dice, text = self.dice, self.kernel.text
        sources = [each for each in self._visible(scope) if each.shape and self._pins(scope, each, writes) is not None]
        if sources and (self._is_full() or not dice.one_in(3)):
            source = dice.choice(sources)
        elif self.kernel.is_helper:
            return None
        else:
            shape = [Extent(loop.counter.base, 1, -min(loop.counter.high, 0)) for loop in scope.independent]
            shape += [Extent(dice.choice(self.kernel.bases)) for _ in range(dice.randint(1, 1 if shape else 2))]
            source = self.kernel.parameter(self.kernel.dtype, tuple(shape))
        pins = self._pins(scope, source, writes) or {}
        parts = [self._part(scope, size, pins.get(axis)) for axis, size in enumerate(source.shape)]
        if all(size is None for _, size in parts):
            parts[-1] = _slice(parts[-1][0], Extent("1"))
        first = next(axis for axis, (_, size) in enumerate(parts) if size)
        if any(size is None for _, size in parts[first:]):
            if dice.one_in(2):
                self.note("views that drop an inner axis")
            else:
                parts[first:] = [(part, size) if size else _slice(part, Extent("1")) for part, size in parts[first:]]
        region = self._claimed(scope, source, [part for part, _ in parts], pins)
        name, kept = text.fresh("V"), tuple(size for _, size in parts if size)
        is_whole = [size for _, size in parts[first + 1 :]] == list(source.shape[first + 1 :])
        self.note("views of views" if source.name != source.memory else "views")
        offset = ", offset_factor=1" * dice.one_in(2)
        text.line(f"{name} = T.match_buffer({region}, {tuple_text(kept)}, {source.dtype!r}{offset})")
        level = len(scope.independent)
        return Array(name, source.dtype, kept, source.memory, writes, source.is_contiguous and is_whole, level=level)

    def whole(self, scope: Scope, writes: bool) -> Array | None:
        """An array of which a callee may use every element."""
        usable = [each for each in self._visible(scope) if each.shape and self._pins(scope, each, writes) == {}]
        if not usable:
            return None
        array = self.dice.choice(usable)
        self._claimed(scope, array, [], {})
        return replace(array, is_writable=writes)

    def _part(self, scope: Scope, size: Extent, pinned: str | None) -> tuple[str, Extent | None]:
        """What a view takes of an axis, and its size unless that is a single index."""
        dice = self.dice
        if pinned or dice.one_in(3):
            return pinned or self.index(scope, size), None
        if dice.one_in(2):
            start, trimmed = dice.choice((0, 0, 0, 1)), dice.choice((0, 0, 0, 1))
            kept = size + -(start + trimmed)
            return (f"{start}:{size + -trimmed}", kept) if self._is_allowed(kept) else (f"0:{size}", size)
        length = dice.choice((2, 3, 4, 5, 8))
        if size.base.isdigit():
            length = min(length, size.value({}))
        starts = size + (1 - length)
        is_loose = self.kernel.is_risky and not dice.one_in(3)
        return _slice(self.kernel.scalar(size) if is_loose else self.index(scope, starts), Extent(str(length)))

    @staticmethod
    def _is_allowed(size: Extent) -> bool:
        return not size.base.isdigit() or size.value({}) > 0

    def _ordered(self, counters: list[Counter], odds: int) -> list[Counter]:
        if len(counters) < 2 or not self.dice.one_in(odds):
            return counters
        self.note("transposed accesses")
        return [*counters[:-2], counters[-1], counters[-2]] if self.dice.one_in(2) else [counters[-1], *counters[:-1]]

    def _visible(self, scope: Scope) -> list[Array]:
        return [each for each in (*self.kernel.arrays, *scope.arrays) if each.limit is None]

    def _is_full(self) -> bool:
        return self.kernel.is_helper or len(self.kernel.arrays) >= _MOST_ARRAYS

    def _element(self, scope: Scope, wanted: Sequence[Counter], writes: bool) -> Element | None:
        dice, kernel = self.dice, self.kernel
        usable = [each for each in self._visible(scope) if self._pins(scope, each, writes) is not None]
        fitting = [each for each in usable if _fitted(each, wanted)]
        local = [each for each in usable if each in scope.arrays]
        if local and not dice.one_in(2 if writes else 4):
            array = local[-1]
        elif fitting and (self._is_full() or dice.random() < (0.3 if writes else 0.65)):
            array = dice.choice(fitting)
        elif usable and (kernel.is_helper or dice.one_in(2 if self._is_full() else 16)):
            array = dice.choice(usable)
        elif kernel.is_helper:
            return None
        else:
            array = self._new_array(scope, wanted, writes)
        pins, left, indices = self._pins(scope, array, writes) or {}, list(wanted), []
        for axis, size in enumerate(array.shape):
            counter = next((each for each in left if shifts(each, size)), None)
            left = [each for each in left if each is not counter]
            if axis in pins:
                indices.append(pins[axis])
            elif counter is None or dice.one_in(24):
                indices.append(self.index(scope, size))
            else:
                indices.append(self._along(scope, counter, size, is_plain=writes and not dice.one_in(4)))
        if writes:
            kernel.written.append(array.memory)
        return self._claimed(scope, array, indices, pins)

    def _new_array(self, scope: Scope, wanted: Sequence[Counter], writes: bool) -> Array:
        dice, kernel, shape = self.dice, self.kernel, []
        own, taps = [loop.counter for loop in scope.independent], [each for each in scope.counters if _is_tap(each)]
        for counter in wanted:
            scale = dice.choice((2, 2, 3, 4)) if dice.one_in(12) else 1
            extra = 2 if taps and not writes and counter not in taps else dice.choice((1, 2)) * dice.one_in(12)
            size = Extent(counter.base, scale, extra - scale * min(counter.high, 0))
            is_looked_up = not (writes and counter in own) and dice.one_in(9)
            shape.append(dice.choice((_TABLE, Extent(dice.choice(kernel.bases)))) if is_looked_up else size)
        if _TABLE in shape:
            self.note("tables")
            shape = [_TABLE] if not (writes and own) else [size for size in shape if size != _TABLE]
        is_float = "float" in kernel.dtype
        return kernel.parameter(
            dice.choice([each for each in kernel.stored if not writes or ("float" in each) == is_float]), tuple(shape)
        )

    def _along(self, scope: Scope, counter: Counter, size: Extent, is_plain: bool | None = None) -> str:
        """An index that moves with the counter."""
        dice, kernel, room = self.dice, self.kernel, shifts(counter, size)
        is_plain = dice.one_in(2) if is_plain is None else is_plain
        scaled = counter.name if size.scale == 1 else f"{size.scale} * {counter.name}"
        if size.scale > 1:
            self.note("steps of 2 to 4 in an index")
        if kernel.is_risky and dice.one_in(6):
            return self._risky(counter, size)
        taps = [
            each for each in scope.counters if _is_tap(each) and each is not counter and int(each.base) <= len(room)
        ]
        if taps and not is_plain:
            self.note("windows")
            return plus(f"{scaled} + {dice.choice(taps).name}", room[0])
        index = plus(scaled, 0 if 0 in room and (dice.one_in(2) or is_plain) and size.scale == 1 else dice.choice(room))
        if is_plain or not dice.one_in(6):
            return index
        forms = f"{size + -1} - ({index})", f"({index}) // 2", f"T.min({index} + 1, {size + -1})"
        return dice.choice((*forms, f"T.max({index} - 1, 0)", self._narrowed(index)))

    def _risky(self, counter: Counter, size: Extent) -> str:
        dice, name = self.dice, counter.name
        self.note("an index that may be out of range")
        if dice.one_in(6):
            huge = f"T.int64({dice.choice(_HUGE)})"
            return dice.choice((f"{name} * {huge}", f"{name} + {huge} + {huge}", f"T.int32({name} + {huge})"))
        step, start = self.kernel.scalar(Extent("2")), self.kernel.scalar(Extent("2"))
        forms = f"{name} * {step}", f"{name} * {step}", f"{name} + {start}", f"{size + -1} - {name} * {step}"
        return dice.choice((*forms, f"{name} * {step} + {start}", plus(name, dice.choice((-1, 1)))))

    def _narrowed(self, index: str) -> str:
        self.note("indices of narrow types")
        return f"T.int32(T.{self.dice.choice(_NARROW)}(T.int32({index})))"

    def _pins(self, scope: Scope, array: Array, writes: bool) -> dict[int, str] | None:
        """The indices that keep the loops around an access independent, or None if none do."""
        if writes and not array.is_writable:
            return None
        loops = scope.independent[array.level :]
        held = [pin for loop in loops if (pin := loop.pins.get(array.memory))]
        if any(pin.array.name != array.name for pin in held):
            return None
        pins = {pin.axis: pin.index for pin in held}
        for loop in loops if writes else ():
            if loop.pins.get(array.memory):
                continue
            free = [axis for axis, size in enumerate(array.shape) if axis not in pins and shifts(loop.counter, size)]
            if array.memory in loop.pins or not free:
                return None
            size = array.shape[free[0]]
            scaled = loop.counter.name if size.scale == 1 else f"{size.scale} * {loop.counter.name}"
            pins[free[0]] = plus(scaled, min(shifts(loop.counter, size), key=abs))
        return pins

    def _claimed(self, scope: Scope, array: Array, indices: Sequence[str], pins: dict[int, str]) -> Element:
        """Records the access in the independent loops around it."""
        for loop in scope.independent[array.level :]:
            own = (Pin(array, axis, index) for axis, index in pins.items() if loop.counter.name in index.split())
            loop.pins.setdefault(array.memory, next(own, None))
        return Element(array, tuple(indices))


def _fitted(array: Array, counters: Sequence[Counter]) -> bool:
    return len(array.shape) == len(counters) and all(map(shifts, counters, array.shape))


def _slice(start: str, size: Extent) -> tuple[str, Extent]:
    return f"{start} : {start} + {size}", size
