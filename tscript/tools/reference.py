"""The stubs of `T` and `I`, and the page that lists their names, from the table of operators and the forms."""

from __future__ import annotations

import inspect
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from inspect import Parameter

from tscript.core.dtypes import DType
from tscript.dialects import NATIVE, TIRX, Dialect
from tscript.ops import UNBUILT
from tscript.ops.records import OPS, Op, Rule, Written
from tscript.ops.signatures import KINDS
from tscript.reading import decorators
from tscript.reading.forms.buffers import buffer
from tscript.reading.forms.definitions import Decorator
from tscript.reading.forms.operators import OpForm
from tscript.reading.forms.types import BindingKind
from tscript.reading.namespaces import tensor_name, tensor_names
from tscript.reading.specials import FORMS, Form, Special
from tscript.reading.values import TypeName
from tscript.writing.literals import plain
from tscript.writing.wrapping import wrapped

_NOTICE = "Generated from the table of operators and the forms. Do not edit: run `make generated`."
_WIDTH = 120
_DECORATORS = {
    "T.prim_func": decorators.PrimFuncDecorator,
    "T.jit": decorators.JitDecorator,
    "T.macro": decorators.MacroDecorator,
    "I.ir_module": decorators.ModuleDecorator,
}
_MADE = {"T.prim_func": "PrimFunc", "T.jit": "Jit", "I.ir_module": "_Module"}
_TENSOR_IMPORTS = "from tscript.nodes import PrimFunc\nfrom tscript.reading.jit import Jit"
_MODULE_CLASS = '''\
from tscript.nodes import IRModule

class _Module(IRModule):
    """The functions of a decorated class are its attributes."""

    def __getattr__(self, name: str) -> Any: ...'''
_STARS: dict[object, str] = {Parameter.VAR_POSITIONAL: "*", Parameter.VAR_KEYWORD: "**"}
_KINDS = {kinds: name or "any" for name, kinds in KINDS.items()}


@dataclass(frozen=True)
class _Entry:
    doc: str
    parameters: list[Parameter] | None  # None for a name that stands in annotations
    makes: str | None = None  # of a decorator: the class of what Python gets in the place of the definition


def generated_files() -> dict[str, str]:
    """The text of each, by its path in the repository."""
    module_names = {name.removeprefix("I."): FORMS[name] for name in sorted(FORMS) if name.startswith("I.")}
    return {
        "tscript/tir.pyi": _tensor_stub(NATIVE),
        "tscript/tirx.pyi": _tensor_stub(TIRX),
        "tscript/ir.pyi": _stub(
            [_member(name, _entry(value, NATIVE)) for name, value in module_names.items()], _MODULE_CLASS
        ),
        "docs/operators.md": "\n".join(_page()) + "\n",
    }


def documentation(name: str, value: Special, dialect: Dialect) -> tuple[str, str]:
    """For an editor: the name with its parameters, and what it means. The text is empty if the manual has none."""
    is_known_decorator = isinstance(value, Decorator) and value.kind in _DECORATORS
    if not (is_known_decorator or isinstance(value, OpForm | Form | BindingKind | TypeName)):
        return name, ""
    entry = _entry(value, dialect)
    return name if entry.parameters is None else f"{name}({_listed(entry.parameters)})", entry.doc


def _entry(value: Special, dialect: Dialect) -> _Entry:
    if isinstance(value, OpForm):
        doc = f"{value.op.doc} Nothing is converted or folded." if value.raw else value.op.doc
        return _Entry(doc, _operands(value.op))
    if isinstance(value, Form):
        return _Entry(summary(value), _parameters(value, dialect))
    if isinstance(value, Decorator):
        options = [Parameter(name, Parameter.KEYWORD_ONLY, default=default) for name, default in value.options.items()]
        definition = Parameter("definition", Parameter.POSITIONAL_OR_KEYWORD, default=None)
        return _Entry(summary(_DECORATORS[value.kind]), [definition, *options], _MADE.get(value.kind))
    if isinstance(value, BindingKind):
        kind = "a variable that can be assigned again" if value.mutable else "an immutable variable"
        return _Entry(f"In an annotation, declares {kind}. Its type may follow in square brackets.", None)
    if type(value) is TypeName:
        return _Entry(f"The type {value.dtype}. Called, it makes a constant, a cast or a new variable.", None)
    return _Entry(summary(value), None)


def summary(value: object) -> str:
    return " ".join((inspect.getdoc(value) or "").partition("\n\n")[0].split())


def _operands(op: Op) -> list[Parameter]:
    signature = op.signature
    names = list(signature.params)
    if signature.result is Written.FIRST:
        names.insert(0, "dtype")
    elif signature.result is Written.LAST:
        names.append("dtype")
    found = [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in names]
    if signature.variadic:
        found.append(Parameter("args", Parameter.VAR_POSITIONAL))
    if signature.result is Written.KEYWORD:
        found.append(Parameter("dtype", Parameter.KEYWORD_ONLY, default=signature.default))
    return found


def _parameters(form: Form, dialect: Dialect) -> list[Parameter]:
    """A form that passes on `*args, **keywords` takes T.Buffer's, in the dialect's order."""
    own = list(inspect.signature(form.function).parameters.values())[1:]
    passes_on = [each.name for each in own[-2:]] == ["args", "keywords"]
    if not passes_on and form.function is not buffer:
        return own
    layout = inspect.signature(buffer).parameters
    names = dialect.parameters.get("Buffer") or list(layout)[1 : list(layout).index("byte_offset")]
    if form.name == "match_buffer":  # a view of a region needs no shape
        return [own[0], layout["shape"].replace(default=None), *(layout[name] for name in names[1:])]
    return [layout[name] for name in names]


def _listed(parameters: list[Parameter], annotation: str = "") -> str:
    parts: list[str] = []
    for each in parameters:
        if each.kind is Parameter.KEYWORD_ONLY and not any(part.startswith("*") for part in parts):
            parts.append("*")
        part = _STARS.get(each.kind, "") + each.name + annotation
        if each.default is not Parameter.empty:
            default = plain(each.default.name if isinstance(each.default, DType) else each.default)
            part += f" = {default}" if annotation else f"={default}"
        parts.append(part)
    return ", ".join(parts)


# Stubs. Python never runs the body of a kernel, so every value in it is Any. What a decorator makes has its type.


def _tensor_stub(dialect: Dialect) -> str:
    names = [name for name in tensor_names(dialect) if name != "axis"]
    members = [_member(name, _entry(tensor_name(name, dialect), dialect)) for name in names]
    axes = [
        ["    @staticmethod", *_member(name.removeprefix("axis."), _entry(FORMS[name], dialect), indent=4)]
        for name in sorted(FORMS)
        if name.startswith("axis.")
    ]
    axis = ["class axis:", *_docstring("The axes of a block.", 4), *(line for each in axes for line in ("", *each))]
    vectors = ["def __getattr__(name: str) -> Any:", *_docstring("The other types, such as T.float32x4.", 4)]
    return _stub([*members, axis, vectors], _TENSOR_IMPORTS)


def _stub(members: list[list[str]], start: str) -> str:
    standard = "from collections.abc import Callable\nfrom typing import Any, overload"
    return "\n\n".join([f"# {_NOTICE}", standard, start, *map("\n".join, members)]) + "\n"


def _member(name: str, entry: _Entry, indent: int = 0) -> list[str]:
    if entry.parameters is None:
        return [f"{name}: Any", *_docstring(entry.doc, indent)]
    if entry.makes is None:
        return _function(f"def {name}({_listed(entry.parameters, ': Any')}) -> Any:", entry.doc, indent)
    options, made = _listed(entry.parameters[1:], ": bool"), entry.makes
    bare = f"def {name}(definition: Callable[..., Any], /, {options}) -> {made}:"
    called = f"def {name}({options}) -> Callable[[Callable[..., Any]], {made}]:"
    return ["@overload", *_function(bare, entry.doc, indent), "", "@overload", *_function(called, entry.doc, indent)]


def _function(header: str, doc: str, indent: int) -> list[str]:
    return [*wrapped(header, indent, _WIDTH), *_docstring(doc, indent + 4)]


def _docstring(text: str, indent: int) -> list[str]:
    margin = " " * indent
    lines = textwrap.wrap(f'"""{text}', _WIDTH - len('"""'), initial_indent=margin, subsequent_indent=margin)
    return [f'{lines[0]}"""'] if len(lines) == 1 else [*lines, f'{margin}"""']


# The page


def _page() -> Iterator[str]:
    yield f"<!-- {_NOTICE} -->\n\n# Operators and forms\n"
    yield "Every name in `T` and `I`, in the classic spelling. [The language](language.md) says how they fit together."
    yield "`make generated` writes this page and the stubs that editors read, and a test fails when they are stale."
    built = [op for op in dict.fromkeys(OPS.values()) if op not in UNBUILT]
    yield "\n## Operators on numbers\n"
    yield "Each works lane by lane on vectors. A lower-case name converts its operands to one type, and folds"
    yield "constants; a capitalised one does neither. `real` is an integer or a float, `bits` an integer or a bool,"
    yield "`number` any of the three, and `comparable` a number or a handle. The last column is the error that"
    yield "[vector math](vector-math.md) may have.\n"
    yield from heading("Call", "Also", "Operands", "Meaning", "ulp")
    for op in (op for op in built if op.signature.rule is not Rule.FREE):
        kinds = dict.fromkeys(_KINDS.get(each, ", ".join(sorted(each))) for each in op.signature.kinds)
        yield row(*_spellings(op), ", ".join(kinds), op.doc, str(op.ulps or ""))
    yield "\n## Memory, strings, calls and checks\n"
    yield from heading("Call", "Also", "Meaning")
    yield from (row(*_spellings(op), op.doc) for op in built if op.signature.rule is Rule.FREE)
    yield "\n## Forms\n"
    yield from heading("Form", "Also", "In tirx", "Meaning")
    yield from _form_rows()
    types = (name for name in tensor_names(NATIVE) if type(tensor_name(name, NATIVE)) is TypeName)
    yield "\n## Types\n"
    yield "A type stands in an annotation. Called, it makes a constant, a cast or a new variable. A vector type adds"
    yield "its lanes, as in `T.float32x4`.\n"
    yield textwrap.fill(codes(f"T.{name}" for name in types), _WIDTH)
    yield "\n## Read and printed, but not built\n"
    yield textwrap.fill(codes(sorted(f"T.{op.name}" for op in UNBUILT)), _WIDTH)


def _spellings(op: Op) -> tuple[str, str]:
    others = [name for name, value in FORMS.items() if isinstance(value, OpForm) and value.op is op and name != op.name]
    call = f"T.{op.name}({_listed(_entry(FORMS[op.name], NATIVE).parameters or [])})"
    return codes([call]), codes([*filter(None, [op.symbol]), *(f"T.{name}" for name in others)])


def _form_rows() -> Iterator[str]:
    names_of: dict[tuple[bool, str], list[str]] = {}
    for name, value in FORMS.items():
        is_public = name.rpartition(".")[0] in ("", "I", "axis") and NATIVE.spellings.get(name, name)
        if is_public and name not in OPS and not isinstance(value, OpForm) and type(value) is not TypeName:
            identity = value.name if isinstance(value, Form) else _entry(value, NATIVE).doc
            names_of.setdefault((name.startswith("I."), identity), []).append(name)
    for names in sorted(names_of.values(), key=lambda names: names[0].lower()):
        first, *others = (name if name.startswith("I.") else f"T.{name}" for name in names)
        entry = _entry(FORMS[names[0]], NATIVE)
        call = first if entry.parameters is None else f"{first}({_listed(entry.parameters)})"
        yield row(codes([call]), codes(others), _in_tirx(names[0]), entry.doc)


def _in_tirx(name: str) -> str:
    """Nothing, where the name is the same."""
    if name not in TIRX.spellings:
        return ""
    spelling = TIRX.spellings[name]
    return "none" if spelling is None else f"`T.{spelling}`"


def codes(texts: Iterable[str]) -> str:
    return ", ".join(f"`{text}`" for text in texts)


def heading(*titles: str) -> list[str]:
    return [row(*titles), "|" + "---|" * len(titles)]


def row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
