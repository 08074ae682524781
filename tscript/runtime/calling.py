"""The Python function that stands for a packed entry.

It is generated with the script's parameter names, and costs little more than the call inside it. Arguments that
`tvm_ffi` cannot pass make that call fail before the kernel runs; only then are they converted, and the call repeated.
"""

from __future__ import annotations

import keyword
import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol, cast

import tvm_ffi

from tscript.analysis.signatures import Parameter, Signature, ValueType
from tscript.runtime.arrays import as_tensor, needs_conversion
from tscript.runtime.callbacks import as_argument, is_numpy_bool, original_exception

_WRAPPER = """\
def function({params}):
    try:
        {prefix}result = {prefix}call({args})
    except {prefix}Exception as {prefix}error:
        {prefix}result = {prefix}recover({prefix}error, [{args}])
    return {result}
"""
_ANYTHING = Parameter("args", ValueType("object"))


class Function(Protocol):
    signature: Signature | None  # None for a function that came in packed form
    packed: Any  # the bare `tvm_ffi.Function`

    def __call__(self, *args: Any, **kwargs: Any) -> Any: ...


def wrap(name: str, signature: Signature | None, packed: Callable[..., Any]) -> Function:
    names = _python_names(signature.params) if signature else ["*args"]
    # The wrapper's own names start with more underscores than any parameter's.
    prefix = "_" * max([len(each) - len(each.lstrip("_")) + 1 for each in names], default=1)
    recover = partial(_recover, name, signature, packed)
    helpers = {"call": packed, "recover": recover, "argument": as_argument, "plain": _plain, "Exception": Exception}
    scope: dict[str, Any] = {prefix + key: value for key, value in helpers.items()} | {"__name__": "tscript"}
    exec(compile(_wrapper_text(names, signature, prefix), "<tscript call>", "exec"), scope)
    function = scope["function"]
    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"{name}{signature or '(*args)'}"
    if signature:
        types = {each: str(param.type) for each, param in zip(names, signature.params, strict=True)}
        function.__annotations__ = types | {"return": str(signature.result)}
    function.signature, function.packed = signature, packed
    return cast(Function, function)


def _wrapper_text(names: Sequence[str], signature: Signature | None, prefix: str) -> str:
    args = list(names)
    for position, param in enumerate(signature.params if signature else ()):
        if param.type.kind == "object":
            args[position] = f"{prefix}argument({names[position]})"
    may_be_text = not signature or signature.result.kind in ("string", "variant", "object")
    result = f"{prefix}plain({prefix}result)" if may_be_text else f"{prefix}result"
    return _WRAPPER.format(params=", ".join(names), args=", ".join(args), prefix=prefix, result=result)


def _recover(
    name: str, signature: Signature | None, packed: Callable[..., Any], error: Exception, args: Sequence[Any]
) -> Any:
    """Repeat a call that failed, if any argument can be converted, or else raise what lies behind the error."""
    params = signature.params if signature else [_ANYTHING] * len(args)
    converted = [_converted(name, param, arg) for param, arg in zip(params, args, strict=True)]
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


def _plain(result: Any) -> Any:
    return str(result) if type(result) is tvm_ffi.core.String else result


def _converted(function: str, param: Parameter, arg: Any) -> Any:
    """Another object for an argument with which the call cannot have started, or else the same one."""
    if param.type.kind in ("scalar", "variant") and is_numpy_bool(arg):
        return bool(arg)
    return as_tensor(arg, param.written, f"{function}(): argument `{param.name}`") if needs_conversion(arg) else arg
