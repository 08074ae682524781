"""What a built module and an interpreted one have in common."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, NoReturn, Self

from tscript.analysis.signatures import Signature
from tscript.core.diagnostics import did_you_mean, listed
from tscript.nodes import PrimFunc

if TYPE_CHECKING:
    from tscript.runtime.calling import Function


class Functions(Mapping[str, "Function"]):
    """Public functions by name, each wrapped for Python when it is first asked for."""

    def __init__(self, signatures: Mapping[str, Signature | None]) -> None:
        self._signatures = signatures
        self._wrapped: dict[str, Function] = {}
        self._symbols: dict[str, str] = {}

    def with_names_of(self, functions: Mapping[str, PrimFunc]) -> Self:
        """Lets a function be picked by its name in the script too, such as the "main" of a schedule."""
        public = {name: func.entry_name for name, func in functions.items() if func.symbol and not func.is_packed}
        self._symbols = {name: symbol for name, symbol in public.items() if name not in self._signatures}
        return self

    @abstractmethod
    def _packed(self, name: str) -> Callable[..., Any]:
        """The function with no wrapper."""

    def __getitem__(self, name: str) -> Function:
        name = self._symbols.get(name, name)
        if name not in self._wrapped:
            from tscript.runtime.calling import wrap

            if name not in self._signatures:
                known = f"it has {listed(map(repr, self))}" if self else "it has none"
                raise KeyError(f"the module has no public function {name!r}; {did_you_mean(str(name), self) or known}")
            self._wrapped[name] = wrap(name, self._signatures[name], self._packed(name))
        return self._wrapped[name]

    def for_kernel(self, name: str) -> Function:
        """As a kernel that is called directly has it: it gives NumPy's arrays."""
        from tscript.runtime.calling import wrap

        return wrap(name, self._signatures[name], self._packed(name), gives_numpy=True)

    def __getattr__(self, name: str) -> Function:
        if name not in vars(self).get("_signatures", ()):
            raise AttributeError(f"the module has no attribute or public function {name!r}")
        return vars(self).setdefault(name, self[name])  # type: ignore[no-any-return]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def __call__(self, *args: object, **named: object) -> NoReturn:
        name = next(iter(self), "name")
        raise TypeError(f'a module holds functions, so pick one to call: `module["{name}"](...)`')

    def __iter__(self) -> Iterator[str]:
        return iter(self._signatures)

    def __len__(self) -> int:
        return len(self._signatures)
