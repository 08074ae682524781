"""How the spellings differ."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property

from tscript.core.diagnostics import ScriptError

UNDECLARED_VIEW = "a T.Buffer view without T.decl_buffer"
RAW_POINTER = 'T.handle("void")'
_NATIVE_PREFIX = "tir."


class Binding(Enum):
    """What `x = e` does."""

    BY_USE = auto()  # immutable, unless the name is assigned again
    SHADOWS = auto()  # always a new immutable variable
    MUTABLE = auto()  # always a mutable one; the immutable is `x: T.let = e`


@dataclass(frozen=True, eq=False)
class Dialect:
    name: str
    imports: Mapping[str, str]  # the statement that brings in each namespace
    binding: Binding
    # Forms by their native names: a new spelling, or None for one that this dialect lacks.
    spellings: Mapping[str, str | None] = field(default_factory=dict)
    # Names that are read here though only the other TVM has them: this one's own name, or None if it has none.
    borrowed: Mapping[str, str | None] = field(default_factory=dict)
    # The positional parameters of forms whose order is not the native one.
    parameters: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    inexpressible: frozenset[str] = frozenset()  # in the words that `require` is called with
    open_namespaces: frozenset[str] = frozenset({"tir"})  # any dotted name under one is a vendor's instruction
    prefix: str = _NATIVE_PREFIX  # of operators and attribute keys
    decorator_arguments: tuple[str, ...] = ()
    returns: str = "T.ret({})"
    bare_return: str = "T.ret()"
    masked_load: str = "{buffer}.vload([{indices}], predicate={mask})"
    masked_store: str = "{buffer}.vstore([{indices}], {value}, predicate={mask})"
    raw_call: str = 'T.Call({dtype}, "{op}", [{args}])'
    type_of_variable: str = ""  # what turns `T.handle("int8")` into a type, as an argument
    let: str = "{}"
    local: str = "T.local[{}]"
    sizes_in_signature: bool = False  # or else a buffer of symbolic shape prints as a handle and T.match_buffer
    infix_bits: bool = False  # whether a lone bit operator prints as a symbol
    relax_names: Mapping[str, str] = field(default_factory=dict)  # keywords and types, by their native names
    constant_key: str = "relax.expr.Constant"  # of Relax's tensors in the metadata
    scalars_are_sizes: bool = False  # whether a scalar variable of Relax may stand in a size
    scoped_forms: frozenset[str] = frozenset(
        {"LetStmt", "Assert", "attr", "launch_thread", "allocate", "allocate_const", "decl_buffer", "realize"}
    )

    @cached_property
    def native_names(self) -> dict[str, str]:
        return {spelling: name for name, spelling in self.spellings.items() if spelling}

    def spell(self, form: str) -> str:
        spelling = self.spellings.get(form, form)
        if spelling is None:
            raise ScriptError(f"the {self.name} dialect cannot express T.{form}")
        return f"T.{spelling}"

    def relax_name(self, native: str) -> str:
        return self.relax_names.get(native, native)

    def translate_key(self, key: str) -> str:
        """An attribute's key, from the IR to this dialect or back. The prefixes swap, so no two keys become one."""
        for old, new in ((self.prefix, _NATIVE_PREFIX), (_NATIVE_PREFIX, self.prefix)):
            if key.startswith(old):
                return new + key.removeprefix(old)
        return key

    def require(self, feature: str) -> None:
        if feature in self.inexpressible:
            raise ScriptError(f"the {self.name} dialect cannot express {feature}")


NATIVE = Dialect(
    "classic",
    {"I": "from tscript import ir as I", "T": "from tscript import tir as T"},
    Binding.BY_USE,
    spellings={"alloc_in_place": None},
)
_ONLY_TIRX = """
    alloc_local alloc_shared fma masked_load masked_store ptr_byte_offset static_assert call_ffi_kernel
    tvm_warp_shuffle_xor cooperative_tensor_fill cooperative_tensor_load cooperative_tensor_store
    cooperative_tensor_multiply_accumulate
"""
CLASSIC = replace(
    NATIVE,
    imports={"I": "from tvm.script import ir as I", "T": "from tvm.script import tir as T"},
    binding=Binding.SHADOWS,
    borrowed={
        "Return": "ret",
        "Break": "break_loop",
        "Continue": "continue_loop",
        "inline": "macro",
        "LShift": "shift_left",
        "RShift": "shift_right",
        "bf16": "bfloat16",
        **dict.fromkeys(("bind", "Bind"), "LetStmt"),
        **{f"Bitwise{name}": f"bitwise_{name.lower()}" for name in ("And", "Or", "Xor", "Not")},
        **{f"{kind[0]}{bits}": f"{kind}{bits}" for kind in ("int", "uint", "float") for bits in (8, 16, 32, 64)},
        **dict.fromkeys(_ONLY_TIRX.split()),
    },
)

_TIRX_LAYOUT = ("shape", "dtype", "data", "strides", "elem_offset", "byte_offset", "scope", "align", "offset_factor")
_METAL = "make_filled_simdgroup_matrix simdgroup_load simdgroup_store simdgroup_multiply_accumulate"
_FLAT_PTX = """
    ptx_mma_sp ptx_cp_async ptx_cp_async_bulk ptx_commit_group ptx_wait_group ptx_cp_async_barrier ptx_wait_barrier
    ptx_init_barrier_thread_count ptx_arrive_barrier ptx_arrive_barrier_expect_tx create_barriers mma_store mma_fill
"""
TIRX = Dialect(
    "tirx",
    {"I": "from tvm.script import ir as I", "T": "from tvm.script import tirx as T"},
    Binding.MUTABLE,
    spellings={
        "block": "sblock",
        "block_attr": "sblock_attr",
        "alloc_buffer": "sblock_alloc_buffer",
        "alloc_in_place": "alloc_buffer",
        "ptx_mma": "ptx_legacy.mma",
        "ptx_ldmatrix": "ptx_legacy.ldmatrix",
        **{name: f"metal.{name}" for name in _METAL.split()},
        **dict.fromkeys(("allocate", "allocate_const", "realize", "LetStmt", *_FLAT_PTX.split())),
    },
    borrowed={"ret": "Return", "LetStmt": "bind", "SizeVar": None, "StringImm": None},
    parameters=dict.fromkeys(("Buffer", "decl_buffer", "alloc_in_place"), _TIRX_LAYOUT),
    inexpressible=frozenset(
        {"axis_separators", "buffer_type", "is_size_var", UNDECLARED_VIEW, RAW_POINTER, 'T.handle("handle")'}
    ),
    open_namespaces=frozenset({"ptx", "ptx_legacy", "cuda", "metal", "s_tir", "nki", "nvshmem", "webgpu"}),
    prefix="tirx.",
    decorator_arguments=("s_tir=True",),
    returns="return {}",
    bare_return="return",
    masked_load="T.masked_load({dtype}, {buffer}, {indices}, {mask})",
    masked_store="T.masked_store({buffer}, {value}, {indices}, {mask})",
    raw_call='T.Call("{op}", [{args}], ret_ty={dtype})',
    type_of_variable=".ty",
    let="T.let[{}]",
    local="{}",
    sizes_in_signature=True,
    infix_bits=True,
    relax_names={"out_sinfo": "out_ty", "sinfo_args": "ty_args", "Object": "Any"},
    constant_key="ir.GenericConst",
    scalars_are_sizes=True,
    scoped_forms=frozenset({"attr", "launch_thread"}),
)
# TVM 0.24 has tirx's names, but still the classic bindings and the flat names of intrinsics.
EARLY_TIRX = replace(
    TIRX,
    binding=Binding.SHADOWS,
    scalars_are_sizes=False,
    spellings={name: spelling for name, spelling in TIRX.spellings.items() if spelling and "." not in spelling},
)

_NAMED = {"classic": NATIVE, "tirx": TIRX}


def named(name: str) -> Dialect:
    if name not in _NAMED:
        raise ValueError(f"there is no dialect {name!r}: choose 'classic' or 'tirx'")
    return _NAMED[name]
