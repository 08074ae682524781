"""A function as blocks of steps over numbered registers."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tscript.analysis.results import result_of
from tscript.core.diagnostics import ScriptError, Span
from tscript.core.trampoline import Task
from tscript.interpreter.threads import Grid, Thread
from tscript.nodes import Call, Node, PrimFunc, Reducer, Var

Frame = list[Any]  # the registers of one call
Step = Callable[[Frame], None]
# The first registers. The arguments follow.
ALWAYS, RESULT, RACES, FIRST_ARGUMENT = range(4)


# What the threads that have come to one place of a kernel do together.
Collective = Callable[[Grid, list[Thread]], None]


class Invocation(NamedTuple):
    callee: str
    arguments: list[int]
    result: int


@dataclass(eq=False)
class Launch:
    """A GPU kernel whose threads depend on each other. Each starts at `entry`, with a copy of the host's registers."""

    entry: Block
    extents: dict[str, int]  # for each axis, the register of its extent
    indices: dict[str, int]  # and that of a thread's index along it
    warp_size: int
    implies_barriers: bool  # around each of its steps
    has_shuffles: bool
    span: Span | None
    axes: dict[Node, str] = field(default_factory=dict)  # those of its variables


@dataclass(slots=True, eq=False)
class Block:
    """Steps, then perhaps a call, a launch or a collective, then a jump on a register's truth. None returns."""

    steps: list[Step] = field(default_factory=list)
    call: Invocation | None = None
    launch: Launch | None = None
    collective: Collective | None = None
    order: int = 0  # grows along the script
    condition: int = ALWAYS
    if_true: Block | None = None
    if_false: Block | None = None


class Code:
    """Each value of the script gets a register of its own, so only those of mutable locals ever need copying."""

    def __init__(self, func: PrimFunc, functions: Mapping[str, PrimFunc], kernels: Mapping[str, PrimFunc]) -> None:
        """`kernels` are the functions that a host may launch by name."""
        self.func, self.functions, self.kernels = func, functions, kernels
        self.result = result_of(func)
        # Lowering may read what was never written, where that cannot change a result.
        self.is_source = "tscript.lowered" not in func.attrs.keys
        self.registers: Frame = [True, None, None] + [None] * len(func.params)  # as a call starts with them
        self.entry = self.block = Block()
        self.spans: dict[Step | Collective, Span | None] = {}
        self.span = func.span  # of what is being translated
        self.names: dict[Node, int] = {}  # the variables and the buffers in scope
        self.matched: dict[Node, int] = {}  # the view behind each pointer that a match defines
        self.mutable: set[int] = set()
        # Inside a kernel: its launch, what translates a call of a collective, and the last "reduce_scope".
        self.launch: Launch | None = None
        self.collective: Callable[[Call], Task[int]] | None = None
        self.reducer: Reducer | None = None

    def register(self, value: Any = None) -> int:
        self.registers.append(value)
        return len(self.registers) - 1

    def variable(self, var: Var) -> int:
        if var not in self.names:
            raise ScriptError(f"`{var.name}` is used, but nothing gives it a value", self.span)
        return self.names[var]

    @contextmanager
    def scope(self) -> Iterator[None]:
        count = len(self.names)
        yield
        while len(self.names) > count:
            self.names.popitem()

    def add(self, step: Step) -> None:
        self.block.steps.append(step)
        self.spans[step] = self.span

    def apply(self, function: Callable[..., Any], *operands: int) -> int:
        """The register of `function(*operands)`."""
        out = self.register()
        if len(operands) == 2:
            first, second = operands

            def step(frame: Frame) -> None:
                frame[out] = function(frame[first], frame[second])

        elif len(operands) == 1:
            (only,) = operands

            def step(frame: Frame) -> None:
                frame[out] = function(frame[only])

        else:

            def step(frame: Frame) -> None:
                frame[out] = function(*[frame[operand] for operand in operands])

        self.add(step)
        return out

    def pack(self, operands: list[int]) -> int:
        """The register of a tuple of the operands."""
        return self.apply(lambda *values: values, *operands)

    def copy(self, source: int, target: int | None = None) -> int:
        out = self.register() if target is None else target

        def step(frame: Frame) -> None:
            frame[out] = frame[source]

        self.add(step)
        return out

    def jump(self, target: Block | None, then: Block | None = None) -> None:
        """End the block, and go on writing in `then`."""
        self.block.if_true, order = target, self.block.order + 1
        self.block = then or Block()
        self.block.order = order

    def start(self, block: Block) -> Block:
        """End the block with a jump to this one, and go on writing there."""
        self.jump(block, block)
        return block

    def branch(self, condition: int, otherwise: Block | None = None) -> Block:
        """Go on writing what runs if the condition holds. Gives the block that runs if it does not."""
        otherwise = otherwise or Block()
        self.block.condition, self.block.if_false = condition, otherwise
        self.start(Block())
        return otherwise

    def together(self, collective: Collective) -> None:
        self.block.collective, self.spans[collective] = collective, self.span
        self.start(Block())

    def call(self, callee: str, arguments: list[int]) -> int:
        self.block.call = call = Invocation(callee, arguments, self.register())
        self.start(Block())
        return call.result
