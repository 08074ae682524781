/* Tagged values: making them, reading them and checking them. */

#define TS_OWNED __attribute__((cleanup(ts_release_variable), unused))
#define TS_RELEASE_ON_EXIT(name) \
    tscript_value *ts_owner_of_##name __attribute__((cleanup(ts_release_owner), unused)) = &name
#define TS_INT(x) ((tscript_value){TSCRIPT_INT, 0, {.integer = (x)}})
#define TS_BOOL(x) ((tscript_value){TSCRIPT_BOOL, 0, {.integer = (x)}})
#define TS_FLOAT(x) ((tscript_value){TSCRIPT_FLOAT, 0, {.real = (x)}})
#define TS_POINTING(tag, x) ((tscript_value){tag, 0, {.pointer = (x)}})
#define TS_NONE ((tscript_value){TSCRIPT_NONE, 0, {0}})

/* The kinds of value, as bits of a set. */
#define TS_KIND_NONE 1
#define TS_KIND_BOOL 2
#define TS_KIND_INT 4
#define TS_KIND_FLOAT 8
#define TS_KIND_STRING 16
#define TS_KIND_POINTER 32
#define TS_KIND_TENSOR 64

TS_SUPPORT inline void ts_release_variable(tscript_value *value) { tscript_release(*value); }
TS_SUPPORT inline void ts_release_owner(tscript_value **value) { tscript_release(**value); }

TS_SUPPORT inline int ts_kind(tscript_value value) {
    switch (value.tag) {
    case TSCRIPT_NONE: return TS_KIND_NONE;
    case TSCRIPT_BOOL: return TS_KIND_BOOL;
    case TSCRIPT_INT: case TSCRIPT_BIG_INT: return TS_KIND_INT;
    case TSCRIPT_FLOAT: return TS_KIND_FLOAT;
    case TSCRIPT_STRING: case TSCRIPT_STRING_VIEW: case TSCRIPT_SHORT_STRING: return TS_KIND_STRING;
    case TSCRIPT_POINTER: return TS_KIND_POINTER;
    case TSCRIPT_TENSOR: case TSCRIPT_TENSOR_VIEW: return TS_KIND_TENSOR;
    default: return 0;
    }
}

TS_SUPPORT inline tscript_value ts_box_pointer(void *address) {
    return TS_POINTING(address ? TSCRIPT_POINTER : TSCRIPT_NONE, address);
}

TS_SUPPORT inline bool ts_is_null(tscript_value value) {
    return value.tag == TSCRIPT_NONE || (value.tag == TSCRIPT_POINTER && !value.as.pointer);
}

/* A value as an untyped handle: a tensor's DLTensor, a string's text, or the pointer that it holds. */
TS_SUPPORT inline void *ts_address(const tscript_value *value) {
    if (ts_kind(*value) == TS_KIND_STRING) return (void *)tscript_string_data(value);
    if (value->tag == TSCRIPT_TENSOR) return tscript_as_tensor(*value);
    return value->tag == TSCRIPT_NONE ? NULL : value->as.pointer;
}

/* A value as a typed pointer, which for a tensor points to its first element. */
TS_SUPPORT inline void *ts_data(const tscript_value *value) {
    if (ts_kind(*value) != TS_KIND_TENSOR) return ts_address(value);
    const tscript_tensor *tensor = tscript_as_tensor(*value);
    return (void *)((uintptr_t)tensor->data + tensor->byte_offset);
}

typedef struct { const char *data; size_t size; } ts_bytes;

TS_RUNTIME uint64_t ts_unbox_uint64(tscript_value value);
TS_RUNTIME int ts_box_uint64(uint64_t number, tscript_value *result, tscript_error *error);
TS_RUNTIME __attribute__((cold)) void ts_wrong_kind(
    tscript_value value, const char *wanted, const char *place, tscript_error *error);
TS_RUNTIME __attribute__((cold)) int ts_coerce(
    tscript_value *value, int kinds, int64_t least, uint64_t greatest, const char *wanted, const char *place,
    tscript_error *error);
TS_RUNTIME int ts_check_tensor(
    tscript_value value, int code, int bits, int lanes, int rank, const char *place, tscript_error *error);

/* Makes `value` one of `kinds`, with an integer from `least` to `greatest`, or fails. */
TS_SUPPORT inline int ts_expect(tscript_value *value, int kinds, int64_t least, uint64_t greatest,
                                const char *wanted, const char *place, tscript_error *error) {
    int64_t number = value->as.integer;
    bool fits = value->tag == TSCRIPT_INT
        ? (kinds & TS_KIND_INT) && number >= least && (number < 0 || (uint64_t)number <= greatest)
        : value->tag != TSCRIPT_BIG_INT && (kinds & ts_kind(*value));
    return fits ? 0 : ts_coerce(value, kinds, least, greatest, wanted, place, error);
}

/* After the generated functions. */

extern int TVMFFIBigIntFromByteArray(const ts_bytes *words, tscript_value *result) __attribute__((weak));
extern ts_bytes TVMFFIBigIntGetContentByteArray(const tscript_value *value) __attribute__((weak));

uint64_t ts_unbox_uint64(tscript_value value) {
    if (value.tag != TSCRIPT_BIG_INT) return (uint64_t)value.as.integer;
    return *(const uint64_t *)TS_FFI(TVMFFIBigIntGetContentByteArray)(&value).data;
}

int ts_box_uint64(uint64_t number, tscript_value *result, tscript_error *error) {
    uint64_t words[2] = {number, 0};
    ts_bytes bytes = {(const char *)words, sizeof words};
    *result = TS_INT((int64_t)number);
    if (number <= INT64_MAX) return 0;
    if (TS_FFI(TVMFFIBigIntFromByteArray) && !TS_FFI(TVMFFIBigIntFromByteArray)(&bytes, result)) return 0;
    return TS_FAIL("OverflowError", "a tagged value cannot hold %llu without the FFI's runtime",
                   (unsigned long long)number);
}

void ts_wrong_kind(tscript_value value, const char *wanted, const char *place, tscript_error *error) {
    static const char names[][10] = {"an object", "None", "a bool", "an int", "a float", "a string", "a pointer",
                                     "an array"};
    ts_fail(error, "TypeError", "%s must be %s, not %s", place, wanted, names[__builtin_ffs(ts_kind(value))]);
}

int ts_coerce(tscript_value *value, int kinds, int64_t least, uint64_t greatest, const char *wanted,
                     const char *place, tscript_error *error) {
    bool is_big = value->tag == TSCRIPT_BIG_INT;
    int64_t number = value->as.integer;
    ts_bytes bytes = is_big ? TS_FFI(TVMFFIBigIntGetContentByteArray)(value) : (ts_bytes){(const char *)&number, 8};
    const int64_t *words = (const int64_t *)bytes.data;
    size_t count = bytes.size / 8;
    if (ts_kind(*value) & (TS_KIND_INT | TS_KIND_BOOL)) {
        if (kinds & TS_KIND_INT) {
            if (value->tag == TSCRIPT_BOOL) value->tag = TSCRIPT_INT;
            else if (greatest != UINT64_MAX || count != 2 || words[1])
                return TS_FAIL("OverflowError", "%s does not fit %s, which holds %lld to %llu", place, wanted,
                               (long long)least, (unsigned long long)greatest);
            return 0;
        }
        if (kinds & TS_KIND_FLOAT) {
            double real = (double)words[--count];
            while (count) real = real * 0x1p64 + (double)(uint64_t)words[--count];
            *value = TS_FLOAT(real);
            return __builtin_isinf(real) ? TS_FAIL("OverflowError", "%s does not fit %s", place, wanted) : 0;
        }
        if ((kinds & TS_KIND_BOOL) && !is_big && (uint64_t)number <= 1) {
            value->tag = TSCRIPT_BOOL;
            return 0;
        }
    }
    ts_wrong_kind(*value, wanted, place, error);
    return -1;
}

static __attribute__((cold, noinline, unused)) const char *ts_dtype_name(char *text, int code, int bits, int lanes) {
    static const char names[][8] = {"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
    static const char float8[][12] = {
        "e3m4", "e4m3", "e4m3b11fnuz", "e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu",
    };
    int size = code > 14  ? snprintf(text, 24, "code%d_%d", code, bits)
               : code > 6 ? snprintf(text, 24, "float8_%s", float8[code - 7])
                          : snprintf(text, 24, "%s%.0d", names[code], code == 6 ? 0 : bits);
    if (lanes > 1) snprintf(text + size, 16, "x%d", lanes);
    return text;
}

/* A negative `rank` admits any. */
__attribute__((noinline)) int ts_check_tensor(tscript_value value, int code, int bits, int lanes, int rank,
                                                     const char *place, tscript_error *error) {
    const tscript_tensor *tensor = tscript_as_tensor(value);
    char wanted[40], found[40];
    if (!tensor) {
        ts_wrong_kind(value, "an array", place, error);
        return -1;
    }
    if (tensor->code != code || tensor->bits != bits || tensor->lanes != lanes)
        return TS_FAIL("TypeError", "%s must have dtype %s, not %s", place, ts_dtype_name(wanted, code, bits, lanes),
                       ts_dtype_name(found, tensor->code, tensor->bits, tensor->lanes));
    if (rank >= 0 && tensor->ndim != rank)
        return TS_FAIL("ValueError", "%s must have rank %d, not %d", place, rank, (int)tensor->ndim);
    if (tensor->device_type != 1)
        return TS_FAIL("ValueError", "%s must be on the CPU, not on a device of type %d", place,
                       (int)tensor->device_type);
    bool is_null = !tensor->data;
    for (int axis = 0; is_null && axis < tensor->ndim; axis++) is_null = tensor->shape[axis];
    if (is_null) return TS_FAIL("ValueError", "%s has elements, but no memory", place);
    if (((uintptr_t)tensor->data + tensor->byte_offset) & (uintptr_t)(bits / 8 - 1))
        return TS_FAIL("ValueError", "%s must be aligned to the %d bytes of an element", place, bits / 8);
    return 0;
}
