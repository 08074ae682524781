"""Expressions, buffers and attribute values as text, with only the brackets that are needed."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import takewhile
from keyword import iskeyword
from typing import Any

from tscript import nodes as n
from tscript import ops
from tscript.core.dtypes import BOOL, FLOAT32, INT32
from tscript.dialects.records import UNDECLARED_VIEW
from tscript.nodes import tiles
from tscript.nodes.build import operand_type
from tscript.nodes.folding import fold, is_constant, value_of
from tscript.ops.records import BINARY_PRECEDENCE, PREFIX_PRECEDENCE, Precedence, Rule, Written
from tscript.writing.literals import lanes, plain, quoted, type_argument
from tscript.writing.page import Page, identifier

# A piece of text, a node, or a node with the loosest precedence that it may have without brackets.
Piece = str | n.Node | tuple[n.Node, int]
Layout = tuple[int, list[Piece]]
_ATOM = Precedence.ATOM
_LONGEST_NESTED_RUN = 64
_BITS = frozenset((ops.BIT_AND, ops.BIT_OR, ops.BIT_XOR, ops.BIT_NOT, ops.SHIFT_LEFT, ops.SHIFT_RIGHT))


def text(page: Page, *pieces: Piece) -> str:
    out: list[str] = []
    unfinished: list[Iterator[Any]] = [iter(pieces)]  # the rest of the pieces of each node on the way down
    while unfinished:
        for item in unfinished[-1]:
            kind, loosest = type(item), 0
            if kind is tuple:
                item, loosest = item
                kind = type(item)
            if kind is str:
                out.append(item)
            elif kind is n.Var:
                out.append(page.variable(item))
            elif kind is n.IntImm:
                out.append(str(item.value) if item.dtype is INT32 else _typed_integer(item))
            else:
                precedence, parts = LAYOUTS[kind](page, item, loosest)
                unfinished.append(iter(("(", *parts, ")") if precedence < loosest else parts))
                break
        else:
            unfinished.pop()
    return "".join(out)


def listing(items: Iterable[Piece | list[Piece]]) -> list[Piece]:
    """The items with commas between them."""
    pieces: list[Piece] = []
    for item in items:
        if isinstance(item, list):
            pieces += item
        else:
            pieces.append(item)
        pieces.append(", ")
    return pieces[:-1]


def as_tuple(items: Sequence[Piece]) -> list[Piece]:
    return ["(", *listing(items), ",)" if len(items) == 1 else ")"]


def explicit(node: n.Node) -> Piece:
    """A node where a bare literal would read as one of Python's own values."""
    if isinstance(node, n.StringImm):
        return f"T.StringImm({quoted(node.value)})"
    return _typed_integer(node) if isinstance(node, n.IntImm) else node


def _is_bare(node: n.Node) -> bool:
    return type(node) is n.IntImm and node.dtype is INT32


def _typed_integer(node: n.IntImm) -> str:
    return f"T.{node.dtype.name}({bool(node.value) if node.dtype is BOOL else node.value})"


def _float(page: Page, node: n.FloatImm, loosest: int) -> Layout:
    digits = repr(node.value) if math.isfinite(node.value) else f'"{node.value}"'
    return _ATOM, [f"T.{node.dtype}({digits})"]


def _would_fold(node: n.Call) -> bool:
    """The plain spellings fold, so a node that they would change needs one that does not."""
    op, args = node.op, node.args
    divides_by_zero = op.divides and value_of(args[1]) == 0 and node.dtype.is_integer
    return divides_by_zero or fold(op, args, node.dtype) is not None


def _operands(node: n.Call) -> list[Piece]:
    """A long run of T.min or T.max becomes one call, since brackets cannot nest without limit."""
    rights: list[Piece] = []
    left = node
    while node.op in (ops.MIN, ops.MAX) and type(left) is n.Call and left.op is node.op and not _would_fold(left):
        rights.append(left.args[1])
        left = left.args[0]
    return [left, *reversed(rights)] if len(rights) > _LONGEST_NESTED_RUN else list(node.args)


def _call(page: Page, node: n.Call, loosest: int) -> Layout:
    op = node.op
    if _would_fold(node) or (op in ops.REAL_VALUED and node.dtype.is_integer):
        return _ATOM, _named_call(page, node, f"T.{op.constructor}") if op.constructor else _raw_call(page, node)
    if layout := _with_symbols(page, node, loosest):
        return layout
    if op is ops.RAMP or op is ops.BROADCAST:
        return _ATOM, [f"T.{op.constructor}(", *listing(node.args), f", {lanes(node.dtype)})"]
    is_constructed = op.constructor and (op.symbol or op.signature.rule is not Rule.UNIFORM)
    return _ATOM, _named_call(page, node, f"T.{op.constructor}" if is_constructed else page.dialect.spell(op.name))


def _raw_call(page: Page, node: n.Call) -> list[Piece]:
    dialect = page.dialect
    before, after = dialect.raw_call.split("{args}")
    fields = {"op": dialect.prefix + node.op.name, "dtype": type_argument(node.dtype, dialect)}
    return [before.format(**fields), *listing(node.args), after.format(**fields)]


def _named_call(page: Page, node: n.Call, callee: str) -> list[Piece]:
    signature, arguments = node.op.signature, _operands(node)
    default = signature.default
    if node.op is ops.INSTRUCTION and _is_dotted_name(page, node.args[0]):
        callee, arguments = f"T.{node.args[0].value}", arguments[1:]
        default = ops.instruction_type(node.args[0].value, [operand_type(arg) for arg in node.args[1:]])
    if node.op is ops.CALL_FFI_KERNEL:  # the strings at its end are a keyword's
        names = list(takewhile(lambda arg: type(arg) is n.StringImm, node.args[:0:-1]))[::-1]
        given = listing(arguments[: len(arguments) - len(names)])
        return [f"{callee}(", *given, ", " * bool(given), "launch_params=[", *listing(names), "])"]
    if isinstance(signature.result, Written):
        dtype = type_argument(node.dtype, page.dialect)
        if signature.result is Written.FIRST:
            arguments.insert(0, dtype)
        elif node.dtype is not default:
            arguments.append(dtype if signature.result is Written.LAST else f"dtype={dtype}")
    return [f"{callee}(", *listing(arguments), ")"]


def _is_dotted_name(page: Page, path: n.Node) -> bool:
    """Whether `T.<path>` reads back as the instruction of that name."""
    if not isinstance(path, n.StringImm) or path.value in page.dialect.native_names:
        return False
    parts = path.value.split(".")
    are_names = all(identifier(part) == part and not iskeyword(part) for part in parts)
    return are_names and parts[0] in page.dialect.open_namespaces


def _with_symbols(page: Page, node: n.Call, loosest: int) -> Layout | None:
    """Infix text. Where TVM writes a call, only a chain gets it, since calls could nest without limit."""
    op, args = node.op, node.args
    if not op.symbol:
        return _chain(node, loosest)
    first, last = args[0], args[-1]
    if (_is_bare(last) and _is_bare(first)) or (op is ops.DIV and node.dtype.is_integer):
        return None
    if op in _BITS and not page.dialect.infix_bits:
        is_link = Precedence.BIT_OR <= loosest <= Precedence.SHIFT or (type(first) is n.Call and first.op in _BITS)
        if not is_link:
            return None
    if len(args) == 1:
        precedence = PREFIX_PRECEDENCE[op.symbol]
        return precedence, ["not " if op is ops.NOT else op.symbol, (first, precedence)]
    own, left, symbol, right = _infix(op.symbol)
    return own, [(first, left), symbol, (last, right)]


@cache
def _infix(symbol: str) -> tuple[int, int, str, int]:
    """A symbol's own precedence, the loosest that may stand on its left, its text, and the loosest on its right."""
    precedence = BINARY_PRECEDENCE[symbol]
    left = precedence + 1 if precedence is Precedence.COMPARE else precedence  # `a < b < c` would be a chain
    return precedence, left, f" {symbol} ", precedence + 1


def _chain(node: n.Call, loosest: int) -> Layout | None:
    """A conditional or a joining of strings, where it is one link of several."""
    op, args = node.op, node.args
    if op is ops.IF_THEN_ELSE:
        condition, then, orelse = args
        if loosest == Precedence.CONDITIONAL or (type(orelse) is n.Call and orelse.op is op):
            head: list[Piece] = [(then, Precedence.OR), " if ", (condition, Precedence.OR)]
            return Precedence.CONDITIONAL, [*head, " else ", (orelse, Precedence.CONDITIONAL)]
    if op is ops.STRING_JOIN and len(args) == 2 and type(args[0]) is n.Call and args[0].op is op:
        return Precedence.SUM, [(args[0], Precedence.SUM), " + ", (args[1], Precedence.PRODUCT)]
    return None


def buffer_name(page: Page, buffer: n.Buffer, *, is_label: bool = False) -> str:
    if buffer not in page.names:
        if not page.declares:
            return page.bind(buffer)
        if not is_label:
            page.dialect.require(UNDECLARED_VIEW)
        with page.declaring(buffer) as view:
            view.text = f"{page.names[buffer]} = T.Buffer({buffer_arguments(page, buffer, owns_data=False)[0]})"
    page.note_use(buffer)
    return page.names[buffer]


def buffer_arguments(
    page: Page, buffer: n.Buffer, *, owns_data: bool, with_dtype: bool = False, shape: Sequence[str] = ()
) -> tuple[str, dict[str, n.Var]]:
    """The arguments of T.Buffer, and the new variables that they leave unsaid, by the member that gives each."""
    members: dict[str, n.Var] = {}
    data, offset = buffer.data, buffer.elem_offset
    parts: list[Piece | list[Piece]] = [as_tuple(shape or buffer.shape)]
    if with_dtype or buffer.dtype is not FLOAT32:
        parts.append(type_argument(buffer.dtype, page.dialect))
    if owns_data and isinstance(data, n.Var) and data not in page.names and data.dtype.pointee is buffer.dtype:
        members["data"] = data
    else:
        parts.append(["data=", data])
    if buffer.strides:
        parts.append(["strides=", *as_tuple(buffer.strides)])
    has_default_type = offset.dtype is (buffer.shape[0].dtype if buffer.shape else INT32)
    is_new = offset not in page.names and not any(offset is size for size in (*buffer.shape, *buffer.strides))
    if owns_data and has_default_type and is_new and isinstance(offset, n.Var) and not offset.is_size:
        members["elem_offset"] = offset
    elif not (has_default_type and is_constant(offset, 0) and buffer.offset_factor == 1):
        parts.append(["elem_offset=", offset])
    for key, value in _buffer_options(buffer, has_own_offset="elem_offset" in members):
        page.dialect.require(key)
        parts.append(f"{key}={value}")
    return text(page, *listing(parts)), members


def _buffer_options(buffer: n.Buffer, *, has_own_offset: bool) -> Iterator[tuple[str, object]]:
    if buffer.scope != "global":
        yield "scope", quoted(buffer.scope)
    if buffer.align != n.DEFAULT_ALIGNMENT:
        yield "align", buffer.align
    if buffer.offset_factor != 1 or has_own_offset:  # giving one is what makes the offset a variable
        yield "offset_factor", buffer.offset_factor
    if buffer.buffer_type:
        yield "buffer_type", quoted(buffer.buffer_type)
    if buffer.axis_separators:
        yield "axis_separators", list(buffer.axis_separators)


def attributes(page: Page, form: str, attrs: n.Map) -> str:
    """The call that sets the attributes of a module, a function or a block."""
    spelled = dict(zip(map(page.dialect.translate_key, attrs.keys), attrs.values, strict=True))
    return text(page, f"{form}(", n.to_map(spelled), ")")


def element(page: Page, buffer: n.Buffer, indices: Sequence[n.Node]) -> list[Piece]:
    return [f"{buffer_name(page, buffer)}[", *(listing(indices) or ["()"]), "]"]


def masked(page: Page, template: str, access: n.Load | n.Store) -> str:
    assert access.predicate is not None
    fields = {"buffer": buffer_name(page, access.buffer), "dtype": f'"{n.access_type(access.buffer, access.indices)}"'}
    fields |= {"indices": text(page, *listing(access.indices)), "mask": text(page, access.predicate)}
    return template.format(**fields, value=text(page, access.value) if isinstance(access, n.Store) else "")


def _load(page: Page, node: n.Load, loosest: int) -> Layout:
    if node.predicate is not None:
        return _ATOM, [masked(page, page.dialect.masked_load, node)]
    if len(node.indices) > 1 and tiles.rows_of(node.buffer, node.indices, whole=True):  # brackets would mean the rows
        return _ATOM, [f"T.BufferLoad({buffer_name(page, node.buffer)}, [", *listing(node.indices), "])"]
    return _ATOM, element(page, node.buffer, node.indices)


def _shuffle(page: Page, node: n.Shuffle) -> list[Piece]:
    if (tile := tiles.as_one_load(node)) is not None:
        return element(page, tile.buffer, tile.indices)
    return ["T.Shuffle([", *listing(node.vectors), f"], {list(node.picks)})"]


def _omitted(page: Page, node: n.Omitted) -> list[Piece]:
    page.metadata.add(node.metadata)
    return [f"metadata[{quoted(node.key)}][{node.index}]"]


def _reducer(page: Page, node: n.Reducer, loosest: int) -> Layout:
    with page.suite():
        names = ", ".join(page.bind(var) for var in node.variables)
        results = text(page, *(as_tuple(node.results) if len(node.results) != 1 else node.results))
    return _ATOM, [f"T.comm_reducer(lambda {names}: {results}, [", *listing(node.identity), "])"]


def _iter_var(page: Page, node: n.IterVar, loosest: int) -> Layout:
    bounds: list[Piece] = ["T.Range(", *listing(node.bounds), ")"] if node.bounds else ["None"]
    return _ATOM, ["T.iter_var(", node.var, ", ", *bounds, f", {quoted(node.kind)}, {quoted(node.thread)})"]


def atom(pieces: Callable[[Page, Any], list[Piece]]) -> Callable[[Page, Any, int], Layout]:
    return lambda page, node, loosest: (_ATOM, pieces(page, node))


def _entries(page: Page, node: n.Map) -> list[Piece]:
    pairs = zip(node.keys, node.values, strict=True)
    return ["{", *listing([f"{quoted(key)}: ", explicit(value)] for key, value in pairs), "}"]


def _target(page: Page, node: n.Target) -> list[Piece]:
    host: list[Piece] = [] if node.host is None else [", host=", node.host]
    return ["T.target(", node.spec, *host, ")"]


LAYOUTS: dict[type, Callable[[Page, Any, int], Layout]] = {
    n.FloatImm: _float,
    n.Call: _call,
    n.Load: _load,
    n.Reducer: _reducer,
    n.IterVar: _iter_var,
    n.Map: atom(_entries),
    n.StringImm: atom(lambda page, node: [quoted(node.value)]),
    n.Omitted: atom(_omitted),
    n.Weight: atom(lambda page, node: [f"T.weight({quoted(node.name)}, {node.shape}, {quoted(node.element.name)})"]),
    n.Buffer: atom(lambda page, node: [buffer_name(page, node)]),
    n.FuncCall: atom(lambda page, node: [f"{page.callee_prefix}{node.callee}(", *listing(node.args), ")"]),
    n.Shuffle: atom(_shuffle),
    n.LetExpr: atom(lambda page, node: ["T.Let(", node.body, ", where={", node.var, ": ", node.value, "})"]),
    n.Range: atom(lambda page, node: [node.start] if node.stop is None else [node.start, ":", node.stop]),
    n.Region: atom(lambda page, node: element(page, node.buffer, node.ranges)),
    n.Const: atom(lambda page, node: [plain(node.value)]),
    n.Array: atom(lambda page, node: ["[", *listing(map(explicit, node.items)), "]"]),
    n.Target: atom(_target),
}
