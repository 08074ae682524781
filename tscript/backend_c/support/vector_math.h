/* Elementary functions of float vectors, within 4 ulp. These are templates: see vector_functions.py.
 *
 * Each reduces its argument to a short interval and evaluates a polynomial there. The polynomials are minimax fits,
 * found by Remez exchange in 50-digit arithmetic on 300 Chebyshev nodes, with the error weighted by its share of the
 * function's relative error, and then rounded to nearest. Each comment gives the function fitted, and the interval.
 *
 * A product whose rounding would matter has factors short enough to be exact, so it is safe to fuse and safe not to. */

/* Adding this to a small number rounds it to a whole one, which is then in the low bits of the sum. */
TS_VECTOR $T $rounder(void) { return $broadcast(${0x1.8p23f | 0x1.8p52}); }

/* 2^n, given the low bits of n. */
TS_VECTOR $T $two_to($U n) { return ($T)((n + ${127 | 1023}) << ${23 | 52}); }

/* Finds n such that e^(x + tail) = 2^n (1 + result). Fit: (e^r - 1 - r) / r^2 for |r| <= ln(2) / 2. */
TS_VECTOR $T $exp_reduced($T x, $T tail, $U *n) {
    $T shifted = x * ${1.442695f | 1.4426950408889634} + $rounder(), whole = shifted - $rounder();
    $T r = x - whole * ${0x1.62e4p-1f | 0x1.62e42feep-1};
    r += tail - whole * ${0x1.7f7d1cp-20f | 0x1.a39ef35793c76p-33};
    *n = ($U)shifted - ($U)$rounder();
    return r + r * r * $polynomial(r, ${
        0.49999997f, 0.16666543f, 0.0416672f, 0.008366579f, 0.0013882493f |
        0.5, 0.16666666666666677, 0.041666666666666505, 0.00833333333332161, 0.0013888888888962602,
        0.00019841269886201047, 2.4801587172391084e-05, 2.755724411107565e-06, 2.755740249946529e-07,
        2.5109079049388078e-08, 2.087545803313615e-09});
}

/* e^(x + tail), for a tail far below 1. Lanes that give 0 compute e^0 instead, since CPUs are slow to underflow. */
TS_VECTOR $T $exp_of_sum($T x, $T tail) {
    $I alive = ~(x < ${-104.0f | -746.0});
    $U n;
    $T fraction = $exp_reduced($keep(alive, $at_most(x, ${89.0f | 710.0})), tail, &n);
    $U half = ($U)(($I)n >> 1); /* 2^n itself may be out of range */
    $T scale = $two_to(half);
    return $keep(alive, (fraction * scale + scale) * $two_to(n - half));
}

/* A tail of -0 is the one that compilers may drop. */
TS_VECTOR $T $exp($T x) { return $exp_of_sum(x, -($T){0}); }

TS_VECTOR $T $sigmoid($T x) { return 1 / (1 + $exp(-x)); }

/* t / (t + 2), where t = e^(2|x|) - 1. */
TS_VECTOR $T $tanh($T x) {
    $U n;
    $T fraction = $exp_reduced(2 * $at_most($fabs(x), ${10 | 20}), -($T){0}, &n), scale = $two_to(n);
    $T t = fraction * scale + (scale - 1);
    return $copysign(t / (t + 2), x);
}

/* Fits: erf(x) / x - 1 in q = x^2 for |x| <= 1; beyond, erfc(x)^(1/8) in u = x - 1 until erf(x) rounds to 1. */
TS_VECTOR $T $erf($T x) {
    $T size = $at_most($fabs(x), ${4 | 6}), q = size * size, u = size - 1;
    $T near = size + size * $polynomial(q, ${
        0.12837912f, -0.37612325f, 0.1128018f, -0.026711311f, 0.0049175513f, -0.00056314236f |
        0.12837916709551256, -0.3761263890318352, 0.11283791670944184, -0.026866170643111427, 0.005223977606118504,
        -0.0008548325929321861, 0.00012055293577157444, -1.492471230652664e-05, 1.6447131617232896e-06,
        -1.6206314032613041e-07, 1.3710981296872088e-08, -7.779469768502414e-10});
    $T root = $polynomial(u, ${
        0.7935802f, -0.26178f, -0.04044229f, 0.018632712f, 0.0028201847f, -0.001567507f, 0.00014911994f |
        0.7935801874438461, -0.2617790418255786, -0.040457502611963195, 0.01871814428129004, 0.002603547029579309,
        -0.0012935948964045807, -2.5316556796991214e-05, 5.086219059569982e-05, -4.5245430013557725e-06,
        -3.868597018272537e-08, -1.3531880656197238e-07, 2.001116577334968e-08, 1.236493728552777e-08,
        -5.412325024626161e-09, 1.0960263609127838e-09, -1.3770551614806805e-10, 1.0555492315188777e-11,
        -3.8027468408588344e-13});
    $T square = root * root, fourth = square * square;
    return $copysign($select(size < 1, near, 1 - fourth * fourth), x);
}

/* Finds n such that x = 2^n (1 + result), with 1 + result between sqrt(1/2) and sqrt(2). x is positive and finite. */
TS_VECTOR $T $log_reduced($T x, $T *n) {
    $I subnormal = x < ${0x1p-126f | 0x1p-1022};
    $U bits = ($U)$select(subnormal, x * ${0x1p24f | 0x1p54}, x);
    $U exponent = ($U)(($I)(bits - ${0x3F3504F3 | 0x3FE6A09E667F3BCD}) >> ${23 | 52});
    *n = ($T)(exponent - (($U)subnormal & ${24 | 54}) + ($U)$rounder()) - $rounder();
    return ($T)(bits - (exponent << ${23 | 52})) - 1;
}

/* The logarithm of what is not positive and finite. */
TS_VECTOR $T $log_at_edges($T x) { return $select(x == 0, $broadcast(-__builtin_inf$f()), ($T)(($I)x | (x < 0))); }

/* ln(1 + f) = 2 atanh(s), where s = f / (2 + f) and so 2s = f - sf.
 * Fit: (2 atanh(s) / s - 2) / q in q = s^2, for |s| <= 3 - sqrt(8). */
TS_VECTOR $T $log($T x) {
    $T n, f = $log_reduced(x, &n), s = f / (2 + f), q = s * s;
    $T series = q * $polynomial(q, ${
        0.66666776f, 0.39977497f, 0.29873064f |
        0.6666666666666735, 0.39999999999411157, 0.2857142874325028, 0.22222198477126828, 0.18183569685889536,
        0.15313904512035734, 0.14797496001966906});
    $T tail = n * ${0x1.7f7d1cp-20f | 0x1.a39ef35793c76p-33} - s * (f - series);
    $T result = n * ${0x1.62e4p-1f | 0x1.62e42feep-1} + (f + tail);
    return $select((x > 0) & (x < __builtin_inf$f()), result, $log_at_edges(x));
}

/* x - n pi / 2, for n < 2^21. All parts of pi / 2 but the last have 32 bits. */
TS_VECTOR $T $less_quarter_turns64($T x, $T n) {
    return x - n * 0x1.921fb544p0 - n * 0x1.0b4611a6p-34 - n * 0x1.3198a2ep-69 - n * 0x1.b839a252049c1p-104;
}

TS_VECTOR $T $less_quarter_turns32($T x, $T n) {
    $W turns = __builtin_convertvector(n, $W);
    $W r = __builtin_convertvector(x, $W) - turns * 0x1.921fb544p0 - turns * 0x1.0b4611a626331p-34;
    return __builtin_convertvector(r, $T);
}

/* sin(x + quarters pi / 2), for 0 <= x <= $trig_limit. Fits in q = r^2: (sin(r) / r - 1) / q and
 * (cos(r) - 1 + q / 2) / q^2, for |r| up to a little over pi / 4, since rounding may pick the next n. */
TS_VECTOR $T $sine_from($T x, unsigned quarters) {
    $T shifted = x * ${0.63661975f | 0.6366197723675814} + $rounder();
    $T r = $less_quarter_turns(x, shifted - $rounder()), q = r * r;
    $T sine = r + r * q * $polynomial(q, ${
        -0.16666652f, 0.008331993f, -0.00019492292f |
        -0.16666666666666632, 0.008333333333322411, -0.00019841269829805422, 2.755731369104335e-06,
        -2.5050757972810748e-08, 1.5896787135689577e-10});
    $T series = $polynomial(q, ${
        0.04166664f, -0.0013887058f, 2.4404182e-05f |
        0.041666666666666595, -0.0013888888888873036, 2.480158728883904e-05, -2.755731417552751e-07,
        2.087570031553719e-09, -1.1358508571039659e-11});
    $U n = ($U)shifted + quarters;
    $T result = $select((n & 1) == 0, sine, 1 + q * (q * series - 0.5f));
    return ($T)(($U)result ^ ((n & 2) << ($bits - 2)));
}

TS_VECTOR $S $trig_limit(void) { return ${0x1p18f | 0x1p21}; }

/* Replaces the lanes whose argument is too large to reduce. It takes pointers, since gcc warns of a real call that
   passes a vector wider than the CPU's, whatever the pragmas say. */
TS_SUPPORT __attribute__((noinline, cold)) void $trig_by_libm(const $T *x, $T *result, bool cosine) {
    for (int lane = 0; lane < $N; lane++)
        if (__builtin_fabs$f((*x)[lane]) > $trig_limit())
            (*result)[lane] = cosine ? __builtin_cos$f((*x)[lane]) : __builtin_sin$f((*x)[lane]);
}

/* The copies keep the vectors in registers on the usual path. */
TS_VECTOR $T $trig_mended($T x, $T result, bool cosine) {
    if (!$any($fabs(x) > $trig_limit())) return result;
    $T argument = x, mended = result;
    $trig_by_libm(&argument, &mended, cosine);
    return mended;
}

TS_VECTOR $T $sin($T x) {
    return $trig_mended(x, ($T)(($U)$sine_from($fabs(x), 0) ^ $sign_bit(x)), false);
}

TS_VECTOR $T $cos($T x) {
    return $trig_mended(x, $sine_from($fabs(x), 1), true);
}

/* y ln(x) as result + tail, to some ten bits more than a float has. Fit: ln(1 + f) / f, on the range of f. */
TS_VECTOR $T $times_log32($T x, $T y, $T *tail) {
    $T n;
    $W f = __builtin_convertvector($log_reduced(x, &n), $W);
    $W series = $polynomial(f,
        1.0000000000349236, -0.500000003305512, 0.3333333151457302, -0.24999933473257016, 0.20000113388410365,
        -0.1667047940002719, 0.14285503308851175, -0.12410582687820142, 0.11021146080790009, -0.10881219255246867,
        0.10733914417602601, -0.05984991300633558);
    $W product = (__builtin_convertvector(n, $W) * 0.6931471805599453 + f * series) * __builtin_convertvector(y, $W);
    $T head = __builtin_convertvector(product, $T);
    *tail = __builtin_convertvector(product - __builtin_convertvector(head, $W), $T);
    return head;
}

/* The first `count` significant bits. */
TS_VECTOR $T $leading64($T x, int count) { return ($T)(($U)x & (UINT64_MAX << (53 - count))); }

/* ln(1 + f) = 2 atanh(s) + 2 atanh(d), where s is f / (2 + f) cut to 17 bits, so that s^3 is exact, and d is tiny.
 * Fit: (2 atanh(s) / s - 2 - 2q / 3) / q^2 in q = s^2, for |s| <= 3 - sqrt(8). */
TS_VECTOR $T $times_log64($T x, $T y, $T *tail) {
    $T n, f = $log_reduced(x, &n), f_head = $leading(f, 26), s = $leading(f / (2 + f), 17), q = s * s;
    $T d = (f - 2 * s - s * f_head - s * (f - f_head)) / (2 + f - s * f);
    $T cube = q * s, third = $leading(cube * (1.0 / 3), 26);
    $T series = $polynomial(q,
        0.3999999999999998, 0.2857142857144522, 0.2222222221751064, 0.18181818873486094, 0.15384556654455764,
        0.1333632575749893, 0.11674649069426259, 0.11990425883838159);
    $T small = (cube - 3 * third + d * d * d) * (2.0 / 3) + 2 * d + n * 0x1.a39ef35793c76p-33 + cube * q * series;
    $T large = n * 0x1.62e42feep-1, head = $leading(large + 2 * s + 2 * third + small, 26), y_head = $leading(y, 26);
    *tail = (y - y_head) * head + y * (large - head + 2 * s + 2 * third + small);
    return y_head * head;
}

/* e^(y ln|x|), with the signs and special cases of C's pow. */
TS_VECTOR $T $pow($T x, $T y) {
    $T base = $fabs(x), power = $fabs(y), tail, exponent = $times_log(base, y, &tail);
    $I ordinary = (base > 0) & (base < __builtin_inf$f()) & (y == y);
    exponent = $keep((y != 0) & (base != 1), $select(ordinary, exponent, y * $log_at_edges(base)));
    $T result = $exp_of_sum(exponent, $keep(ordinary & (base != 1) & ($fabs(exponent) < 1000), tail));
    $T shift = $keep(power < ${0x1p23f | 0x1p52}, $broadcast(${0x1p23f | 0x1p52})), shifted = power + shift;
    $I whole = shifted - shift == power;
    $U odd = ($U)(whole & (power < ${0x1p24f | 0x1p53})) & (($U)shifted << ($bits - 1));
    return ($T)(($U)result | (odd & ($U)x) | ($U)((x < 0) & (base < __builtin_inf$f()) & ~whole));
}
