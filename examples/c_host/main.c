/* Calls the kernel in stats.py, which says how to build this. */

#include <stdio.h>

#include "stats.h"

static void show(const char *name, const float *values, int32_t count) {
    tscript_value text;
    tscript_error error;
    if (stats_describe(tscript_string(name), values, count, &text, &error)) {
        printf("%s: %s\n", error.kind, error.message);
        return;
    }
    puts(tscript_string_data(&text));
    tscript_release(text);
}

int main(void) {
    const float heights[] = {1.5f, 1.75f, 2.0f};
    show("heights", heights, 3);
    show("weights", NULL, 0);
    return 0;
}
