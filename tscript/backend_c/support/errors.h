/* Reporting a failure, to a C caller or to the FFI's runtime. */

/* A script may compare what cannot differ, and vectors never cross the library's edge. */
#pragma GCC diagnostic ignored "-Wpragmas"
#pragma GCC diagnostic ignored "-Wunknown-warning-option"
#pragma GCC diagnostic ignored "-Wpsabi"
#pragma GCC diagnostic ignored "-Wtype-limits"
#pragma GCC diagnostic ignored "-Wbool-compare"
#pragma GCC diagnostic ignored "-Wtautological-compare"

#define TS_SUPPORT static __attribute__((unused))
#define TS_HIDDEN __attribute__((visibility("hidden")))
#ifdef TSCRIPT_IN_PARTS /* the library is made of several files, of which one has the support code's definitions */
#define TS_RUNTIME extern TS_HIDDEN
#else
#define TS_RUNTIME TS_SUPPORT
#endif
#define TS_VECTOR TS_SUPPORT inline __attribute__((always_inline))
#define TS_SHARED __attribute__((weak, visibility("default")))
#define TS_FAIL(...) (ts_fail(error, __VA_ARGS__), -1)
#define TS_QUOTED(text) #text
#define TS_EXPANDED(text) TS_QUOTED(text)
#define TS_SYMBOL(name) __asm__(TS_EXPANDED(__USER_LABEL_PREFIX__) name)

TS_RUNTIME __attribute__((cold, format(printf, 3, 4))) void ts_fail(
    tscript_error *error, const char *kind, const char *format, ...);
TS_RUNTIME __attribute__((cold)) int ts_raise(tscript_error *error, int32_t status);

/* After the generated functions. */

#include <stdarg.h>
#include <stdio.h>

/* A function of the FFI's runtime, or NULL in a process that has none. Mach-O's linker wants a definition even for a
 * weak reference, so there the function is looked up when it is first used. */
#ifdef __APPLE__
#include <dlfcn.h>
static void *ts_look_up(const char *name, void **known) {
    void *found = __atomic_load_n(known, __ATOMIC_RELAXED);
    if (!found) __atomic_store_n(known, found = dlsym(RTLD_DEFAULT, name), __ATOMIC_RELAXED);
    return found;
}
#define TS_FFI(name) ({ static void *known; (__typeof__(&name))ts_look_up(#name, &known); })
#else
#define TS_FFI(name) name
#endif

extern void TVMFFIErrorSetRaised(void *error) __attribute__((weak));
extern void TVMFFIErrorSetRaisedFromCStr(const char *kind, const char *message) __attribute__((weak));

static void ts_drop_last_character(char *text, size_t size) {
    while (size > 1 && (text[size - 1] & 0xC0) == 0x80) size--;
    text[size - 1] = 0;
}

void ts_fail(tscript_error *error, const char *kind, const char *format, ...) {
    if (!error) return;
    va_list parts;
    va_start(parts, format);
    if ((size_t)vsnprintf(error->message, sizeof error->message, format, parts) >= sizeof error->message)
        ts_drop_last_character(error->message, sizeof error->message - 1);
    va_end(parts);
    if ((size_t)snprintf(error->kind, sizeof error->kind, "%s", kind) >= sizeof error->kind)
        ts_drop_last_character(error->kind, sizeof error->kind - 1);
    error->cause = NULL;
}

/* Ends a packed call that failed, or whose body returned a nonzero `status`. */
int ts_raise(tscript_error *error, int32_t status) {
    if (status) ts_fail(error, "RuntimeError", "the packed function returned the status %d", (int)status);
    if (error->cause) {
        TS_FFI(TVMFFIErrorSetRaised)(error->cause);
        tscript_release_object(error->cause);
    } else if (TS_FFI(TVMFFIErrorSetRaisedFromCStr)) {
        TS_FFI(TVMFFIErrorSetRaisedFromCStr)(error->kind, error->message);
    }
    return -1;
}
