/* Buffers and tensors on the heap. */

#define TS_HEAP __attribute__((cleanup(ts_free_variable)))

TS_SUPPORT __attribute__((malloc, assume_aligned(64))) void *ts_allocate(size_t size);
TS_SUPPORT void ts_free(void *data);
TS_SUPPORT int ts_new_tensor(tscript_tensor layout, const char *place, tscript_value *result, tscript_error *error);
TS_SUPPORT int ts_view_tensor(tscript_tensor layout, const char *place, tscript_value *result, tscript_error *error);

TS_SUPPORT inline void ts_free_variable(void *variable) {
    void *data;
    __builtin_memcpy(&data, variable, sizeof data);
    ts_free(data);
}

/* `size * count`, or a size that no allocation can have. */
TS_SUPPORT inline size_t ts_times(size_t size, int64_t count) {
    size_t product;
    return count < 0 || __builtin_mul_overflow(size, count, &product) ? SIZE_MAX : product;
}

/* After the generated functions. */

#include <stdlib.h>

/* A block starts with its size, in a header that keeps the data aligned. A few large blocks are kept when they
 * are freed, since the C library would hand them back to the system and the next call would fault them in again. */
enum { TS_HEADER = 64, TS_SPARE_COUNT = 8, TS_LEAST_SPARE = 1 << 16, TS_GREATEST_SPARE = 1 << 25 };
static size_t *ts_spares[TS_SPARE_COUNT];
static unsigned ts_evictions;

static size_t *ts_take_spare(size_t size) {
    for (int n = 0; n < TS_SPARE_COUNT; n++) {
        size_t *block = __atomic_exchange_n(&ts_spares[n], NULL, __ATOMIC_ACQ_REL);
        if (block && *block >= size && *block / 2 <= size) return block;
        if (block) free(__atomic_exchange_n(&ts_spares[n], block, __ATOMIC_ACQ_REL));
    }
    return NULL;
}

static __attribute__((noinline)) void *ts_allocate(size_t size) {
    if (size > SIZE_MAX / 4) return NULL;
    size_t *block = size >= TS_LEAST_SPARE ? ts_take_spare(size) : NULL;
    if (!block) {
        block = aligned_alloc(TS_HEADER, (size + 2 * TS_HEADER - 1) / TS_HEADER * TS_HEADER);
        if (!block) return NULL;
        *block = size;
    }
    return (char *)block + TS_HEADER;
}

static __attribute__((noinline)) void ts_free(void *data) {
    if (!data) return;
    size_t *block = (size_t *)((char *)data - TS_HEADER);
    if (*block >= TS_LEAST_SPARE && *block <= TS_GREATEST_SPARE) {
        for (int n = 0; n < TS_SPARE_COUNT; n++) {
            size_t *empty = NULL;
            if (__atomic_compare_exchange_n(&ts_spares[n], &empty, block, 0, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED)) return;
        }
        unsigned victim = __atomic_fetch_add(&ts_evictions, 1, __ATOMIC_RELAXED) % TS_SPARE_COUNT;
        block = __atomic_exchange_n(&ts_spares[victim], block, __ATOMIC_ACQ_REL);
    }
    free(block);
}

typedef struct {
    tscript_object header;
    tscript_tensor tensor;
    int64_t shape_and_strides[];
} ts_tensor_object;

static void ts_delete_tensor(void *self, int flags) {
    if (flags & 1) ts_free(((ts_tensor_object *)self)->tensor.data);
    if (flags & 2) ts_free_object(self);
}

static void ts_delete_view(void *self, int flags) {
    if (flags & 2) ts_free_object(self);
}

/* A tensor that borrows the memory of `layout`. It is an object, since `tvm_ffi` cannot export a bare DLTensor. */
static int ts_view_tensor(tscript_tensor layout, const char *place, tscript_value *result, tscript_error *error) {
    size_t size = sizeof(ts_tensor_object) + 2 * sizeof(int64_t) * (size_t)layout.ndim;
    ts_tensor_object *object = ts_new_object(size, TSCRIPT_TENSOR, ts_delete_view);
    if (!object) return TS_FAIL("MemoryError", "%s: no memory for a tensor", place);
    int64_t *shape = object->shape_and_strides, *strides = shape + layout.ndim;
    uint64_t compact = 1;
    for (int axis = layout.ndim; axis--; compact *= (uint64_t)shape[axis]) {
        shape[axis] = layout.shape[axis];
        strides[axis] = layout.strides ? layout.strides[axis] : (int64_t)compact;
    }
    layout.shape = shape;
    layout.strides = strides;
    object->tensor = layout;
    *result = (tscript_value){TSCRIPT_TENSOR, 0, {.pointer = object}};
    return 0;
}

/* A compact tensor with the dtype and the shape of `layout`, and memory of its own. */
static int ts_new_tensor(tscript_tensor layout, const char *place, tscript_value *result, tscript_error *error) {
    size_t size = layout.bits / 8 * layout.lanes;
    for (int axis = 0; axis < layout.ndim; axis++) {
        if (layout.shape[axis] < 0)
            return TS_FAIL("ValueError", "%s: a tensor cannot have the size %lld", place, (long long)layout.shape[axis]);
        size = ts_times(size, layout.shape[axis]);
    }
    layout.data = ts_allocate(size);
    if (!layout.data) return TS_FAIL("MemoryError", "%s: no memory for a tensor", place);
    if (ts_view_tensor(layout, place, result, error)) {
        ts_free(layout.data);
        return -1;
    }
    result->as.object->deleter = ts_delete_tensor;
    return 0;
}
