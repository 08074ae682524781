#include "micro_kernel.h"

#include <string.h>

typedef float Half __attribute__((vector_size(32))); /* half of a row */

void update_4x16(float *c, const float *a, const float *b, int32_t depth, int32_t c_stride, int32_t a_stride,
                 int32_t b_stride) {
    Half sums[4][2]; /* these stay in registers */
    for (int64_t i = 0; i < 4; i++) memcpy(sums[i], c + i * c_stride, sizeof sums[i]);
    for (int64_t k = 0; k < depth; k++) {
        Half left, right;
        memcpy(&left, b + k * b_stride, sizeof left);
        memcpy(&right, b + k * b_stride + 8, sizeof right);
#pragma GCC unroll 4
        for (int64_t i = 0; i < 4; i++) {
            sums[i][0] += a[i * a_stride + k] * left;
            sums[i][1] += a[i * a_stride + k] * right;
        }
    }
    for (int64_t i = 0; i < 4; i++) memcpy(c + i * c_stride, sums[i], sizeof sums[i]);
}
