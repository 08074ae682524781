/* Calls of the FFI's functions, by name or through a handle. */

TS_RUNTIME int ts_call_packed(
    tscript_value callee, const tscript_value *args, int32_t count, tscript_value *result, tscript_error *error);

/* After the generated functions. */

extern int TVMFFIFunctionGetGlobal(const ts_bytes *name, tscript_object **result) __attribute__((weak));
extern void TVMFFIErrorMoveFromRaised(tscript_object **result) __attribute__((weak));

typedef int (*ts_packed_function)(void *self, const tscript_value *args, int32_t count, tscript_value *result);

/* The runtime keeps a raised error per thread, so it is moved out to travel with `error`. */
static int ts_take_raised(tscript_error *error) {
    tscript_object *raised = NULL;
    if (TS_FFI(TVMFFIErrorMoveFromRaised)) TS_FFI(TVMFFIErrorMoveFromRaised)(&raised);
    if (!raised) return TS_FAIL("RuntimeError", "a packed function failed, and raised no error");
    const ts_bytes *kind = (const ts_bytes *)(raised + 1), *message = kind + 1;
    ts_fail(error, kind->data, "%.*s", (int)message->size, message->data);
    if (error) error->cause = raised;
    else tscript_release_object(raised);
    return -1;
}

int ts_call_packed(tscript_value callee, const tscript_value *args, int32_t count, tscript_value *result,
                          tscript_error *error) {
    tscript_object *function = NULL;
    if (callee.tag == TSCRIPT_FUNCTION) {
        function = tscript_retain(callee).as.object;
    } else if (ts_kind(callee) == TS_KIND_STRING) {
        ts_bytes name = {tscript_string_data(&callee), tscript_string_size(&callee)};
        if (TS_FFI(TVMFFIFunctionGetGlobal) && TS_FFI(TVMFFIFunctionGetGlobal)(&name, &function))
            return ts_take_raised(error);
        if (!function) return TS_FAIL("ValueError", "no function is registered as `%s`", name.data);
    } else {
        ts_wrong_kind(callee, "a function or its name", "what T.call_packed calls", error);
        return -1;
    }
    *result = TS_NONE;
    int status = (*(ts_packed_function *)(function + 1))(function, args, count, result) ? ts_take_raised(error) : 0;
    tscript_release_object(function);
    return status;
}
