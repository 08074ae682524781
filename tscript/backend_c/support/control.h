/* Loops with a step. */

/* How many times a loop runs that is not empty. Nothing here overflows, whatever the counter's type. */
TS_SUPPORT inline uint64_t ts_trips(uint64_t start, uint64_t stop, uint64_t step, bool downwards) {
    return downwards ? (start - stop - 1) / (0 - step) + 1 : (stop - start - 1) / step + 1;
}
