/* The float8 types, which are stored as uint8_t and computed as float. ops/float8.py describes their formats. */

enum { TS_F8_IEEE, TS_F8_FINITE, TS_F8_ONE_ZERO, TS_F8_SCALE };

/* The first pattern after the finite ones, without its sign. */
TS_SUPPORT inline uint32_t ts_f8_overflow(int mantissa, int specials) {
    return specials == TS_F8_IEEE ? 128u - (1u << mantissa) : specials == TS_F8_FINITE ? 127u : 128u;
}

TS_SUPPORT inline float ts_from_f8(uint8_t bits, int mantissa, int bias, int specials) {
    const uint32_t nan = 0x7FC00000, overflow = ts_f8_overflow(mantissa, specials);
    if (specials == TS_F8_SCALE) return ts_float_of(bits == 0xFF ? nan : bits ? (uint32_t)bits << 23 : 1u << 22);
    uint32_t size = bits & 0x7Fu, sign = (bits & 0x80u) << 24;
    uint32_t normal = (size << (23 - mantissa)) + ((uint32_t)(127 - bias) << 23);
    uint32_t tiny = ts_bits_of((float)(int32_t)size * ts_float_of((uint32_t)(128 - bias - mantissa) << 23));
    uint32_t huge = specials == TS_F8_IEEE && size == overflow ? 0x7F800000 : nan;
    if (specials == TS_F8_ONE_ZERO && bits == 0x80) return ts_float_of(nan);
    return ts_float_of(sign | (size >= overflow ? huge : size >> mantissa ? normal : tiny));
}

TS_SUPPORT inline uint8_t ts_to_f8(float real, int mantissa, int bias, int specials) {
    const uint32_t overflow = ts_f8_overflow(mantissa, specials), dropped = (uint32_t)(23 - mantissa);
    uint32_t bits = ts_bits_of(real), size = bits & 0x7FFFFFFF;
    if (specials == TS_F8_SCALE) return (uint8_t)(!(real > 0) ? 0xFF : size < 0x600000 ? 0 : (size + 0x400000) >> 23);
    uint32_t rebiased = size - ((uint32_t)(127 - bias) << 23);
    uint32_t normal = (rebiased + (1u << (dropped - 1)) - 1 + (size >> dropped & 1)) >> dropped;
    uint32_t unit = ((uint32_t)(128 - bias) + dropped) << 23; /* its last place is the least value's */
    uint32_t tiny = ts_bits_of(ts_float_of(size) + ts_float_of(unit)) - unit; /* the addition does the rounding */
    uint32_t code = size < (uint32_t)(128 - bias) << 23 ? tiny : normal < overflow ? normal : overflow;
    if (specials == TS_F8_IEEE && real != real) code |= 1u << (mantissa - 1);
    return (uint8_t)(specials == TS_F8_ONE_ZERO && !code ? 0 : code | (bits >> 24 & 0x80));
}
