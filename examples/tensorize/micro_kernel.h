#include <stdint.h>

/* c[4][16] += a[4][depth] * b[depth][16]. Each stride is the distance between rows, in elements. */
void update_4x16(float *c, const float *a, const float *b, int32_t depth, int32_t c_stride, int32_t a_stride,
                 int32_t b_stride);
