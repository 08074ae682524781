# Generated from the table of operators and the forms. Do not edit: run `make generated`.

from collections.abc import Callable
from typing import Any, overload

from tscript.nodes import PrimFunc
from tscript.reading.jit import Jit

def Add(a: Any, b: Any) -> Any:
    """The sum. Integers wrap. Nothing is converted or folded."""

def And(a: Any, b: Any) -> Any:
    """Whether both hold. A scalar `b` is evaluated only if `a` is true. Nothing is converted or folded."""

def Assert(condition: Any, message: Any = None, error_kind: Any = None) -> Any:
    """Fails unless the condition holds. The message is a string, or the name of an exception and a list of parts."""

def Bind(value: Any, type_annotation: Any = None, *, var: Any = None) -> Any:
    """Binds a value to an immutable variable."""

def BitwiseAnd(x: Any, y: Any) -> Any:
    """The bitwise and. Nothing is converted or folded."""

def BitwiseNot(x: Any) -> Any:
    """Every bit flipped. Nothing is converted or folded."""

def BitwiseOr(x: Any, y: Any) -> Any:
    """The bitwise or. Nothing is converted or folded."""

def BitwiseXor(x: Any, y: Any) -> Any:
    """The bitwise xor. Nothing is converted or folded."""

def Break() -> Any:
    """`break`."""

def Broadcast(value: Any, lanes: Any) -> Any:
    """A vector with `value` in every lane."""

def Buffer(
    shape: Any,
    dtype: Any = "float32",
    data: Any = None,
    strides: Any = None,
    elem_offset: Any = None,
    scope: Any = "global",
    align: Any = 0,
    offset_factor: Any = 0,
    buffer_type: Any = "",
    axis_separators: Any = None,
) -> Any:
    """The type of an array parameter, or with `data` a view of memory."""

def BufferLoad(buffer: Any, begin: Any, dtype: Any = None, predicate: Any = None) -> Any:
    """`buffer[begin]`, with only the lanes that `predicate` turns on."""

def Call(*parts: Any, args: Any = None, ret_ty: Any = None) -> Any:
    """An operator by its name in TVM, on a list of operands. Nothing is coerced or folded."""

def Cast(dtype: Any, value: Any) -> Any:
    """The value in another type. Integers wrap; a float is truncated, saturates, and gives 0 for NaN. Nothing is
    converted or folded.
    """

def Continue() -> Any:
    """`continue`."""

def Div(a: Any, b: Any) -> Any:
    """The quotient; of integers, rounded towards zero. Nothing is converted or folded."""

def EQ(a: Any, b: Any) -> Any:
    """Whether `a == b`. Nothing is converted or folded."""

def FloatImm(dtype: Any, value: Any) -> Any:
    """A constant of the given type."""

def FloorDiv(a: Any, b: Any) -> Any:
    """The quotient, rounded down. Nothing is converted or folded."""

def FloorMod(a: Any, b: Any) -> Any:
    """The remainder, with the sign of `b`. Nothing is converted or folded."""

def GE(a: Any, b: Any) -> Any:
    """Whether `a >= b`. Nothing is converted or folded."""

def GT(a: Any, b: Any) -> Any:
    """Whether `a > b`. Nothing is converted or folded."""

def IntImm(dtype: Any, value: Any) -> Any:
    """A constant of the given type."""

def LE(a: Any, b: Any) -> Any:
    """Whether `a <= b`. Nothing is converted or folded."""

def LShift(x: Any, y: Any) -> Any:
    """`x << y`. A count that is negative, or not below the width, gives 0. Nothing is converted or folded."""

def LT(a: Any, b: Any) -> Any:
    """Whether `a < b`. Nothing is converted or folded."""

def Let(expr: Any, where: Any) -> Any:
    """`expr`, with the variables of `where` bound to their values."""

def LetStmt(value: Any, type_annotation: Any = None, *, var: Any = None) -> Any:
    """Binds a value to an immutable variable."""

def Max(a: Any, b: Any) -> Any:
    """The greater, or NaN if either is NaN. Nothing is converted or folded."""

def Min(a: Any, b: Any) -> Any:
    """The lesser, or NaN if either is NaN. Nothing is converted or folded."""

def Mod(a: Any, b: Any) -> Any:
    """The remainder, with the sign of `a`. Nothing is converted or folded."""

def Mul(a: Any, b: Any) -> Any:
    """The product. Integers wrap. Nothing is converted or folded."""

def NE(a: Any, b: Any) -> Any:
    """Whether `a != b`. Nothing is converted or folded."""

def Not(a: Any) -> Any:
    """The opposite. Nothing is converted or folded."""

def Optional(annotation: Any) -> Any:
    """Under @T.jit, the type of a parameter that may be None, and then leaves the signature."""

def Or(a: Any, b: Any) -> Any:
    """Whether either holds. A scalar `b` is evaluated only if `a` is false. Nothing is converted or folded."""

Ptr: Any
"""The older spelling of a typed pointer: `T.Ptr[T.float32]`."""

def RShift(x: Any, y: Any) -> Any:
    """`x >> y`, keeping the sign. A count that is negative, or not below the width, shifts every bit out. Nothing is
    converted or folded.
    """

def Ramp(base: Any, stride: Any, lanes: Any) -> Any:
    """The vector `base, base + stride, ...`."""

def Range(begin: Any, end: Any = None) -> Any:
    """The range from `begin` to `end`."""

def Return(value: Any = None, dtype: Any = None) -> Any:
    """Ends the function, with a result, several, or none."""

def Select(condition: Any, true_value: Any, false_value: Any) -> Any:
    """One of two values, lane by lane. Both may be evaluated. Nothing is converted or folded."""

def Shuffle(vectors: Any, indices: Any) -> Any:
    """The lanes at `indices` of the vectors laid end to end."""

def SizeVar(name: Any, dtype: Any = "int32") -> Any:
    """A new variable that is never negative."""

def StringImm(value: Any) -> Any:
    """A string constant."""

def Sub(a: Any, b: Any) -> Any:
    """The difference. Integers wrap. Nothing is converted or folded."""

def TVMBackendAllocWorkspace(
    device_type: Any, device_id: Any, nbytes: Any, dtype_code_hint: Any, dtype_bits_hint: Any
) -> Any:
    """Memory from the heap, or null."""

def TVMBackendFreeWorkspace(device_type: Any, device_id: Any, ptr: Any) -> Any:
    """Free what T.TVMBackendAllocWorkspace gave."""

def Var(name: Any, dtype: Any = "int32") -> Any:
    """A new variable."""

def abs(x: Any) -> Any:
    """The magnitude. That of the least integer is itself."""

def acos(x: Any) -> Any:
    """The inverse cosine."""

def acosh(x: Any) -> Any:
    """The inverse hyperbolic cosine."""

def add(a: Any, b: Any) -> Any:
    """The sum. Integers wrap."""

def address_of(obj: Any, dtype: Any = None) -> Any:
    """The address of an element, or of a buffer's first."""

def adopt_string(address: Any) -> Any:
    """Take over a NUL-terminated string that C made with `malloc`. It is freed when its last user is done."""

def alloc_buffer(
    shape: Any,
    dtype: Any = "float32",
    data: Any = None,
    strides: Any = None,
    elem_offset: Any = None,
    scope: Any = "global",
    align: Any = 0,
    offset_factor: Any = 0,
    buffer_type: Any = "",
    axis_separators: Any = None,
) -> Any:
    """A temporary buffer, which lowering places and shrinks. The arguments are T.Buffer's."""

def alloc_local(shape: Any, dtype: Any = "float32", **keywords: Any) -> Any:
    """A temporary buffer in local memory."""

def alloc_shared(shape: Any, dtype: Any = "float32", **keywords: Any) -> Any:
    """A temporary buffer in shared memory."""

def allocate(extents: Any, dtype: Any, scope: Any = "global", condition: Any = None, annotations: Any = None) -> Any:
    """A pointer to new memory, which lasts to the end of the body."""

def allocate_const(data: Any, dtype: Any, extents: Any, annotations: Any = None) -> Any:
    """A pointer to constant data."""

def any_lane(mask: Any) -> Any:
    """Whether any lane of a vector of bools is true."""

def anylist_getitem(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def anylist_resetitem(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def anylist_setitem_call_cpacked(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def anylist_setitem_call_packed(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def asin(x: Any) -> Any:
    """The inverse sine."""

def asinh(x: Any) -> Any:
    """The inverse hyperbolic sine."""

def assume(cond: Any) -> Any:
    """States a condition that is neither checked nor relied on."""

def atan(x: Any) -> Any:
    """The inverse tangent."""

def atan2(x1: Any, x2: Any) -> Any:
    """The angle of the point `(x2, x1)`."""

def atanh(x: Any) -> Any:
    """The inverse hyperbolic tangent."""

def attr(node: Any, attr_key: Any = None, value: Any = None) -> Any:
    """Annotates the rest of the body. A lone dict gives several attributes of the subject 0."""

bf16: Any
"""The type bfloat16. Called, it makes a constant, a cast or a new variable."""

bfloat16: Any
"""The type bfloat16. Called, it makes a constant, a cast or a new variable."""

def bind(value: Any, type_annotation: Any = None, *, var: Any = None) -> Any:
    """Binds a value to an immutable variable."""

def bitwise_and(x: Any, y: Any) -> Any:
    """The bitwise and."""

def bitwise_not(x: Any) -> Any:
    """Every bit flipped."""

def bitwise_or(x: Any, y: Any) -> Any:
    """The bitwise or."""

def bitwise_xor(x: Any, y: Any) -> Any:
    """The bitwise xor."""

def block(name: Any = "") -> Any:
    """A unit of computation with its own axes, and the regions that it reads and writes."""

def block_attr(attrs: Any) -> Any:
    """Annotates the block."""

bool: Any
"""The type bool. Called, it makes a constant, a cast or a new variable."""

boolean: Any
"""The type bool. Called, it makes a constant, a cast or a new variable."""

def box(dtype: Any, value: Any) -> Any:
    """A value, or a view of a buffer, as the FFI's tagged value."""

def break_loop() -> Any:
    """`break`."""

def broadcast(value: Any, lanes: Any) -> Any:
    """A vector with `value` in every lane."""

def buffer(
    shape: Any,
    dtype: Any = "float32",
    data: Any = None,
    strides: Any = None,
    elem_offset: Any = None,
    scope: Any = "global",
    align: Any = 0,
    offset_factor: Any = 0,
    buffer_type: Any = "",
    axis_separators: Any = None,
) -> Any:
    """The type of an array parameter, or with `data` a view of memory."""

def buffer_decl(
    shape: Any,
    dtype: Any = "float32",
    data: Any = None,
    strides: Any = None,
    elem_offset: Any = None,
    scope: Any = "global",
    align: Any = 0,
    offset_factor: Any = 0,
    buffer_type: Any = "",
    axis_separators: Any = None,
) -> Any:
    """The type of an array parameter, or with `data` a view of memory."""

def buffer_store(buffer: Any, value: Any, indices: Any, predicate: Any = None) -> Any:
    """`buffer[indices] = value`, in only the lanes that `predicate` turns on."""

def call_cpacked(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def call_cpacked_lowered(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def call_extern(dtype: Any, func_name: Any, *args: Any) -> Any:
    """Call a C function. A string is passed as `const char *`, and one that is returned is copied."""

def call_ffi_kernel(*args: Any, launch_params: Any = (), ret_ty: Any = "int32") -> Any:
    """Launches a device's kernel by its name. `launch_params` names the operands that follow its arguments."""

def call_intrin(*args: Any, dtype: Any = None) -> Any:
    """An operator by its name in TVM, after the type of its result."""

def call_kernel(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def call_llvm_intrin(dtype: Any, *args: Any) -> Any:
    """An intrinsic of LLVM. Those that are math operators here, such as "llvm.exp" and "llvm.fmuladd", are built."""

def call_llvm_pure_intrin(dtype: Any, *args: Any) -> Any:
    """An intrinsic of LLVM. Those that are math operators here, such as "llvm.exp" and "llvm.fmuladd", are built."""

def call_packed(callee: Any, *args: Any, dtype: Any = "int32") -> Any:
    """Call a registered function by its name, or one that a handle holds. `dtype` is the type of its result."""

def call_packed_lowered(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def call_pure_extern(dtype: Any, func_name: Any, *args: Any) -> Any:
    """Call a C function that has no effects."""

def cast(value: Any, dtype: Any) -> Any:
    """The value in another type: itself if it has that type, and a constant if it is one."""

def ceil(x: Any) -> Any:
    """The nearest whole number that is not less."""

def ceildiv(lhs: Any, rhs: Any, dtype: Any = None) -> Any:
    """`(lhs + rhs - 1) // rhs`."""

def checked_divisor(value: Any, place: Any) -> Any:
    """`value`, or a ZeroDivisionError."""

def checked_index(index: Any, size: Any, place: Any) -> Any:
    """`index`, or an IndexError unless `0 <= index < size`."""

def checked_tensor(value: Any, ptype: Any, rank: Any, place: Any) -> Any:
    """The DLTensor in a tagged value, or an error unless it is on the CPU and has this dtype and rank."""

def checked_unbox(dtype: Any, value: Any, place: Any) -> Any:
    """T.unbox, or a TypeError or an OverflowError. A bool passes as an int, an int as a float, and 0 or 1 as a bool."""

def clz(x: Any) -> Any:
    """How many zero bits lead: the width, for 0."""

def comm_reducer(combiner: Any, identity: Any) -> Any:
    """A reduction: a lambda of the left values and then the right ones, and the identity of each."""

def const(value: Any, dtype: Any = None) -> Any:
    """A constant, of its default type unless one is given."""

constexpr: Any
"""Under @T.jit, marks a parameter whose value is known while reading, and so leaves the signature."""

def continue_loop() -> Any:
    """`continue`."""

def cooperative_tensor_fill(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def cooperative_tensor_load(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def cooperative_tensor_multiply_accumulate(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def cooperative_tensor_store(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def copysign(x1: Any, x2: Any) -> Any:
    """`x1` with the sign of `x2`."""

def cos(x: Any) -> Any:
    """The cosine."""

def cosh(x: Any) -> Any:
    """The hyperbolic cosine."""

def create_barriers(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def decl_buffer(
    shape: Any,
    dtype: Any = "float32",
    data: Any = None,
    strides: Any = None,
    elem_offset: Any = None,
    scope: Any = "global",
    align: Any = 0,
    offset_factor: Any = 0,
    buffer_type: Any = "",
    axis_separators: Any = None,
) -> Any:
    """A view of the memory at `data`, or without it a temporary. The arguments are T.Buffer's."""

def dot_product(a: Any, b: Any, acc: Any) -> Any:
    """Each int32 lane of `acc`, plus the products of as many bits of `a` and `b`: four of 8 bits, or two of `int16`."""

def dp4a(*args: Any) -> Any:
    """The sum of the products of two vectors of four bytes, plus a third operand if there is one. An integer of 32
    bits stands for four signed bytes.
    """

def end_profile_intrinsic(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def env_thread(thread_tag: Any, dtype: Any = "int32") -> Any:
    """A thread variable that several launches share."""

def equal(a: Any, b: Any) -> Any:
    """Whether `a == b`."""

def erf(x: Any) -> Any:
    """The error function."""

def evaluate(value: Any) -> Any:
    """Evaluates an expression for its effects. `T.evaluate(0)` is the empty statement."""

def exp(x: Any) -> Any:
    """e to the power `x`."""

def exp10(x: Any) -> Any:
    """10 to the power `x`."""

def exp2(x: Any) -> Any:
    """2 to the power `x`."""

def expm1(x: Any) -> Any:
    """`exp(x) - 1`, accurate near 0."""

f16: Any
"""The type float16. Called, it makes a constant, a cast or a new variable."""

f32: Any
"""The type float32. Called, it makes a constant, a cast or a new variable."""

f64: Any
"""The type float64. Called, it makes a constant, a cast or a new variable."""

def fabs(x: Any) -> Any:
    """The magnitude of a float."""

float16: Any
"""The type float16. Called, it makes a constant, a cast or a new variable."""

float32: Any
"""The type float32. Called, it makes a constant, a cast or a new variable."""

float64: Any
"""The type float64. Called, it makes a constant, a cast or a new variable."""

def floor(x: Any) -> Any:
    """The nearest whole number that is not greater."""

def floordiv(a: Any, b: Any) -> Any:
    """The quotient, rounded down."""

def floormod(a: Any, b: Any) -> Any:
    """The remainder, with the sign of `b`."""

def fma(x: Any, y: Any, z: Any) -> Any:
    """`x * y + z`, rounded once."""

def fmod(x: Any, y: Any) -> Any:
    """The remainder of `x / y`, with the sign of `x`."""

def format(value: Any, spec: Any) -> Any:
    """A value as Python's `format(value, spec)` writes it."""

def func_attr(attrs: Any) -> Any:
    """Sets attributes of the function or module."""

def get_active_lane_mask(dtype: Any, *args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def greater(a: Any, b: Any) -> Any:
    """Whether `a > b`."""

def greater_equal(a: Any, b: Any) -> Any:
    """Whether `a >= b`."""

def grid(*extents: Any) -> Any:
    """Nested loops, the first outermost. Each extent is a count, or a start and a count."""

handle: Any
"""`T.handle` is an opaque object, `T.handle("void")` a raw pointer, and `T.handle("float32")` a typed one."""

def handle_add_byte_offset(handle: Any, offset: Any) -> Any:
    """The address `offset` bytes further on."""

def holds(value: Any, ptype: Any) -> Any:
    """Whether a tagged value is of the kind of a type."""

def hypot(x1: Any, x2: Any) -> Any:
    """The length of `(x1, x2)`."""

i16: Any
"""The type int16. Called, it makes a constant, a cast or a new variable."""

i32: Any
"""The type int32. Called, it makes a constant, a cast or a new variable."""

i64: Any
"""The type int64. Called, it makes a constant, a cast or a new variable."""

i8: Any
"""The type int8. Called, it makes a constant, a cast or a new variable."""

def if_then_else(cond: Any, t: Any, f: Any) -> Any:
    """One of two values. Under a scalar condition only that one is evaluated."""

def ignore_loop_partition(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def infinity(dtype: Any) -> Any:
    """Infinity in a float type."""

def init() -> Any:
    """The part of a block that runs first when each reduce axis is at its start."""

def inline(definition: Any = None, *, hygienic: Any = True) -> Any:
    """Makes the function below it a macro. With `hygienic=False` it sees the names around each call."""

def instruction(path: Any, *args: Any, dtype: Any = "void") -> Any:
    """A call into an open namespace, such as `T.ptx.add.rn.f32` or `T.tir.cuda.__activemask`. It is not built."""

int16: Any
"""The type int16. Called, it makes a constant, a cast or a new variable."""

int32: Any
"""The type int32. Called, it makes a constant, a cast or a new variable."""

int64: Any
"""The type int64. Called, it makes a constant, a cast or a new variable."""

int8: Any
"""The type int8. Called, it makes a constant, a cast or a new variable."""

def isfinite(x: Any) -> Any:
    """Whether `x` is neither infinite nor NaN."""

def isinf(x: Any) -> Any:
    """Whether `x` is infinite."""

def isnan(x: Any) -> Any:
    """Whether `x` is NaN."""

def isnullptr(x: Any) -> Any:
    """Whether a handle is null."""

def iter_var(v: Any, dom: Any, iter_type: Any, thread_tag: Any = "") -> Any:
    """A variable with a range and a role, as the subject of an attribute."""

@overload
def jit(
    definition: Callable[..., Any],
    /,
    *,
    private: bool = False,
    optimize: bool = True,
    check_well_formed: bool = True,
    is_stir: bool = False,
    persistent: bool = False,
) -> Jit:
    """Makes the function below it a kernel that is read and built for each kind of its arguments."""

@overload
def jit(
    *,
    private: bool = False,
    optimize: bool = True,
    check_well_formed: bool = True,
    is_stir: bool = False,
    persistent: bool = False,
) -> Callable[[Callable[..., Any]], Jit]:
    """Makes the function below it a kernel that is read and built for each kind of its arguments."""

def launch_thread(thread: Any, extent: Any) -> Any:
    """Runs the rest of the body once for each of `extent` threads."""

def ldexp(x1: Any, x2: Any) -> Any:
    """`x1` times 2 to the power of the whole part of `x2`."""

def less(a: Any, b: Any) -> Any:
    """Whether `a < b`."""

def less_equal(a: Any, b: Any) -> Any:
    """Whether `a <= b`."""

let: Any
"""In an annotation, declares an immutable variable. Its type may follow in square brackets."""

def likely(cond: Any) -> Any:
    """`cond`, which is expected to hold."""

def llvm_lookup_intrinsic_id(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def load(dtype: Any, buffer_var: Any, index: Any) -> Any:
    """The oldest spelling of a load: element `index` of the memory at a pointer."""

local: Any
"""In an annotation, declares a variable that can be assigned again. Its type may follow in square brackets."""

def log(x: Any) -> Any:
    """The natural logarithm."""

def log10(x: Any) -> Any:
    """The logarithm to base 10."""

def log1p(x: Any) -> Any:
    """`log(1 + x)`, accurate near 0."""

def log2(x: Any) -> Any:
    """The logarithm to base 2."""

def logical_and(a: Any, b: Any) -> Any:
    """Whether both hold. A scalar `b` is evaluated only if `a` is true."""

def logical_not(a: Any) -> Any:
    """The opposite."""

def logical_or(a: Any, b: Any) -> Any:
    """Whether either holds. A scalar `b` is evaluated only if `a` is false."""

def lookup_param(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def macro(definition: Any = None, *, hygienic: Any = True) -> Any:
    """Makes the function below it a macro. With `hygienic=False` it sees the names around each call."""

def make_filled_simdgroup_matrix(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def masked_load(dtype: Any, buffer: Any, first: Any, *rest: Any) -> Any:
    """A load at the indices, under the mask that comes last."""

def masked_store(buffer: Any, value: Any, first: Any, *rest: Any) -> Any:
    """A store at the indices, under the mask that comes last."""

def match_buffer(
    param: Any,
    shape: Any = None,
    dtype: Any = "float32",
    data: Any = None,
    strides: Any = None,
    elem_offset: Any = None,
    scope: Any = "global",
    align: Any = 0,
    offset_factor: Any = 0,
    buffer_type: Any = "",
    axis_separators: Any = None,
) -> Any:
    """The buffer that a handle parameter holds, or a view of a region. The other arguments are T.Buffer's."""

def max(a: Any, b: Any) -> Any:
    """The greater, or NaN if either is NaN."""

def max_value(dtype: Any) -> Any:
    """The greatest finite value of a type."""

def meta_var(value: Any) -> Any:
    """Gives a name to a value while reading: each use of the name stands for the value itself."""

def min(a: Any, b: Any) -> Any:
    """The lesser, or NaN if either is NaN."""

def min_value(dtype: Any) -> Any:
    """The least finite value of a type."""

def mma_fill(dtype: Any, *args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def mma_store(dtype: Any, *args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def multiply(a: Any, b: Any) -> Any:
    """The product. Integers wrap."""

def nearbyint(x: Any) -> Any:
    """The nearest whole number, ties to even."""

def new_tensor(ptype: Any, *args: Any) -> Any:
    """A tensor on the heap."""

def nextafter(x1: Any, x2: Any) -> Any:
    """The float next to `x1` in the direction of `x2`."""

def not_equal(a: Any, b: Any) -> Any:
    """Whether `a != b`."""

def parallel(start: Any, stop: Any = None, *, step: Any = None, annotations: Any = None, unroll: Any = None) -> Any:
    """A loop whose iterations are independent, and run on several threads."""

def popcount(x: Any) -> Any:
    """How many bits are set."""

def pow(x: Any, y: Any) -> Any:
    """`x` to the power `y`."""

def power(x: Any, y: Any) -> Any:
    """`x` to the power `y`."""

@overload
def prim_func(
    definition: Callable[..., Any],
    /,
    *,
    private: bool = False,
    optimize: bool = True,
    check_well_formed: bool = True,
    s_tir: bool = False,
) -> PrimFunc:
    """Reads the function below it as a script. Its options are `private`, `optimize` and `check_well_formed`."""

@overload
def prim_func(
    *, private: bool = False, optimize: bool = True, check_well_formed: bool = True, s_tir: bool = False
) -> Callable[[Callable[..., Any]], PrimFunc]:
    """Reads the function below it as a script. Its options are `private`, `optimize` and `check_well_formed`."""

def print(text: Any) -> Any:
    """Write a string to standard output, and flush it."""

ptr: Any
"""The older spelling of a typed pointer: `T.Ptr[T.float32]`."""

def ptr_byte_offset(data: Any, byte_offset: Any, dtype: Any) -> Any:
    """A pointer to `dtype`, `byte_offset` bytes after `data`."""

def ptx_arrive_barrier(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def ptx_arrive_barrier_expect_tx(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def ptx_commit_group(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def ptx_cp_async(dtype: Any, *args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def ptx_cp_async_barrier(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def ptx_cp_async_bulk(dtype: Any, *args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def ptx_init_barrier_thread_count(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def ptx_ldmatrix(dtype: Any, *args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def ptx_mma(dtype: Any, *args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def ptx_mma_sp(dtype: Any, *args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def ptx_wait_barrier(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def ptx_wait_group(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def q_multiply_shift(x: Any, y: Any, q: Any, s: Any) -> Any:
    """`x * y * 2**s`, rounded, where `y` is a fixed-point number with `q` fractional bits."""

def q_multiply_shift_per_axis(
    x: Any, y: Any, ls: Any, rs: Any, q: Any, is_lshift_required: Any, is_rshift_required: Any
) -> Any:
    """T.q_multiply_shift with the left and right shifts given apart."""

def ramp(base: Any, stride: Any, lanes: Any) -> Any:
    """The vector `base, base + stride, ...`."""

def reads(*regions: Any) -> Any:
    """Declares what the block reads. Lowering does not rely on it."""

def realize(buffer_slice: Any, storage_scope: Any = "", condition: Any = None) -> Any:
    """Gives memory to a region of a buffer, as TVM's older schedules did."""

def reinterpret(dtype: Any, value: Any) -> Any:
    """The same bits as another type."""

def release(value: Any) -> Any:
    """Give up a reference."""

def release_on_exit(variable: Any) -> Any:
    """Give up the reference that a variable holds when the enclosing body is left, in whatever way."""

def ret(value: Any = None, dtype: Any = None) -> Any:
    """Ends the function, with a result, several, or none."""

def retain(value: Any) -> Any:
    """A new reference to a tagged value."""

def round(x: Any) -> Any:
    """The nearest whole number, ties to even."""

def rsqrt(x: Any) -> Any:
    """`1 / sqrt(x)`."""

def scope() -> Any:
    """A body at whose end its declarations end."""

def select(condition: Any, true_value: Any, false_value: Any) -> Any:
    """One of two values, lane by lane. Both may be evaluated."""

def serial(start: Any, stop: Any = None, *, step: Any = None, annotations: Any = None, unroll: Any = None) -> Any:
    """A loop that runs in order."""

def shift_left(x: Any, y: Any) -> Any:
    """`x << y`. A count that is negative, or not below the width, gives 0."""

def shift_right(x: Any, y: Any) -> Any:
    """`x >> y`, keeping the sign. A count that is negative, or not below the width, shifts every bit out."""

def sigmoid(x: Any) -> Any:
    """`1 / (1 + exp(-x))`."""

def simdgroup_load(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def simdgroup_multiply_accumulate(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def simdgroup_store(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def sin(x: Any) -> Any:
    """The sine."""

def sinh(x: Any) -> Any:
    """The hyperbolic sine."""

def sqrt(x: Any) -> Any:
    """The square root."""

def start_profile_intrinsic(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def static_assert(condition: Any, message: Any = "") -> Any:
    """Refuses the script unless a condition that is known while reading holds."""

string: Any
"""The type string. Called, it makes a constant, a cast or a new variable."""

def string_equal(a: Any, b: Any) -> Any:
    """Whether two strings are the same text."""

def string_join(first: Any, *args: Any) -> Any:
    """The strings, one after another."""

def string_length(text: Any) -> Any:
    """How many characters a string has."""

def subtract(a: Any, b: Any) -> Any:
    """The difference. Integers wrap."""

def tan(x: Any) -> Any:
    """The tangent."""

def tanh(x: Any) -> Any:
    """The hyperbolic tangent."""

def target(target_config: Any, host: Any = None) -> Any:
    """A target of TVM's. It is kept as it is written; a build is for the CPU whatever it says."""

def temporary(value: Any) -> Any:
    """Borrow a new reference, which is given up when the enclosing body is left."""

def tensor(buffer: Any) -> Any:
    """An allocated buffer as a tensor that the caller can keep."""

def thread_binding(start: Any, stop: Any = None, thread: Any = None, *, annotations: Any = None) -> Any:
    """A loop over the threads of a GPU. On a CPU it runs in order."""

def thread_return(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def trunc(x: Any) -> Any:
    """The whole part."""

def truncdiv(a: Any, b: Any) -> Any:
    """The quotient; of integers, rounded towards zero."""

def truncmod(a: Any, b: Any) -> Any:
    """The remainder, with the sign of `a`."""

def tvm_access_ptr(ptype: Any, data: Any, offset: Any, extent: Any, rw_mask: Any, dtype: Any = None) -> Any:
    """The address `offset` elements of type `ptype` into `data`."""

def tvm_bmma_sync(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def tvm_call_cpacked(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def tvm_call_cpacked_lowered(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def tvm_call_packed(callee: Any, *args: Any, dtype: Any = "int32") -> Any:
    """Call a registered function by its name, or one that a handle holds. `dtype` is the type of its result."""

def tvm_call_packed_lowered(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def tvm_fill_fragment(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def tvm_global_barrier_kinit(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def tvm_load_matrix_sync(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def tvm_mma_sync(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def tvm_stack_alloca(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def tvm_stack_make_array(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def tvm_stack_make_shape(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def tvm_storage_sync(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def tvm_store_matrix_sync(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def tvm_struct_get(arr: Any, index: Any, field: Any, dtype: Any) -> Any:
    """A field of a DLTensor or of a tagged value."""

def tvm_struct_set(arr: Any, index: Any, field: Any, value: Any) -> Any:
    """Write a field of a DLTensor or of a tagged value."""

def tvm_thread_allreduce(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def tvm_thread_invariant(first: Any, *args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def tvm_throw_last_error() -> Any:
    """Fail after a failed allocation."""

def tvm_tuple(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def tvm_warp_activemask(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def tvm_warp_shuffle(first: Any, second: Any, *args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def tvm_warp_shuffle_down(first: Any, second: Any, *args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def tvm_warp_shuffle_up(first: Any, second: Any, *args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def tvm_warp_shuffle_xor(first: Any, second: Any, *args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def type_annotation(dtype: Any) -> Any:
    """Names a dtype where an operand is expected."""

u16: Any
"""The type uint16. Called, it makes a constant, a cast or a new variable."""

u32: Any
"""The type uint32. Called, it makes a constant, a cast or a new variable."""

u64: Any
"""The type uint64. Called, it makes a constant, a cast or a new variable."""

u8: Any
"""The type uint8. Called, it makes a constant, a cast or a new variable."""

uint16: Any
"""The type uint16. Called, it makes a constant, a cast or a new variable."""

uint32: Any
"""The type uint32. Called, it makes a constant, a cast or a new variable."""

uint64: Any
"""The type uint64. Called, it makes a constant, a cast or a new variable."""

uint8: Any
"""The type uint8. Called, it makes a constant, a cast or a new variable."""

def unbox(dtype: Any, value: Any) -> Any:
    """What a tagged value holds, which must be of this type."""

def undef(*args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def unroll(start: Any, stop: Any = None, *, step: Any = None, annotations: Any = None, unroll: Any = None) -> Any:
    """A loop whose body is written out once for each iteration."""

def var(dtype: Any, name: Any = "") -> Any:
    """A new variable."""

def vectorcombine(dtype: Any, *args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def vectorhigh(dtype: Any, *args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

def vectorized(start: Any, stop: Any = None, *, step: Any = None, annotations: Any = None, unroll: Any = None) -> Any:
    """A loop whose iterations are independent, and run in the lanes of vectors."""

def vectorlow(dtype: Any, *args: Any) -> Any:
    """An intrinsic that is read and printed, but not built."""

void: Any
"""The type void. Called, it makes a constant, a cast or a new variable."""

def vscale() -> Any:
    """How many times 128 bits a scalable vector has. It is not built."""

def weight(name: Any, shape: Any, dtype: Any) -> Any:
    """A pointer to a named array that the library holds. A build takes its elements from `params`."""

def where(predicate: Any) -> Any:
    """Runs the block only where a condition on the outer loops holds."""

def writes(*regions: Any) -> Any:
    """Declares what the block writes. Lowering does not rely on it."""

def zeros(shape: Any, dtype: Any = "float32") -> Any:
    """A temporary buffer that is filled with zeros."""

class axis:
    """The axes of a block."""

    @staticmethod
    def R(dom: Any, binding: Any, dtype: Any = None) -> Any:
        """The next reduce axis of the block, over `dom`, that takes the value `binding`."""

    @staticmethod
    def S(dom: Any, binding: Any, dtype: Any = None) -> Any:
        """The next spatial axis of the block, over `dom`, that takes the value `binding`."""

    @staticmethod
    def opaque(dom: Any, binding: Any, dtype: Any = None) -> Any:
        """The next opaque axis of the block, over `dom`, that takes the value `binding`."""

    @staticmethod
    def reduce(dom: Any, binding: Any, dtype: Any = None) -> Any:
        """The next reduce axis of the block, over `dom`, that takes the value `binding`."""

    @staticmethod
    def remap(kinds: Any, bindings: Any, dtype: Any = None) -> Any:
        """One axis for each loop variable, over the loop's range: spatial for "S" and reduce for "R"."""

    @staticmethod
    def scan(dom: Any, binding: Any, dtype: Any = None) -> Any:
        """The next scan axis of the block, over `dom`, that takes the value `binding`."""

    @staticmethod
    def spatial(dom: Any, binding: Any, dtype: Any = None) -> Any:
        """The next spatial axis of the block, over `dom`, that takes the value `binding`."""

def __getattr__(name: str) -> Any:
    """The other types, such as T.float32x4."""
