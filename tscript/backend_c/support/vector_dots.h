/* Adds to each int32 lane of `total` the products of the narrow integers in that lane of `a` and of `b`. All are exact,
 * and wrap only at 32 bits. These are templates: see vector_functions.py. An instruction for which gcc and clang share
 * no builtin is written as assembly. */

TS_VECTOR $T $dot_i16_i16($T a, $T b, $T total) {
#if $N == 16 && defined __AVX512VNNI__
    __asm__("vpdpwssd %2, %1, %0" : "+v"(total) : "v"(a), "v"(b));
    return total;
#elif $N == 16 && defined __AVX512BW__ && __has_builtin(__builtin_ia32_pmaddwd512_mask)
    return ($T)(($U)total + ($U)__builtin_ia32_pmaddwd512_mask(($shorts)a, ($shorts)b, ($T){0}, -1));
#elif $N == 16 && defined __AVX512BW__ && __has_builtin(__builtin_ia32_pmaddwd512)
    return ($T)(($U)total + ($U)__builtin_ia32_pmaddwd512(($shorts)a, ($shorts)b));
#elif $N == 8 && defined __AVX2__ && __has_builtin(__builtin_ia32_pmaddwd256)
    return ($T)(($U)total + ($U)__builtin_ia32_pmaddwd256(($shorts)a, ($shorts)b));
#elif $N == 4 && defined __SSE2__ && __has_builtin(__builtin_ia32_pmaddwd128)
    return ($T)(($U)total + ($U)__builtin_ia32_pmaddwd128(($shorts)a, ($shorts)b));
#elif $N == 4 && defined __aarch64__
    $T low, high;
    __asm__("smull %0.4s, %2.4h, %3.4h\n smull2 %1.4s, %2.8h, %3.8h\n addp %0.4s, %0.4s, %1.4s"
            : "=&w"(low), "=w"(high) : "w"(a), "w"(b));
    return ($T)(($U)total + ($U)low);
#else
    $T low = (($T)(($U)a << 16) >> 16) * (($T)(($U)b << 16) >> 16);
    return ($T)(($U)total + ($U)low + ($U)((a >> 16) * (b >> 16)));
#endif
}

/* The bytes at even places and those at odd ones, each widened to 16 bits. */
TS_VECTOR $T $even_i8($T x) { return ($T)(($shorts)(($ushorts)x << 8) >> 8); }

TS_VECTOR $T $odd_i8($T x) { return ($T)(($shorts)x >> 8); }

TS_VECTOR $T $even_u8($T x) { return ($T)(($ushorts)x & 0xFF); }

TS_VECTOR $T $odd_u8($T x) { return ($T)(($ushorts)x >> 8); }

/* Not pmaddubsw, which saturates. */
TS_VECTOR $T $dot_u8_i8($T a, $T b, $T total) {
#if ($N == 4 || $N == 8 || $N == 16) && defined __AVX512VNNI__ && defined __AVX512VL__
    __asm__("vpdpbusd %2, %1, %0" : "+v"(total) : "v"(a), "v"(b));
    return total;
#elif ($N == 4 || $N == 8) && defined __AVXVNNI__
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(total) : "x"(a), "x"(b));
    return total;
#elif $N == 4 && defined __aarch64__ && defined __ARM_FEATURE_MATMUL_INT8
    __asm__("usdot %0.4s, %1.16b, %2.16b" : "+w"(total) : "w"(a), "w"(b));
    return total;
#elif $N == 4 && defined __aarch64__ && defined __ARM_FEATURE_DOTPROD
    $T bias = ($T)(($U){0} + 0x80808080); /* a * b is (a - 128) * b - -128 * b */
    return ($T)(($U)$dot_i8_i8(a ^ bias, b, total) - ($U)$dot_i8_i8(bias, b, ($T){0}));
#else
    return $dot_i16_i16($odd_u8(a), $odd_i8(b), $dot_i16_i16($even_u8(a), $even_i8(b), total));
#endif
}

/* For unsigned bytes up to 128, with which pmaddubsw cannot saturate. */
TS_VECTOR $T $dot_small_i8($T a, $T b, $T total) {
#if defined __AVX512VNNI__ || defined __AVXVNNI__
    return $dot_u8_i8(a, b, total);
#elif $N == 8 && defined __AVX2__ && __has_builtin(__builtin_ia32_pmaddubsw256)
    return $dot_i16_i16(($T)__builtin_ia32_pmaddubsw256(($chars)a, ($chars)b), ($T){0} + 0x10001, total);
#elif $N == 4 && defined __SSSE3__ && __has_builtin(__builtin_ia32_pmaddubsw128)
    return $dot_i16_i16(($T)__builtin_ia32_pmaddubsw128(($chars)a, ($chars)b), ($T){0} + 0x10001, total);
#else
    return $dot_u8_i8(a, b, total);
#endif
}

TS_VECTOR $T $dot_i8_i8($T a, $T b, $T total) {
#if $N == 4 && defined __aarch64__ && defined __ARM_FEATURE_DOTPROD
    __asm__("sdot %0.4s, %1.16b, %2.16b" : "+w"(total) : "w"(a), "w"(b));
    return total;
#else
    return $dot_i16_i16($odd_i8(a), $odd_i8(b), $dot_i16_i16($even_i8(a), $even_i8(b), total));
#endif
}

TS_VECTOR $T $dot_u8_u8($T a, $T b, $T total) {
#if $N == 4 && defined __aarch64__ && defined __ARM_FEATURE_DOTPROD
    __asm__("udot %0.4s, %1.16b, %2.16b" : "+w"(total) : "w"(a), "w"(b));
    return total;
#else
    return $dot_i16_i16($odd_u8(a), $odd_u8(b), $dot_i16_i16($even_u8(a), $even_u8(b), total));
#endif
}

/* The product of int64 lanes that each hold an int32. */
TS_VECTOR $T $multiply_halves($T a, $T b) {
#if ($N == 8 && defined __AVX512F__) || (($N == 2 || $N == 4) && defined __AVX2__)
    __asm__("vpmuldq %1, %0, %0" : "+x"(a) : "x"(b));
    return a;
#else
    return a * b;
#endif
}
