/* float16 and bfloat16, which are stored as uint16_t and computed as float; and fixed-point products. */

typedef union { float real; uint32_t bits; } ts_float_bits;

TS_SUPPORT inline uint32_t ts_bits_of(float real) { return (ts_float_bits){.real = real}.bits; }
TS_SUPPORT inline float ts_float_of(uint32_t bits) { return (ts_float_bits){.bits = bits}.real; }

/* The CPU's conversions are written as assembly, since gcc and clang share no builtins for them. */
#ifdef __F16C__
#define TS_TO_HALF "vcvtps2ph $0, %0, %0\n"
#define TS_FROM_HALF "vcvtph2ps %0, %0\n"
#define TS_FLOAT_REGISTER "+x"
#elif defined __aarch64__
#define TS_TO_HALF "fcvt %h0, %s0\n"
#define TS_FROM_HALF "fcvt %s0, %h0\n"
#define TS_FLOAT_REGISTER "+w"
#endif

#ifdef TS_TO_HALF
TS_SUPPORT inline float ts_from_f16(uint16_t half) {
    float real = ts_float_of(half);
    __asm__(TS_FROM_HALF : TS_FLOAT_REGISTER(real));
    return real;
}

TS_SUPPORT inline uint16_t ts_to_f16(float real) {
    __asm__(TS_TO_HALF : TS_FLOAT_REGISTER(real));
    return (uint16_t)ts_bits_of(real);
}

TS_SUPPORT inline float ts_round_f16(float real) {
    __asm__(TS_TO_HALF TS_FROM_HALF : TS_FLOAT_REGISTER(real));
    return real;
}
#else
TS_SUPPORT inline float ts_from_f16(uint16_t half) {
    uint32_t size = half & 0x7FFFu, sign = (uint32_t)(half & 0x8000u) << 16;
    uint32_t normal = (size << 13) + ((size >= 0x7C00 ? 224u : 112u) << 23);
    return ts_float_of(sign | (size < 0x400 ? ts_bits_of((float)(int32_t)size * 0x1p-24f) : normal));
}

TS_SUPPORT inline uint16_t ts_to_f16(float real) {
    uint32_t bits = ts_bits_of(real), size = bits & 0x7FFFFFFF, payload = size >> 13 & 0x3FF;
    uint32_t normal = (size - (112u << 23) + 0xFFF + (size >> 13 & 1)) >> 13;
    uint32_t tiny = ts_bits_of(ts_float_of(size) + 0.5f) - ts_bits_of(0.5f); /* the addition does the rounding */
    uint32_t huge = 0x7C00 | (size <= 0x7F800000 ? 0 : payload ? payload : 0x200);
    return (uint16_t)((bits >> 16 & 0x8000) | (size >= 0x47800000 ? huge : size < 0x38800000 ? tiny : normal));
}

TS_SUPPORT inline float ts_round_f16(float real) { return ts_from_f16(ts_to_f16(real)); }
#endif

TS_SUPPORT inline float ts_from_bf16(uint16_t half) { return ts_float_of((uint32_t)half << 16); }

TS_SUPPORT inline uint16_t ts_to_bf16(float real) {
    uint32_t bits = ts_bits_of(real), high = bits >> 16;
    return (uint16_t)(real == real ? (bits + 0x7FFF + (high & 1)) >> 16 : high & 0x7F ? high : high | 0x40);
}

TS_SUPPORT inline float ts_round_bf16(float real) { return ts_from_bf16(ts_to_bf16(real)); }

/* Rounds to odd, so that rounding the float again gives what rounding the double once would. */
TS_SUPPORT inline float ts_narrow(double wide) {
    float nearest = (float)wide;
    if (nearest == wide || wide != wide) return nearest;
    return ts_float_of((ts_bits_of(nearest) - (__builtin_fabs(nearest) > __builtin_fabs(wide))) | 1);
}

TS_SUPPORT inline uint16_t ts_next_bits(uint16_t bits, float from, float towards) {
    if (from == 0) return towards < 0 ? 0x8001 : 1;
    return (uint16_t)((from < towards) == (from > 0) ? bits + 1 : bits - 1);
}

TS_SUPPORT inline float ts_next_f16(float a, float b) {
    return a < b || a > b ? ts_from_f16(ts_next_bits(ts_to_f16(a), a, b)) : a != a ? a : b;
}

TS_SUPPORT inline float ts_next_bf16(float a, float b) {
    return a < b || a > b ? ts_from_bf16(ts_next_bits(ts_to_bf16(a), a, b)) : a != a ? a : b;
}

TS_SUPPORT inline int32_t ts_fixed_point(int64_t x, int64_t y, int64_t left, int64_t right) {
    left = left < 0 ? 0 : left > 63 ? 63 : left;
    right = right < 0 ? 0 : right > 63 ? 63 : right;
    return (int32_t)((int64_t)(((uint64_t)x << left) * (uint64_t)y + ((uint64_t)1 << right >> 1)) >> right);
}
