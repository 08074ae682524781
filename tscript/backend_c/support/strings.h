/* Strings on the C heap. */

TS_RUNTIME char *ts_new_string(size_t size, tscript_value *result, tscript_error *error);
TS_RUNTIME int ts_join(const tscript_value *parts, size_t count, tscript_value *result, tscript_error *error);
TS_RUNTIME int ts_adopt(void *text, tscript_value *result, tscript_error *error);
TS_RUNTIME int ts_copy_text(const void *text, const char *source, tscript_value *result, tscript_error *error);
TS_RUNTIME int ts_own(tscript_value value, tscript_value *result, tscript_error *error);
TS_RUNTIME bool ts_string_equal(tscript_value a, tscript_value b);
TS_RUNTIME int64_t ts_string_length(tscript_value string);
TS_RUNTIME void ts_print(tscript_value string);

/* After the generated functions. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

extern int TVMFFIAnyViewToOwnedAny(const tscript_value *view, tscript_value *result) __attribute__((weak));

static void ts_delete_string(void *self, int flags) {
    tscript_string_object *string = self;
    if ((flags & 1) && string->data != (char *)(string + 1)) free((void *)string->data);
    if (flags & 2) ts_free_object(string);
}

/* Room for `size` bytes, which the caller fills, or NULL. */
char *ts_new_string(size_t size, tscript_value *result, tscript_error *error) {
    tscript_string_object *string = ts_new_object(sizeof *string + size + 1, TSCRIPT_STRING, ts_delete_string);
    if (!string) {
        ts_fail(error, "MemoryError", "no memory for a string of %zu bytes", size);
        return NULL;
    }
    char *text = (char *)(string + 1);
    text[size] = 0;
    string->data = text;
    string->size = size;
    *result = TS_POINTING(TSCRIPT_STRING, string);
    return text;
}

int ts_join(const tscript_value *parts, size_t count, tscript_value *result, tscript_error *error) {
    size_t size = 0;
    for (size_t n = 0; n < count; n++) size += tscript_string_size(&parts[n]);
    char *end = ts_new_string(size, result, error);
    if (!end) return -1;
    for (size_t n = 0; n < count; n++) {
        size = tscript_string_size(&parts[n]);
        memcpy(end, tscript_string_data(&parts[n]), size);
        end += size;
    }
    return 0;
}

int ts_adopt(void *text, tscript_value *result, tscript_error *error) {
    if (!text) return TS_FAIL("ValueError", "T.adopt_string was given a null pointer");
    if (!ts_new_string(0, result, error)) {
        free(text);
        return -1;
    }
    tscript_string_object *string = result->as.pointer;
    string->data = text;
    string->size = strlen(text);
    return 0;
}

int ts_copy_text(const void *text, const char *source, tscript_value *result, tscript_error *error) {
    if (!text) return TS_FAIL("ValueError", "%s returned a null pointer, not a string", source);
    tscript_value view = tscript_string(text);
    return ts_join(&view, 1, result, error);
}

/* A reference that outlives `value`, which may be a view of the caller's memory. */
int ts_own(tscript_value value, tscript_value *result, tscript_error *error) {
    const int32_t bytes_view = 9, moved_object = 10;
    if (value.tag == TSCRIPT_STRING_VIEW) return ts_join(&value, 1, result, error);
    if (value.tag != bytes_view && value.tag != moved_object) *result = tscript_retain(value);
    else if (!TS_FFI(TVMFFIAnyViewToOwnedAny) || TS_FFI(TVMFFIAnyViewToOwnedAny)(&value, result))
        return TS_FAIL("TypeError", "a value with the tag %d cannot be kept", (int)value.tag);
    return 0;
}

bool ts_string_equal(tscript_value a, tscript_value b) {
    size_t size = tscript_string_size(&a);
    return size == tscript_string_size(&b) && !memcmp(tscript_string_data(&a), tscript_string_data(&b), size);
}

int64_t ts_string_length(tscript_value string) {
    const char *text = tscript_string_data(&string);
    int64_t length = 0;
    for (size_t n = tscript_string_size(&string); n--;) length += (text[n] & 0xC0) != 0x80;
    return length;
}

void ts_print(tscript_value string) {
    fwrite(tscript_string_data(&string), 1, tscript_string_size(&string), stdout);
    fflush(stdout);
}
