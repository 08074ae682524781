/* Calls the classifier of make_onnx.py. docs/models.md says how to build this. */

#include <stdio.h>

#include "libnet.h"

enum { BATCH = 2, FEATURES = 4, CLASSES = 3 };

int main(void) {
    const float rows[BATCH * FEATURES] = {0.1f, 0.2f, 0.3f, 0.4f, -0.5f, 0.0f, 0.5f, -0.2f};
    float chances[BATCH * CLASSES];
    tscript_error error;
    if (net_main(rows, chances, BATCH, &error)) {
        fprintf(stderr, "%s: %s\n", error.kind, error.message);
        return 1;
    }
    for (const float *row = chances; row < chances + BATCH * CLASSES; row += CLASSES)
        printf("%.4f %.4f %.4f\n", row[0], row[1], row[2]);
    return 0;
}
