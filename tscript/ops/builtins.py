"""The table's entries for memory, strings, calls and checks. Each consumer has a handler for them."""

from tscript.core.dtypes import ANY, BOOL, HANDLE, INT32, INT64, STRING, VOID
from tscript.ops.records import Effect, Op, Written
from tscript.ops.signatures import free

_READS, _FAILS, _WRITES = Effect.READS, Effect.FAILS, Effect.WRITES

# Addresses
ADDRESS_OF = Op("address_of", "The address of an element.", free("obj", HANDLE))
ISNULLPTR = Op("isnullptr", "Whether a handle is null.", free("x:handle", BOOL))
BYTE_OFFSET = Op(
    "handle_add_byte_offset", "The address `offset` bytes further on.", free("handle:handle offset:integer", HANDLE)
)
TYPE_ANNOTATION = Op("type_annotation", "Names a dtype where an operand is expected.", free("", Written.FIRST))
ACCESS_PTR = Op(
    "tvm_access_ptr",
    "The address `offset` elements of type `ptype` into `data`.",
    free("ptype data:handle offset:integer extent:integer rw_mask:integer", HANDLE),
)
ASSUME = Op("assume", "States a condition that is neither checked nor relied on.", free("cond:bool", BOOL))

# Calls out of the script
CALL_EXTERN = Op(
    "call_extern",
    "Call a C function. A string is passed as `const char *`, and one that is returned is copied.",
    free("func_name:string *args", Written.FIRST),
    effect=_WRITES,
    owns=True,
)
CALL_PURE_EXTERN = Op(
    "call_pure_extern",
    "Call a C function that has no effects.",
    free("func_name:string *args", Written.FIRST),
    effect=_READS,
    owns=True,
)
CALL_PACKED = Op(
    "call_packed",
    "Call a registered function by its name, or one that a handle holds. `dtype` is the type of its result.",
    free("callee *args", Written.KEYWORD, INT32),
    aliases=("tvm_call_packed",),
    effect=_WRITES,
    owns=True,
)
PRINT = Op("print", "Write a string to standard output, and flush it.", free("text:string", VOID), effect=_WRITES)

# Strings
STRING_JOIN = Op("string_join", "The strings, one after another.", free("first:string *rest", STRING), owns=True)
STRING_EQUAL = Op("string_equal", "Whether two strings are the same text.", free("a:string b:string", BOOL))
STRING_LENGTH = Op("string_length", "How many characters a string has.", free("text:string", INT64))
FORMAT = Op(
    "format", "A value as Python's `format(value, spec)` writes it.", free("value spec:string", STRING), owns=True
)
ADOPT_STRING = Op(
    "adopt_string",
    "Take over a NUL-terminated string that C made with `malloc`. It is freed when its last user is done.",
    free("address:handle", STRING),
    effect=_WRITES,
    owns=True,
)

# Tagged values
BOX = Op("box", "A value, or a view of a buffer, as the FFI's tagged value.", free("value", Written.FIRST), owns=True)
UNBOX = Op("unbox", "What a tagged value holds, which must be of this type.", free("value:handle", Written.FIRST))
HOLDS = Op("holds", "Whether a tagged value is of the kind of a type.", free("value:handle ptype", BOOL))
TENSOR = Op("tensor", "An allocated buffer as a tensor that the caller can keep.", free("buffer", HANDLE))
NEW_TENSOR = Op("new_tensor", "A tensor on the heap.", free("ptype *shape", ANY), effect=_WRITES, owns=True)
RETAIN = Op("retain", "A new reference to a tagged value.", free("value:handle", 0), effect=_WRITES)
RELEASE = Op("release", "Give up a reference.", free("value:handle", VOID), effect=_WRITES)
RELEASE_ON_EXIT = Op(
    "release_on_exit",
    "Give up the reference that a variable holds when the enclosing body is left, in whatever way.",
    free("variable:handle", VOID),
    effect=_WRITES,
)
TEMPORARY = Op(
    "temporary",
    "Borrow a new reference, which is given up when the enclosing body is left.",
    free("value:handle", 0),
    effect=_WRITES,
)

# Run-time checks. `place` is the start of the message.
CHECKED_DIVISOR = Op(
    "checked_divisor", "`value`, or a ZeroDivisionError.", free("value:integer place:string", 0), effect=_FAILS
)
NEGATIVE_INDEX_HINT = "; for a negative index to count from the end, write `i % n`"
CHECKED_INDEX = Op(
    "checked_index",
    "`index`, or an IndexError unless `0 <= index < size`.",
    free("index:integer size:integer place:string", 0),
    effect=_FAILS,
)
CHECKED_UNBOX = Op(
    "checked_unbox",
    "T.unbox, or a TypeError or an OverflowError. A bool passes as an int, an int as a float, and 0 or 1 as a bool.",
    free("value:handle place:string", Written.FIRST),
    effect=_FAILS,
)
CHECKED_TENSOR = Op(
    "checked_tensor",
    "The DLTensor in a tagged value, or an error unless it is on the CPU and has this dtype and rank.",
    free("value:handle ptype rank:integer place:string", HANDLE),
    effect=_FAILS,
)

# TVM's packed form
STRUCT_GET = Op(
    "tvm_struct_get",
    "A field of a DLTensor or of a tagged value.",
    free("arr:handle index:integer field:integer", Written.LAST),
    effect=_READS,
)
STRUCT_SET = Op(
    "tvm_struct_set",
    "Write a field of a DLTensor or of a tagged value.",
    free("arr:handle index:integer field:integer value", INT32),
    effect=_WRITES,
)
ALLOC_WORKSPACE = Op(
    "TVMBackendAllocWorkspace",
    "Memory from the heap, or null.",
    free("device_type device_id nbytes:integer dtype_code_hint dtype_bits_hint", HANDLE),
    effect=_WRITES,
)
FREE_WORKSPACE = Op(
    "TVMBackendFreeWorkspace",
    "Free what T.TVMBackendAllocWorkspace gave.",
    free("device_type device_id ptr:handle", INT32),
    effect=_WRITES,
)
THROW_LAST_ERROR = Op("tvm_throw_last_error", "Fail after a failed allocation.", free("", HANDLE), effect=_FAILS)
