"""The table's entries for intrinsics of GPUs, of other vendors and of TVM's runtime. Most only read and print."""

from collections.abc import Sequence

from tscript.core.dtypes import BOOL, HANDLE, INT32, UINT32, VOID, DType
from tscript.ops.builtins import CALL_PACKED
from tscript.ops.records import OPS, Effect, Op, Rule, Written
from tscript.ops.signatures import free

_BY_RESULT: dict[DType | int | Written, str] = {
    HANDLE: """
        tvm_stack_alloca tvm_stack_make_shape tvm_stack_make_array tvm_tuple lookup_param anylist_getitem
        start_profile_intrinsic end_profile_intrinsic tvm_thread_allreduce tvm_load_matrix_sync tvm_store_matrix_sync
        tvm_mma_sync tvm_bmma_sync tvm_fill_fragment make_filled_simdgroup_matrix simdgroup_load simdgroup_store
        simdgroup_multiply_accumulate
    """,
    INT32: """
        call_cpacked=tvm_call_cpacked call_packed_lowered=tvm_call_packed_lowered
        call_cpacked_lowered=tvm_call_cpacked_lowered anylist_resetitem anylist_setitem_call_packed
        anylist_setitem_call_cpacked tvm_storage_sync undef call_kernel call_ffi_kernel
    """,
    VOID: """
        ptx_commit_group ptx_wait_group ptx_cp_async_barrier ptx_init_barrier_thread_count ptx_arrive_barrier
        ptx_arrive_barrier_expect_tx ptx_wait_barrier create_barriers thread_return tvm_global_barrier_kinit
        cooperative_tensor_fill cooperative_tensor_load cooperative_tensor_store cooperative_tensor_multiply_accumulate
    """,
    UINT32: "tvm_warp_activemask llvm_lookup_intrinsic_id",
    BOOL: "ignore_loop_partition",
    0: "tvm_thread_invariant",
    1: "tvm_warp_shuffle tvm_warp_shuffle_up tvm_warp_shuffle_down tvm_warp_shuffle_xor",
    Written.FIRST: """
        ptx_mma ptx_mma_sp ptx_ldmatrix ptx_cp_async ptx_cp_async_bulk
        mma_store mma_fill vectorlow vectorhigh vectorcombine get_active_lane_mask
    """,
}
_DOC = "An intrinsic that is read and printed, but not built."


def _intrinsic(spellings: str, result: DType | int | Written) -> Op:
    name, *aliases = spellings.split("=")
    required = ["first", "second"][: result + 1] if isinstance(result, int) else []
    return Op(name, _DOC, free(" ".join([*required, "*args"]), result), aliases=tuple(aliases), effect=Effect.WRITES)


DP4A = Op(
    "dp4a",
    "The sum of the products of two vectors of four bytes, plus a third operand if there is one. "
    "An integer of 32 bits stands for four signed bytes.",
    free("*args", INT32),
)
LLVM_CALLS = tuple(
    Op(
        name,
        'An intrinsic of LLVM. Those that are math operators here, such as "llvm.exp" and "llvm.fmuladd", are built.',
        free("*args", Written.FIRST),
        effect=Effect.WRITES,
    )
    for name in ("call_llvm_intrin", "call_llvm_pure_intrin")
)
FMULADD = "llvm.fmuladd"


def is_dp4a(operands: Sequence[DType]) -> bool:
    """Whether T.dp4a has a meaning on these. It reads and prints with any."""
    are_bytes = all(each.is_integer and each.bytes == 4 and each.bits in (8, 32) for each in operands[:2])
    return len(operands) in (2, 3) and are_bytes and all(each in (INT32, UINT32) for each in operands[2:])


def llvm_operator(name: str, operands: Sequence[DType], result: DType) -> Op | None:
    """The operator that an intrinsic applies to its last operands. Their count may come before them."""
    op = OPS.get("fma" if name == FMULADD else name.removeprefix("llvm."))
    if op is None or op.evaluate is None or op.signature.rule is not Rule.UNIFORM or op.signature.result != 0:
        return None
    count = len(op.signature.params)
    fits = len(operands) - count in (0, 1) and all(each is result for each in operands[-count:])
    return op if fits and result.kind in op.signature.kinds[0] else None


VSCALE = Op("vscale", "How many times 128 bits a scalable vector has. It is not built.", free("", INT32))
NAMED_INTRINSIC = Op(
    "call_intrin",
    "An operator that the table does not have, by its name in TVM. It is not built.",
    free("func_name:string *args", Written.FIRST),
    effect=Effect.WRITES,
)
INSTRUCTION = Op(
    "instruction",
    "A call into an open namespace, such as `T.ptx.add.rn.f32` or `T.tir.cuda.__activemask`. It is not built.",
    free("path:string *args", Written.KEYWORD, VOID),
    effect=Effect.WRITES,
)
_CUDA_SHUFFLES = frozenset(f"cuda.__shfl{way}_sync" for way in ("", "_up", "_down", "_xor"))


def instruction_type(path: str, operands: Sequence[DType]) -> DType:
    """What an instruction gives if its call names no dtype, as in TVM's print of a lowered kernel."""
    path = path.removeprefix("tir.")  # as classic TVM prints it
    if path in _CUDA_SHUFFLES and len(operands) > 1:
        return operands[1]
    return UINT32 if path == "cuda.__activemask" else VOID


UNBUILT = frozenset(
    [VSCALE, NAMED_INTRINSIC, INSTRUCTION]
    + [_intrinsic(spellings, result) for result, names in _BY_RESULT.items() for spellings in names.split()]
)

# The interpreter runs these.
SHUFFLES = tuple(OPS[f"tvm_warp_shuffle{way}"] for way in ("", "_up", "_down", "_xor"))
SHUFFLE, SHUFFLE_UP, SHUFFLE_DOWN, SHUFFLE_XOR = SHUFFLES
STORAGE_SYNC, ALLREDUCE = OPS["tvm_storage_sync"], OPS["tvm_thread_allreduce"]
ACTIVE_MASK, THREAD_RETURN = OPS["tvm_warp_activemask"], OPS["thread_return"]
COLLECTIVES = (*SHUFFLES, STORAGE_SYNC, ALLREDUCE, ACTIVE_MASK, THREAD_RETURN)  # they need threads that run together
CALL_PACKED_LOWERED, CALL_FFI_KERNEL = OPS["call_packed_lowered"], OPS["call_ffi_kernel"]
LAUNCHES = (CALL_PACKED, CALL_PACKED_LOWERED, CALL_FFI_KERNEL)  # each can start a device's kernel by its name
