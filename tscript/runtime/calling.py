"""The Python function that stands for a packed entry.

It is generated with the script's parameter names, and costs little more than the call inside it. Arguments that
`tvm_ffi` cannot pass make that call fail before the kernel runs; only then are they converted, and the call repeated.
PyTorch's tensors always pass, so they are checked first, by lines written out for each parameter.
"""

from __future__ import annotations

import keyword
import re
import sys
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Protocol, cast

import tvm_ffi

from tscript.analysis.signatures import Parameter, Signature, ValueType
from tscript.runtime.arrays import Tensor, as_numpy, as_tensor, needs_conversion
from tscript.runtime.callbacks import as_argument, is_numpy_bool, original_exception
from tscript.runtime.pytorch import IS_TENSOR, check_memory, check_tensor

_WRAPPER = """\
def function({params}):
{checks}    try:
        {prefix}result = {prefix}call({args})
    except {prefix}Exception as {prefix}error:
        {prefix}result = {prefix}recover({prefix}error, [{args}])
    return {result}
"""
_CHECKS = """\
    if "torch" in {prefix}modules:
        if {conditions}:
            {prefix}refuse([{args}])
"""
# As after PyTorch's own writes, `backward` then refuses a graph that saved the old values.
_MARK_WRITTEN = """\
        if {is_tensor}:
            {prefix}modules["torch"].autograd.graph.increment_version({name})
"""
_ANYTHING = Parameter("args", ValueType("object"))


class Function(Protocol):
    signature: Signature | None  # None for a function that came in packed form
    packed: Any  # the bare `tvm_ffi.Function`

    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...


def wrap(name: str, signature: Signature | None, packed: Callable[..., Any], *, gives_numpy: bool = False) -> Function:
    """With `gives_numpy`, a tensor comes back as a NumPy array."""
    names = _python_names(signature.params) if signature else ["*args"]
    # The wrapper's own names start with more underscores than any parameter's.
    prefix = "_" * max([len(each) - len(each.lstrip("_")) + 1 for each in names], default=1)
    recover = partial(_recover, name, signature, packed)
    convert = partial(_result, signature.result if signature else None, gives_numpy)
    helpers = {
        "call": packed,
        "recover": recover,
        "argument": as_argument,
        "result_of": convert,
        "Exception": Exception,
    }
    refuse = partial(_check_tensors, name, signature)
    helpers |= {"modules": sys.modules, "is_tensor": IS_TENSOR, "type": type, "refuse": refuse}
    scope: dict[str, Any] = {prefix + key: value for key, value in helpers.items()} | {"__name__": "tscript"}
    exec(compile(_wrapper_text(names, signature, prefix), "<tscript call>", "exec"), scope)
    function = scope["function"]
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"{name}{signature or '(*args)'}"
    if signature:
        types = {each: str(param.type) for each, param in zip(names, signature.params, strict=True)}
        function.__defaults__ = tuple(param.default for param in signature.params if param.default is not None)
        function.__annotations__ = types | {"return": str(signature.result)}
    function.signature, function.packed = signature, packed
    return cast(Function, function)


def _wrapper_text(names: Sequence[str], signature: Signature | None, prefix: str) -> str:
    args = list(names)
    for position, param in enumerate(signature.params if signature else ()):
        if param.type.kind == "object":
            args[position] = f"{prefix}argument({names[position]})"
    is_plain = signature and signature.result.kind in ("scalar", "pointer", "none")
    result = f"{prefix}result" if is_plain else f"{prefix}result_of({prefix}result)"
    checks = _checks_text(names, signature, prefix)
    return _WRAPPER.format(params=", ".join(names), checks=checks, args=", ".join(args), prefix=prefix, result=result)


def _checks_text(names: Sequence[str], signature: Signature | None, prefix: str) -> str:
    """The conditions of `check_tensor`, written inline because a call for each argument is slow."""
    if not signature:
        return _CHECKS.format(prefix=prefix, conditions="args", args="*args")
    conditions, marks = [], []
    for name, param in zip(names, signature.params, strict=True):
        if param.type.kind in ("tensor", "pointer", "object"):
            is_tensor = f"{prefix}is_tensor[{prefix}type({name})]"
            conditions.append(f"{is_tensor} and {name}.is_neg()")
            if param.written:
                conditions[-1] = f"{is_tensor} and ({name}.is_neg() or {name}.requires_grad)"
                marks.append(_MARK_WRITTEN.format(is_tensor=is_tensor, prefix=prefix, name=name))
    checks = _CHECKS.format(prefix=prefix, conditions=" or ".join(conditions), args=", ".join(names))
    return "".join([checks, *marks]) if conditions else ""


def _paired(signature: Signature | None, args: Sequence[Any]) -> Iterator[tuple[Parameter, Any]]:
    return zip(signature.params if signature else [_ANYTHING] * len(args), args, strict=True)


def _place(function: str, param: Parameter) -> str:
    return f"{function}(): argument `{param.name}`"


def _check_tensors(name: str, signature: Signature | None, args: Sequence[Any]) -> None:
    for param, arg in _paired(signature, args):
        if IS_TENSOR[type(arg)]:
            check_tensor(arg, param.written, _place(name, param))


def _recover(
    name: str, signature: Signature | None, packed: Callable[..., Any], error: Exception, args: Sequence[Any]
) -> Any:
    """Repeat a call that failed, if any argument can be converted, or else raise what lies behind the error."""
    converted = [_converted(name, param, arg) for param, arg in _paired(signature, args)]
    if any(new is not old for new, old in zip(converted, args, strict=True)):
        try:
            return packed(*converted)
        except Exception as second:
            error = second
    original = original_exception(error)
    raise original from original.__cause__


def _python_names(params: Sequence[Parameter]) -> list[str]:
    """Distinct identifiers, whatever the manifest holds."""
    names: dict[str, None] = {}
    for param in params:
        name = unicodedata.normalize("NFKC", param.name)
        name = name if name.isidentifier() else "arg_" + re.sub(r"\W", "_", name, flags=re.ASCII)
        while name in names or keyword.iskeyword(name) or name == "__debug__":
            name += "_"
        names[name] = None
    return list(names)


def _result(declared: ValueType | None, gives_numpy: bool, value: Any) -> Any:
    if type(value) is tvm_ffi.core.String:
        return str(value)
    if isinstance(value, tvm_ffi.Tensor) and declared and declared.kind in ("tensor", "tuple"):
        return as_numpy(value) if gives_numpy else Tensor(value)
    if declared and declared.kind == "tuple" and isinstance(value, tvm_ffi.Array | tvm_ffi.Shape):
        return tuple(_result(declared, gives_numpy, item) for item in value)
    return value


def _converted(function: str, param: Parameter, arg: Any) -> Any:
    """Another object for an argument with which the call cannot have started, or else the same one."""
    if param.type.kind in ("scalar", "variant") and is_numpy_bool(arg):
        return bool(arg)
    if IS_TENSOR[type(arg)]:
        check_memory(arg, _place(function, param))
    return as_tensor(arg, param.written, _place(function, param)) if needs_conversion(arg) else arg
