/* Buffers and tensors on the heap. */

#define TS_HEAP __attribute__((cleanup(ts_free_variable)))
#ifdef __SANITIZE_ADDRESS__ /* it must see where a buffer really ends */
#define TS_FITS(size, scratch) ((void)scratch, false)
#else
#define TS_FITS(size, scratch) ((size) <= sizeof scratch)
#endif

TS_RUNTIME __attribute__((malloc, assume_aligned(64))) void *ts_allocate(size_t size);
TS_RUNTIME void ts_free(void *data);
TS_RUNTIME int ts_new_tensor(tscript_tensor layout, const char *place, tscript_value *result, tscript_error *error);
TS_RUNTIME int ts_view_tensor(tscript_tensor layout, const char *place, tscript_value *result, tscript_error *error);

TS_SUPPORT inline void ts_free_variable(void *variable) {
    void *data;
    __builtin_memcpy(&data, variable, sizeof data);
    if (data) ts_free(data);
}

/* `size * count`, or a size that no allocation can have. */
TS_SUPPORT inline size_t ts_times(size_t size, int64_t count) {
    size_t product;
    return count < 0 || __builtin_mul_overflow(size, count, &product) ? SIZE_MAX : product;
}

/* After the generated functions. */

#include <stdlib.h>
#include <sys/mman.h>

/* A block starts with its size, in a header that keeps the data aligned. Freed blocks are kept, up to a budget, so that
 * a warm call asks the C library for nothing and faults no page in. Their sizes are powers of two, with a row of spares
 * for each. The address sanitizer gets every block at its own size, and gets it back. */
enum { TS_HEADER = 64, TS_SPARE_SIZES = 29, TS_SPARES_OF_A_SIZE = 64, TS_HUGE_PAGE = 2 << 20 };
#ifdef __SANITIZE_ADDRESS__
#define TS_SPARE_BUDGET ((size_t)0)
#else
#define TS_SPARE_BUDGET ((size_t)1 << (TS_SPARE_SIZES - 1))
#endif
static size_t *ts_spares[TS_SPARE_SIZES][TS_SPARES_OF_A_SIZE];
static size_t ts_spare_bytes;

static int ts_size_class(size_t size) { return size <= TS_HEADER ? 6 : 64 - __builtin_clzll(size - 1); }

static size_t *ts_take_spare(int size_class) {
    for (size_t **spare = ts_spares[size_class]; spare < ts_spares[size_class] + TS_SPARES_OF_A_SIZE; spare++) {
        if (!__atomic_load_n(spare, __ATOMIC_RELAXED)) continue;
        size_t *block = __atomic_exchange_n(spare, NULL, __ATOMIC_ACQ_REL);
        if (block) return __atomic_fetch_sub(&ts_spare_bytes, *block, __ATOMIC_RELAXED), block;
    }
    return NULL;
}

static bool ts_keep_spare(size_t *block) {
    size_t size = *block, **row = ts_spares[ts_size_class(size)];
    if (__atomic_add_fetch(&ts_spare_bytes, size, __ATOMIC_RELAXED) > 2 * TS_SPARE_BUDGET)
        for (int size_class = 0; size_class < TS_SPARE_SIZES; size_class++)
            for (size_t *stale; (stale = ts_take_spare(size_class));) free(stale);
    for (int n = 0; n < TS_SPARES_OF_A_SIZE; n++) {
        size_t *empty = NULL;
        if (__atomic_load_n(&row[n], __ATOMIC_RELAXED)) continue;
        if (__atomic_compare_exchange_n(&row[n], &empty, block, 0, __ATOMIC_ACQ_REL, __ATOMIC_RELAXED)) return true;
    }
    __atomic_fetch_sub(&ts_spare_bytes, size, __ATOMIC_RELAXED);
    return false;
}

/* Huge pages spare the TLB when a kernel streams through weights. Only those that the `used` bytes fill are asked for. */
static size_t *ts_new_block(size_t size, size_t used) {
    void *block;
    if (posix_memalign(&block, used < TS_HUGE_PAGE ? TS_HEADER : TS_HUGE_PAGE, TS_HEADER + size)) return NULL;
#ifdef MADV_HUGEPAGE
    if (used >= TS_HUGE_PAGE) madvise(block, used / TS_HUGE_PAGE * TS_HUGE_PAGE, MADV_HUGEPAGE);
#endif
    *(size_t *)block = size;
    return block;
}

__attribute__((noinline)) void *ts_allocate(size_t size) {
    if (size > SIZE_MAX / 4) return NULL;
    bool may_be_kept = size < TS_SPARE_BUDGET;
    size_t *block = may_be_kept ? ts_take_spare(ts_size_class(size)) : NULL;
    if (!block) block = ts_new_block(may_be_kept ? (size_t)1 << ts_size_class(size) : size, size);
    return block ? (char *)block + TS_HEADER : NULL;
}

__attribute__((noinline)) void ts_free(void *data) {
    if (!data) return;
    size_t *block = (size_t *)((char *)data - TS_HEADER);
    if (!TS_SPARE_BUDGET || *block > TS_SPARE_BUDGET || !ts_keep_spare(block)) free(block);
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
int ts_view_tensor(tscript_tensor layout, const char *place, tscript_value *result, tscript_error *error) {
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
int ts_new_tensor(tscript_tensor layout, const char *place, tscript_value *result, tscript_error *error) {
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
