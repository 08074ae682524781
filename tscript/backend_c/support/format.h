/* Python's `format(value, spec)`. The spec was parsed when this file was written. */

typedef struct {
    const char *text, *fill;
    char align, sign, grouping, type; /* 0 where the spec has none */
    bool no_negative_zero, alternate, zero_padded;
    int width, precision; /* the precision is -1 where the spec has none */
    int kinds;            /* those of the values that the spec suits */
} ts_spec;

TS_RUNTIME int ts_format(tscript_value value, const ts_spec *spec, tscript_value *result, tscript_error *error);
TS_RUNTIME int ts_format_integer(
    bool negative, uint64_t magnitude, const ts_spec *spec, tscript_value *result, tscript_error *error);

/* After the generated functions. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *ts_fill(char *end, const char *fill, size_t count) {
    for (size_t size = strlen(fill); count--; end += size) memcpy(end, fill, size);
    return end;
}

/* Writes `prefix`, the first `digits` bytes of `body` in groups, and the rest, padded to the spec's width. */
static int ts_pad(const char *prefix, const char *body, size_t size, size_t digits, char default_align,
                  const ts_spec *spec, tscript_value *result, tscript_error *error) {
    char align = spec->align ? spec->align : spec->zero_padded && default_align == '>' ? '=' : default_align;
    size_t group = spec->type && strchr("boxX", spec->type) ? 4 : 3, width = (size_t)spec->width;
    size_t prefix_size = strlen(prefix), length = prefix_size, shown = digits;
    for (size_t n = digits; n < size; n++) length += (body[n] & 0xC0) != 0x80;
    bool grouped = spec->grouping && digits;
    if (grouped && align == '=' && spec->fill[0] == '0')
        while (length + shown + (shown - 1) / group < width) shown++;
    size_t whole = shown + (grouped ? (shown - 1) / group : 0);
    size_t padding = width > length + whole ? width - length - whole : 0;
    size_t before = align == '>' ? padding : align == '^' ? padding / 2 : 0, inside = align == '=' ? padding : 0;
    char *end = ts_new_string(prefix_size + whole + size - digits + padding * strlen(spec->fill), result, error);
    if (!end) return -1;
    end = ts_fill(ts_fill(ts_fill(end, spec->fill, before), prefix, 1), spec->fill, inside);
    for (size_t left = shown; left; left--) {
        *end++ = left > digits ? '0' : body[digits - left];
        if (grouped && left > 1 && (left - 1) % group == 0) *end++ = spec->grouping;
    }
    memcpy(end, body + digits, size - digits);
    ts_fill(end + size - digits, spec->fill, padding - before - inside);
    return 0;
}

static const char *ts_sign(bool negative, const ts_spec *spec) {
    return negative ? "-" : spec->sign == '+' ? "+" : spec->sign == ' ' ? " " : "";
}

/* `magnitude` as d.ddde+xx, with the fewest digits that read back as it. Gives their count. */
static int ts_shortest(char *text, size_t room, double magnitude) {
    for (int digits = 1;; digits++) {
        snprintf(text, room, "%.*e", digits - 1, magnitude);
        double read = strtod(text, NULL);
        if (read == magnitude) return digits;
        /* Floats are closer together below a power of two, so the next decimal up may be the one that fits. */
        char *last = strchr(text, 'e') - 1;
        if (read < magnitude && *last < '9' && (++*last, strtod(text, NULL) == magnitude)) return digits;
    }
}

/* A spec with no type: as "g", but a whole number keeps ".0", and no precision means as `repr` does. */
static void ts_general(char *text, size_t room, double magnitude, const ts_spec *spec) {
    bool is_repr = spec->precision < 0;
    int digits = is_repr ? ts_shortest(text, room, magnitude) : spec->precision ? spec->precision : 1;
    if (!is_repr) snprintf(text, room, "%.*e", digits - 1, magnitude);
    int exponent = atoi(strchr(text, 'e') + 1), decimals = digits - 1 - exponent;
    if (exponent >= -4 && exponent < (is_repr ? 16 : digits - 1))
        snprintf(text, room, "%.*f", decimals > 1 ? decimals : 1, magnitude);
    else if (spec->alternate && digits == 1)
        snprintf(text, room, "%#.0e", magnitude);
    if (spec->alternate) return;
    char *tail = text + strcspn(text, "e"), *end = tail, *point = text + strspn(text, "0123456789");
    while (end > point + 1 + !*tail && end[-1] == '0') end--;
    memmove(end == point + 1 ? point : end, tail, strlen(tail) + 1);
}

static int ts_format_real(double real, const ts_spec *spec, tscript_value *result, tscript_error *error) {
    char type = spec->type == '%' ? 'f' : spec->type == 'n' ? 'g' : spec->type;
    int precision = spec->precision < 0 ? 6 : spec->precision;
    double magnitude = __builtin_fabs(spec->type == '%' ? real * 100 : real);
    size_t room = (size_t)precision + 330;
    char *text = malloc(room), conversion[] = {'%', spec->alternate ? '#' : '-', '.', '*', type ? type : 'f', 0};
    if (!text) return TS_FAIL("MemoryError", "no memory to format a number");
    if (type || !__builtin_isfinite(real)) snprintf(text, room, conversion, precision, magnitude);
    else ts_general(text, room, magnitude, spec);
    size_t digits = strspn(text, "0123456789");
    if (text[digits] == ',') text[digits] = '.'; /* whatever the locale */
    bool is_zero = digits && strspn(text, "0.") == strcspn(text, "eE");
    bool negative = __builtin_signbit(real) && real == real && !(is_zero && spec->no_negative_zero);
    if (spec->type == '%') strcat(text, "%");
    int status = ts_pad(ts_sign(negative, spec), text, strlen(text), digits, '>', spec, result, error);
    free(text);
    return status;
}

int ts_format_integer(bool negative, uint64_t magnitude, const ts_spec *spec, tscript_value *result,
                             tscript_error *error) {
    char type = spec->type, text[64], prefix[4], *end = text + sizeof text, *first = end;
    if (type && strchr("eEfFgG%", type))
        return ts_format_real(negative ? -(double)magnitude : (double)magnitude, spec, result, error);
    unsigned base = type == 'b' ? 2 : type == 'o' ? 8 : type == 'x' || type == 'X' ? 16 : 10;
    do *--first = (type == 'X' ? "0123456789ABCDEF" : "0123456789abcdef")[magnitude % base];
    while (magnitude /= base);
    snprintf(prefix, sizeof prefix, spec->alternate && base != 10 ? "%s0%c" : "%s", ts_sign(negative, spec), type);
    return ts_pad(prefix, first, (size_t)(end - first), (size_t)(end - first), '>', spec, result, error);
}

int ts_format(tscript_value value, const ts_spec *spec, tscript_value *result, tscript_error *error) {
    int kind = ts_kind(value);
    if (!(kind & spec->kinds)) return TS_FAIL("ValueError", "the format '%s' does not suit this value", spec->text);
    if (kind == TS_KIND_FLOAT) return ts_format_real(value.as.real, spec, result, error);
    if (kind == TS_KIND_INT || (kind == TS_KIND_BOOL && spec->text[0])) {
        bool negative = value.tag == TSCRIPT_INT && value.as.integer < 0;
        uint64_t bits = ts_unbox_uint64(value);
        return ts_format_integer(negative, negative ? 0 - bits : bits, spec, result, error);
    }
    if (kind != TS_KIND_STRING)
        value = tscript_string(kind == TS_KIND_NONE ? "None" : value.as.integer ? "True" : "False");
    const char *text = tscript_string_data(&value);
    size_t size = tscript_string_size(&value), kept = spec->precision < 0 ? size : 0;
    for (int characters = 0; kept < size; kept++)
        if ((text[kept] & 0xC0) != 0x80 && characters++ == spec->precision) break;
    return ts_pad("", text, kept, 0, '<', spec, result, error);
}
