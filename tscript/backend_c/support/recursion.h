/* The depth of recursion, which ends in an error before the stack does. */

#define TS_GREATEST_DEPTH 4000
#define TS_COUNT_DEPTH(name)                                                   \
    int *ts_depth __attribute__((cleanup(ts_leave))) = ts_calls_in_progress(); \
    if (++*ts_depth > TS_GREATEST_DEPTH || ts_stack_is_short(*ts_depth))       \
        return TS_FAIL("RecursionError", "%s: calls are nested more than %d deep", name, *ts_depth - 1)

TS_RUNTIME __attribute__((noinline)) bool ts_stack_is_short(int depth);

TS_SUPPORT inline int *ts_calls_in_progress(void) {
    static _Thread_local int count;
    return &count;
}

TS_SUPPORT inline void ts_leave(int **depth) { --**depth; }

/* After the generated functions. */

typedef struct { void *start; size_t size; } ts_stack;

#if defined(__linux__) && !defined(TSCRIPT_NO_THREADS)
#include <pthread.h>
#ifdef __GLIBC__
#define ts_with_room_to_grow(stack) stack
#else
#include <sys/auxv.h>
#include <sys/resource.h>

/* Of the main thread's stack, which ends at the kernel's AT_RANDOM bytes, musl reports only what is mapped so far.
 * The program's arguments may take a quarter of the limit. */
static ts_stack ts_with_room_to_grow(ts_stack stack) {
    struct rlimit limit;
    bool is_main = getauxval(AT_RANDOM) - (uintptr_t)stack.start < stack.size + 4096;
    if (!is_main || getrlimit(RLIMIT_STACK, &limit)) return stack;
    size_t size = (limit.rlim_cur < 64 << 20 ? limit.rlim_cur : 64 << 20) / 4 * 3;
    return (ts_stack){(char *)stack.start + stack.size - size, size};
}
#endif

static ts_stack ts_own_stack(void) {
    static _Thread_local ts_stack stack;
    pthread_attr_t attributes;
    if (!stack.size && !pthread_getattr_np(pthread_self(), &attributes)) {
        pthread_attr_getstack(&attributes, &stack.start, &stack.size);
        pthread_attr_destroy(&attributes);
        stack = ts_with_room_to_grow(stack);
    }
    return stack;
}
#else
static ts_stack ts_own_stack(void) { return (ts_stack){NULL, 0}; }
#endif

/* A quarter of the stack is left for what the deepest call needs. Of an unknown stack, 384 KB are used. */
bool ts_stack_is_short(int depth) {
    static _Thread_local uintptr_t lowest;
    uintptr_t here = (uintptr_t)__builtin_frame_address(0);
    if (depth > 1) return here < lowest;
    ts_stack stack = ts_own_stack();
    lowest = here - (uintptr_t)stack.start < stack.size ? (uintptr_t)stack.start + stack.size / 4 : here - (384 << 10);
    return false;
}
