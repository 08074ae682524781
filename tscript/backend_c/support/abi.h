#ifndef TSCRIPT_ABI_V1
#define TSCRIPT_ABI_V1

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Why a function returned nonzero. Both texts end in NUL, and a longer one is cut. */
typedef struct {
    char kind[64]; /* a Python exception's name, such as "ValueError" */
    char message[2048];
    struct tscript_object *cause; /* NULL, or a reference to the FFI error that a callback raised */
} tscript_error;

/* The next three types have the layouts of TVMFFIObject, TVMFFIAny and DLTensor. */
typedef struct tscript_object {
    uint64_t counts; /* strong references in the low half, weak ones in the high half */
    int32_t tag;
    uint32_t padding;
    void (*deleter)(void *self, int flags); /* NULL for a static object */
} tscript_object;

/* A string, a variant or an opaque handle. Arguments are borrowed; give a result to tscript_release. */
typedef struct {
    int32_t tag;
    uint32_t short_size;
    union {
        int64_t integer;
        double real;
        void *pointer;
        const char *text;
        tscript_object *object;
        char short_text[8];
    } as;
} tscript_value;

typedef struct {
    void *data;
    int32_t device_type, device_id, ndim;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} tscript_tensor;

typedef struct {
    tscript_object header;
    const char *data;
    size_t size;
} tscript_string_object;

enum {
    TSCRIPT_NONE = 0,
    TSCRIPT_INT = 1,
    TSCRIPT_BOOL = 2,
    TSCRIPT_FLOAT = 3,
    TSCRIPT_POINTER = 4,
    TSCRIPT_TENSOR_VIEW = 7,
    TSCRIPT_STRING_VIEW = 8,
    TSCRIPT_SHORT_STRING = 11,
    TSCRIPT_FIRST_OBJECT = 64,
    TSCRIPT_STRING = 65,
    TSCRIPT_FUNCTION = 68,
    TSCRIPT_TENSOR = 70,
    TSCRIPT_BIG_INT = 78
};

#define TSCRIPT_INLINE static inline __attribute__((unused))

/* A string argument that borrows NUL-terminated UTF-8. A result may borrow it in turn. */
TSCRIPT_INLINE tscript_value tscript_string(const char *text) {
    tscript_value value = {TSCRIPT_STRING_VIEW, 0, {0}};
    value.as.text = text;
    return value;
}

/* The UTF-8 of a string, with a NUL after it. A short string lies inside `value`. */
TSCRIPT_INLINE const char *tscript_string_data(const tscript_value *value) {
    if (value->tag == TSCRIPT_STRING) return ((const tscript_string_object *)value->as.pointer)->data;
    return value->tag == TSCRIPT_STRING_VIEW ? value->as.text : value->as.short_text;
}

/* The size of a string in bytes. */
TSCRIPT_INLINE size_t tscript_string_size(const tscript_value *value) {
    if (value->tag == TSCRIPT_STRING) return ((const tscript_string_object *)value->as.pointer)->size;
    return value->tag == TSCRIPT_STRING_VIEW ? __builtin_strlen(value->as.text) : value->short_size;
}

/* The tensor that a value holds, or NULL. */
TSCRIPT_INLINE tscript_tensor *tscript_as_tensor(tscript_value value) {
    if (value.tag == TSCRIPT_TENSOR) return (tscript_tensor *)(value.as.object + 1);
    return value.tag == TSCRIPT_TENSOR_VIEW ? (tscript_tensor *)value.as.pointer : NULL;
}

TSCRIPT_INLINE tscript_value tscript_retain(tscript_value value) {
    if (value.tag >= TSCRIPT_FIRST_OBJECT) __atomic_fetch_add(&value.as.object->counts, 1, __ATOMIC_RELAXED);
    return value;
}

TSCRIPT_INLINE void tscript_release_object(tscript_object *object) {
    const uint64_t weak = (uint64_t)1 << 32;
    const int contents = 1, memory = 2;
    uint64_t before = __atomic_fetch_sub(&object->counts, 1, __ATOMIC_ACQ_REL);
    if ((uint32_t)before != 1 || !object->deleter) return;
    if (before == weak + 1) {
        object->deleter(object, contents | memory);
        return;
    }
    object->deleter(object, contents);
    if (__atomic_fetch_sub(&object->counts, weak, __ATOMIC_ACQ_REL) == weak) object->deleter(object, memory);
}

TSCRIPT_INLINE void tscript_release(tscript_value value) {
    if (value.tag >= TSCRIPT_FIRST_OBJECT) tscript_release_object(value.as.object);
}

#endif
