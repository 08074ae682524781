/* Loops with a step, and the depth of recursion. */

/* How many times a loop runs that is not empty. Nothing here overflows, whatever the counter's type. */
TS_SUPPORT inline uint64_t ts_trips(uint64_t start, uint64_t stop, uint64_t step, bool downwards) {
    return downwards ? (start - stop - 1) / (0 - step) + 1 : (stop - start - 1) / step + 1;
}

#define TS_GREATEST_DEPTH 4000
#define TS_COUNT_DEPTH(name)                                                               \
    int *ts_depth __attribute__((cleanup(ts_leave))) = ts_calls_in_progress();             \
    if (++*ts_depth > TS_GREATEST_DEPTH)                                                   \
        return TS_FAIL("RecursionError", "%s: calls are nested more than %d deep", name, TS_GREATEST_DEPTH)

TS_SUPPORT inline int *ts_calls_in_progress(void) {
    static _Thread_local int count;
    return &count;
}

TS_SUPPORT inline void ts_leave(int **depth) { --**depth; }
