/* Whether this CPU has the instructions that the compiler was allowed to use. */

/* `arch` drops every feature that -march implies, future ones too. But clang keeps those that it was given one by one,
 * as it is for -march=native, so those that can appear in scalar code are also named. */
#define TS_BASELINE "arch=x86-64,no-sse3,no-popcnt,no-lzcnt,no-movbe,no-bmi,no-bmi2,no-tbm"
#if defined __x86_64__ && defined __APX_F__
#define TS_ANY_CPU __attribute__((target(TS_BASELINE ",no-apxf")))
#elif defined __x86_64__
#define TS_ANY_CPU __attribute__((target(TS_BASELINE)))
#else
#define TS_ANY_CPU
#endif

TS_RUNTIME TS_ANY_CPU __attribute__((cold)) const char *ts_cpu_fault(void);
TS_RUNTIME TS_ANY_CPU __attribute__((cold)) int ts_refuse_cpu(tscript_error *error);
TS_RUNTIME TS_ANY_CPU __attribute__((cold)) int ts_raise_for_cpu(void);

TS_SUPPORT TS_ANY_CPU inline bool ts_cpu_suits(void) {
    static bool is_known;
    if (__atomic_load_n(&is_known, __ATOMIC_RELAXED)) return true;
    if (ts_cpu_fault()) return false;
    __atomic_store_n(&is_known, true, __ATOMIC_RELAXED);
    return true;
}

/* After the generated functions. */

/* A feature's macro is 1 if the compiler may use it, and otherwise stays its own name. */
#define TS_NEEDS(macro, name, is_present) \
    if (TS_QUOTED(macro)[0] == '1' && !((is_present) & 1)) return "this library needs " name ", which this CPU lacks"

#if defined(__x86_64__)

typedef struct { uint32_t a, b, c, d; } ts_cpu_leaf;

static TS_ANY_CPU ts_cpu_leaf ts_cpuid(uint32_t leaf, uint32_t subleaf) {
    ts_cpu_leaf found;
    __asm__ volatile("cpuid" : "=a"(found.a), "=b"(found.b), "=c"(found.c), "=d"(found.d) : "a"(leaf), "c"(subleaf));
    return found;
}

TS_ANY_CPU const char *ts_cpu_fault(void) {
    uint32_t basic = ts_cpuid(1, 0).c, extended = ts_cpuid(0x80000001, 0).c, saved = 0;
    ts_cpu_leaf newer = ts_cpuid(0, 0).a >= 7 ? ts_cpuid(7, 0) : (ts_cpu_leaf){0, 0, 0, 0};
    ts_cpu_leaf newest = newer.a ? ts_cpuid(7, 1) : (ts_cpu_leaf){0, 0, 0, 0};
    if (basic >> 27 & 1) __asm__ volatile("xgetbv" : "=a"(saved) : "c"(0) : "edx"); /* the registers that the OS saves */
    TS_NEEDS(__SSE3__, "sse3", basic);
    TS_NEEDS(__SSSE3__, "ssse3", basic >> 9);
    TS_NEEDS(__SSE4_1__, "sse4.1", basic >> 19);
    TS_NEEDS(__SSE4_2__, "sse4.2", basic >> 20);
    TS_NEEDS(__POPCNT__, "popcnt", basic >> 23);
    TS_NEEDS(__AVX__, "avx", basic >> 28 & ((saved & 6) == 6));
    TS_NEEDS(__AVX2__, "avx2", newer.b >> 5);
    TS_NEEDS(__FMA__, "fma", basic >> 12);
    TS_NEEDS(__F16C__, "f16c", basic >> 29);
    TS_NEEDS(__MOVBE__, "movbe", basic >> 22);
    TS_NEEDS(__BMI__, "bmi", newer.b >> 3);
    TS_NEEDS(__BMI2__, "bmi2", newer.b >> 8);
    TS_NEEDS(__LZCNT__, "lzcnt", extended >> 5);
    TS_NEEDS(__SSE4A__, "sse4a", extended >> 6);
    TS_NEEDS(__XOP__, "xop", extended >> 11);
    TS_NEEDS(__FMA4__, "fma4", extended >> 16);
    TS_NEEDS(__TBM__, "tbm", extended >> 21);
    TS_NEEDS(__GFNI__, "gfni", newer.c >> 8);
    TS_NEEDS(__AVXVNNI__, "avxvnni", newest.a >> 4);
    TS_NEEDS(__AVX512F__, "avx512f", newer.b >> 16 & ((saved & 0xE0) == 0xE0));
    TS_NEEDS(__AVX512DQ__, "avx512dq", newer.b >> 17);
    TS_NEEDS(__AVX512IFMA__, "avx512ifma", newer.b >> 21);
    TS_NEEDS(__AVX512CD__, "avx512cd", newer.b >> 28);
    TS_NEEDS(__AVX512BW__, "avx512bw", newer.b >> 30);
    TS_NEEDS(__AVX512VL__, "avx512vl", newer.b >> 31);
    TS_NEEDS(__AVX512VBMI__, "avx512vbmi", newer.c >> 1);
    TS_NEEDS(__AVX512VBMI2__, "avx512vbmi2", newer.c >> 6);
    TS_NEEDS(__AVX512VNNI__, "avx512vnni", newer.c >> 11);
    TS_NEEDS(__AVX512BITALG__, "avx512bitalg", newer.c >> 12);
    TS_NEEDS(__AVX512VPOPCNTDQ__, "avx512vpopcntdq", newer.c >> 14);
    TS_NEEDS(__AVX512BF16__, "avx512bf16", newest.a >> 5);
    TS_NEEDS(__AVX512FP16__, "avx512fp16", newer.d >> 23);
    TS_NEEDS(__AVXIFMA__, "avxifma", newest.a >> 23);
    TS_NEEDS(__AVXVNNIINT8__, "avxvnniint8", newest.d >> 4);
    TS_NEEDS(__AVXNECONVERT__, "avxneconvert", newest.d >> 5);
    TS_NEEDS(__AVXVNNIINT16__, "avxvnniint16", newest.d >> 10);
    TS_NEEDS(__AVX10_2__, "avx10.2", newest.d >> 19 & ((ts_cpuid(0x24, 0).b & 0xFF) >= 2));
    TS_NEEDS(__APX_F__, "apx", newest.d >> 21 & saved >> 19);
    return NULL;
}

#elif defined(__aarch64__) && defined(__linux__)

#include <sys/auxv.h>

const char *ts_cpu_fault(void) {
    unsigned long first = getauxval(AT_HWCAP), second = getauxval(AT_HWCAP2);
    TS_NEEDS(__ARM_FEATURE_ATOMICS, "lse", first >> 8);
    TS_NEEDS(__ARM_FEATURE_FP16_VECTOR_ARITHMETIC, "fp16", first >> 10);
    TS_NEEDS(__ARM_FEATURE_QRDMX, "rdm", first >> 12);
    TS_NEEDS(__ARM_FEATURE_COMPLEX, "fcma", first >> 14);
    TS_NEEDS(__ARM_FEATURE_RCPC, "rcpc", first >> 15);
    TS_NEEDS(__ARM_FEATURE_SHA3, "sha3", first >> 17);
    TS_NEEDS(__ARM_FEATURE_DOTPROD, "dotprod", first >> 20);
    TS_NEEDS(__ARM_FEATURE_SVE, "sve", first >> 22);
    TS_NEEDS(__ARM_FEATURE_SVE2, "sve2", second >> 1);
    TS_NEEDS(__ARM_FEATURE_MATMUL_INT8, "i8mm", second >> 13);
    TS_NEEDS(__ARM_FEATURE_BF16_VECTOR_ARITHMETIC, "bf16", second >> 14);
    return NULL;
}

#else

const char *ts_cpu_fault(void) { return NULL; }

#endif

TS_ANY_CPU int ts_refuse_cpu(tscript_error *error) {
    const char *fault = ts_cpu_fault();
    if (!error || !fault) return -1;
    __builtin_strcpy(error->kind, "RuntimeError");
    __builtin_strcpy(error->message, fault);
    error->cause = NULL;
    return -1;
}

TS_ANY_CPU int ts_raise_for_cpu(void) {
    if (TS_FFI(TVMFFIErrorSetRaisedFromCStr)) TS_FFI(TVMFFIErrorSetRaisedFromCStr)("RuntimeError", ts_cpu_fault());
    return -1;
}
