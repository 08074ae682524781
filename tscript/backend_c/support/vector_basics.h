/* Exact operations on vectors. These are templates: see vector_functions.py. */

TS_VECTOR $T $select($I mask, $T a, $T b) { return ($T)((mask & ($I)a) | (~mask & ($I)b)); }

/* Zero where the mask is off. */
TS_VECTOR $T $keep($I mask, $T x) { return ($T)(mask & ($I)x); }

/* Subtracting zero changes no value, not even -0. */
TS_VECTOR $T $broadcast($S x) { return x - ($T){0}; }

/* gcc makes one instruction of this loop, and clang of the selection. */
TS_VECTOR $T $extreme($T a, $T b, bool is_max) {
#ifdef __clang__
    return $select(is_max ? a > b : a < b, a, b);
#else
#if __GNUC__ < 16 && __AVX512BW__ && __AVX512VL__ && $bits < 32 && $N * $bits >= 128 && $N * $bits <= 512
    __asm__("" : "+v"(a), "+v"(b)); /* gcc 12 crashes on the masked instruction if an operand is in memory */
#endif
    if (is_max) for (int lane = 0; lane < $N; lane++) a[lane] = a[lane] > b[lane] ? a[lane] : b[lane];
    else for (int lane = 0; lane < $N; lane++) a[lane] = a[lane] < b[lane] ? a[lane] : b[lane];
    return a;
#endif
}

TS_VECTOR $T $min($T a, $T b) { return $extreme(a, b, false); }

TS_VECTOR $T $max($T a, $T b) { return $extreme(a, b, true); }

/* x86's instruction gives `b` if either is NaN, so the lanes where `a` is NaN are masked off. */
TS_VECTOR $T $float_extreme($T a, $T b, bool is_max) {
#if $N * $bits == 512 && defined __AVX512F__ && __has_builtin(__builtin_ia32_maxps512_mask)
    unsigned numbers = __builtin_ia32_cmp${ps | pd}512_mask(a, a, 0, -1, 4);
    if (is_max) return __builtin_ia32_max${ps | pd}512_mask(a, b, a, numbers, 4);
    return __builtin_ia32_min${ps | pd}512_mask(a, b, a, numbers, 4);
#else
    return $select((is_max ? a > b : a < b) | (a != a), a, b);
#endif
}

TS_VECTOR $T $float_min($T a, $T b) { return $float_extreme(a, b, false); }

TS_VECTOR $T $float_max($T a, $T b) { return $float_extreme(a, b, true); }

/* NaN stays. */
TS_VECTOR $T $at_most($T x, $S limit) { return $select(x > limit, $broadcast(limit), x); }

TS_VECTOR bool $any($I mask) {
    typedef char bytes __attribute__((vector_size(sizeof mask), unused));
#if $N * $bits == 128 && defined __SSE2__ && __has_builtin(__builtin_ia32_pmovmskb128)
    return __builtin_ia32_pmovmskb128((bytes)mask);
#elif $N * $bits == 256 && defined __AVX2__ && __has_builtin(__builtin_ia32_pmovmskb256)
    return __builtin_ia32_pmovmskb256((bytes)mask);
#elif $N * $bits == 512 && defined __AVX512BW__ && __has_builtin(__builtin_ia32_cvtb2mask512)
    return __builtin_ia32_cvtb2mask512((bytes)mask);
#else
    uint64_t words[(sizeof mask + 7) / 8] = {0}, found = 0;
    __builtin_memcpy(words, &mask, sizeof mask);
    for (unsigned word = 0; word < sizeof words / 8; word++) found |= words[word];
    return found;
#endif
}

TS_VECTOR $U $sign_bit($T x) { return ($U)x & ($U)-($T){0}; }

TS_VECTOR $T $fabs($T x) { return ($T)(($U)x & ~($U)-($T){0}); }

TS_VECTOR $T $copysign($T x, $T sign) { return ($T)(($U)$fabs(x) | $sign_bit(sign)); }

/* gcc makes one instruction of this loop as it stands, and clang once it is unrolled. */
TS_VECTOR $T $sqrt($T x) {
#ifdef __clang__
#pragma unroll
#endif
    for (int lane = 0; lane < $N; lane++) x[lane] = __builtin_sqrt$f(x[lane]);
    return x;
}

/* As for the square root. */
TS_VECTOR $T $fma($T x, $T y, $T z) {
#ifdef __clang__
#pragma unroll
#endif
    for (int lane = 0; lane < $N; lane++) x[lane] = __builtin_fma$f(x[lane], y[lane], z[lane]);
    return x;
}

TS_VECTOR $T $rsqrt($T x) { return 1 / $sqrt(x); }

/* One instruction, as the square root is. gcc makes none of such a loop over `floor`, which may set a flag. */
TS_VECTOR $T $nearbyint($T x) {
#ifdef __clang__
#pragma unroll
#endif
    for (int lane = 0; lane < $N; lane++) x[lane] = __builtin_nearbyint$f(x[lane]);
    return x;
}

TS_VECTOR $T $floor($T x) {
    $T nearest = $nearbyint(x);
    return $select(nearest > x, nearest - 1, nearest);
}

TS_VECTOR $T $ceil($T x) { return -$floor(-x); }

TS_VECTOR $T $trunc($T x) { return $copysign($floor($fabs(x)), x); }

/* Integer division. Given a constant divisor, compilers fold the guards away, and multiply instead of dividing. */
TS_VECTOR $T $truncdiv($T a, $T b) {
    $I negates = (b < 0) & (~b == 0);
    $T quotient = a / $select((b == 0) | negates, $broadcast(1), b);
    return $keep(b != 0, $select(negates, ($T)-($U)a, quotient));
}

TS_VECTOR $T $truncmod($T a, $T b) { return $keep(b != 0, ($T)(($U)a - ($U)$truncdiv(a, b) * ($U)b)); }

/* Where rounding down is not rounding towards zero. */
TS_VECTOR $I $rounds_away($T a, $T b) {
    $T rest = $truncmod(a, b);
    return ((rest < 0) & (b > 0)) | ((rest > 0) & (b < 0));
}

TS_VECTOR $T $floordiv($T a, $T b) { return $truncdiv(a, b) + ($T)$rounds_away(a, b); }

TS_VECTOR $T $floormod($T a, $T b) { return $truncmod(a, b) + $keep($rounds_away(a, b), b); }
