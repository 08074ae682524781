/* Exact operations on vectors. These are templates: see vector_functions.py. */

TS_VECTOR $T $select($I mask, $T a, $T b) { return ($T)((mask & ($I)a) | (~mask & ($I)b)); }

/* Zero where the mask is off. */
TS_VECTOR $T $keep($I mask, $T x) { return ($T)(mask & ($I)x); }

/* Subtracting zero changes no value, not even -0. */
TS_VECTOR $T $broadcast($S x) { return x - ($T){0}; }

/* NaN stays. */
TS_VECTOR $T $at_most($T x, $S limit) { return $select(x > limit, $broadcast(limit), x); }

TS_VECTOR bool $any($I mask) {
    __typeof__(mask[0]) found = 0;
    for (int lane = 0; lane < $N; lane++) found |= mask[lane];
    return found;
}

TS_VECTOR $U $sign_bit($T x) { return ($U)x & ($U)-($T){0}; }

TS_VECTOR $T $fabs($T x) { return ($T)(($U)x & ~($U)-($T){0}); }

TS_VECTOR $T $copysign($T x, $T sign) { return ($T)(($U)$fabs(x) | $sign_bit(sign)); }
