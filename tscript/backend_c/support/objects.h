/* The storage of strings and tensors. TVM-FFI wants a TVMFFIObjectAllocHeader just before every object. */

typedef struct {
    void (*delete_space)(void *object); /* always NULL, which says that the object's own deleter frees it */
} ts_allocation_header;

typedef struct {
    ts_allocation_header allocation;
    tscript_string_object object;
} ts_static_string;

#define TS_ONE_REFERENCE (((uint64_t)1 << 32) + 1)

/* `size` bytes that start with an object of one reference, or NULL. */
TS_SUPPORT inline void *ts_new_object(size_t size, int32_t tag, void (*deleter)(void *self, int flags)) {
    ts_allocation_header *allocation = __builtin_malloc(sizeof *allocation + size);
    if (!allocation) return NULL;
    allocation->delete_space = NULL;
    tscript_object *object = (tscript_object *)(allocation + 1);
    *object = (tscript_object){TS_ONE_REFERENCE, tag, 0, deleter};
    return object;
}

TS_SUPPORT inline void ts_free_object(void *object) { __builtin_free((ts_allocation_header *)object - 1); }
