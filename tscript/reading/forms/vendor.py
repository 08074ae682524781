"""The vendors' namespaces of tirx, and the names of its tile language, which are refused."""

from __future__ import annotations

from typing import Any

from tscript import ops
from tscript.core.diagnostics import ScriptError
from tscript.nodes import Buffer, Expr, build
from tscript.reading.context import Context
from tscript.reading.specials import FORMS, Special
from tscript.reading.values import as_dtype

_REFUSED = {
    "tile primitives": "tile selector filter",
    "layouts": "TileLayout ComposeLayout Layout Iter S R wg_reg_tile alloc_cast_frag alloc_tcgen05_ldst_frag",
    "execution scopes": """
        device_entry ExecScope ScopeIdDef scope_id cluster cluster_id cta cta_id cta_id_in_cluster cta_id_in_pair
        warpgroup warpgroup_id wg warp warp_id warp_id_in_wg thread thread_id thread_id_in_wg lane_id
    """,
    "memory pools": "SMEMPool TMEMPool smem tmem",
}
REFUSED = {name: feature for feature, names in _REFUSED.items() for name in names.split()}
_MMA_OPERANDS, _MMA_ACCUMULATOR_TYPE = 13, 5


def refusal(spelling: str, feature: str) -> ScriptError:
    return ScriptError(f"`{spelling}` belongs to tirx's {feature}, which tscript does not read")


class Instruction(Special):
    """A dotted name under one of a dialect's open namespaces, such as `T.ptx.add.rn.f32`."""

    def __init__(self, path: str) -> None:
        self.path, self.description = path, f"T.{path}"

    def attribute(self, context: Context, name: str) -> Special:
        context.spend(len(self.path) // 16)
        return Instruction(f"{self.path}.{name}")

    def call(self, context: Context, args: list[Any], keywords: dict[str, Any]) -> Any:
        native = context.dialect.native_names.get(self.path)
        if native == "ptx_mma" and len(args) == _MMA_OPERANDS:
            keywords.setdefault("dtype", args[_MMA_ACCUMULATOR_TYPE])
        return FORMS[native].call(context, args, keywords) if native else self._instruction(context, args, keywords)

    def _instruction(self, context: Context, args: list[Any], keywords: dict[str, Any]) -> Expr:
        if keywords.keys() - {"dtype"}:
            raise ScriptError(f"{self.description} takes its operands by position, and `dtype` as its only keyword")
        operands = [arg if isinstance(arg, Buffer) else build.literal(arg) for arg in args]
        implied = ops.instruction_type(self.path, [build.operand_type(each) for each in operands])
        dtype = as_dtype(keywords["dtype"]) if "dtype" in keywords else implied
        return build.apply(ops.INSTRUCTION, self.path, *operands, dtype=dtype, span=context.span)
