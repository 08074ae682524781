/* The conversions of numbers.h, between float vectors and the bits of float16 or bfloat16.
 * These are templates: see vector_functions.py. The x86 builtins need no header, but a compiler may drop one:
 * clang 22 converts vectors of _Float16 instead. */

TS_VECTOR $T $from_f16($H half) {
#if $N == 16 && defined __AVX512F__ && __has_builtin(__builtin_ia32_vcvtph2ps512_mask)
    return __builtin_ia32_vcvtph2ps512_mask(($J)half, ($T){0}, -1, 4);
#elif $N == 8 && defined __F16C__ && __has_builtin(__builtin_ia32_vcvtph2ps256)
    return __builtin_ia32_vcvtph2ps256(($J)half);
#elif $N == 4 && defined __F16C__ && __has_builtin(__builtin_ia32_vcvtph2ps)
    return __builtin_ia32_vcvtph2ps(__builtin_shufflevector(($J)half, ($J)half, 0, 1, 2, 3, 4, 5, 6, 7));
#elif ($N == 4 || $N == 8) && defined __F16C__ && defined __FLT16_MAX__
    typedef _Float16 halves __attribute__((vector_size(2 * $N)));
    return __builtin_convertvector((halves)half, $T);
#elif $N == 4 && defined __aarch64__
    $T real;
    __asm__("fcvtl %0.4s, %1.4h" : "=w"(real) : "w"(half));
    return real;
#else
    $U bits = __builtin_convertvector(half, $U), size = bits & 0x7FFF;
    $T normal = ($T)((size << 13) + (112u << 23) + (($U)(size >= 0x7C00) & (112u << 23)));
    $T tiny = ($T)(size | 0x3F000000) - 0.5f;
    return ($T)((bits & 0x8000) << 16 | ($U)$select(size < 0x400, tiny, normal));
#endif
}

TS_VECTOR $H $to_f16($T real) {
#if $N == 16 && defined __AVX512F__ && __has_builtin(__builtin_ia32_vcvtps2ph512_mask)
    return ($H)__builtin_ia32_vcvtps2ph512_mask(real, 0, ($J){0}, -1);
#elif $N == 8 && defined __F16C__ && __has_builtin(__builtin_ia32_vcvtps2ph256)
    return ($H)__builtin_ia32_vcvtps2ph256(real, 0);
#elif $N == 4 && defined __F16C__ && __has_builtin(__builtin_ia32_vcvtps2ph)
    __auto_type eight = __builtin_ia32_vcvtps2ph(real, 0);
    return ($H)__builtin_shufflevector(eight, eight, 0, 1, 2, 3);
#elif $N == 4 && defined __aarch64__
    $H half;
    __asm__("fcvtn %0.4h, %1.4s" : "=w"(half) : "w"(real));
    return half;
#else
    $U size = ($U)real & 0x7FFFFFFF, payload = size >> 13 & 0x3FF;
    $U normal = (size - (112u << 23) + 0xFFF + (size >> 13 & 1)) >> 13;
    $U tiny = ($U)(($T)size + 0.5f) - 0x3F000000;
    $U huge = 0x7C00 | (($U)(size > 0x7F800000) & (payload | (($U)(payload == 0) & 0x200)));
    $T rounded = $select(size >= 0x47800000, ($T)huge, $select(size < 0x38800000, ($T)tiny, ($T)normal));
    return __builtin_convertvector((($U)real >> 16 & 0x8000) | ($U)rounded, $H);
#endif
}

TS_VECTOR $T $round_f16($T real) { return $from_f16($to_f16(real)); }

TS_VECTOR $T $from_bf16($H half) { return ($T)(($U){$lanes(half)} << 16); }

/* Not by x86's instruction, which takes subnormal numbers for zero. */
TS_VECTOR $T $round_bf16($T real) {
    $U bits = ($U)real, rounded = bits + 0x7FFF + (bits >> 16 & 1);
    return ($T)(($U)$select(real == real, ($T)rounded, ($T)(bits | 0x400000)) & 0xFFFF0000);
}

TS_VECTOR $H $to_bf16($T real) {
#if $N == 4 && defined __aarch64__ && defined __ARM_FEATURE_BF16_VECTOR_ARITHMETIC
    $H half;
    __asm__("bfcvtn %0.4h, %1.4s" : "=w"(half) : "w"(real));
    return half;
#else
    return __builtin_convertvector(($U)$round_bf16(real) >> 16, $H);
#endif
}

/* An integer that a float holds, and that rounds to bfloat16 as `x` does: its lowest byte becomes one sticky bit. */
TS_VECTOR $T $sticky($T x) {
    $T top = x >> 24;
    return $select((top == 0) | (~top == 0), x, (x | ((x & 0xFF) + 0xFF)) & ~0xFF);
}
