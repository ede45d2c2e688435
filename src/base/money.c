#include "base/money.h"

#include <inttypes.h>
#include <stdio.h>

#define PICO_PER_USD INT64_C(1000000000000)
#define MOST_UNITS ((int128)PICO_PER_USD * PICO_PER_USD * 1000000)

/* Reads what follows the "e". */
static bool parse_exponent(struct str text, int *exponent) {
    bool negative = str_take_prefix(&text, STR("-"));
    if (!negative)
        str_take_prefix(&text, STR("+"));
    int64_t size;
    if (!str_to_count(text, &size) || size > 99)
        return false;
    *exponent = (int)(negative ? -size : size);
    return true;
}

bool decimal_parse(struct str text, int decimals, int128 *units) {
    int128 value = 0;
    int shift = decimals, exponent = 0;
    bool in_fraction = false, has_digits = false;

    for (size_t i = 0; i < text.len; i++) {
        char c = text.at[i];
        if (c >= '0' && c <= '9' && value <= MOST_UNITS) {
            value = value * 10 + (c - '0');
            shift -= in_fraction;
            has_digits = true;
        } else if (c == '.' && !in_fraction) {
            in_fraction = true;
        } else if ((c == 'e' || c == 'E') && parse_exponent(str_after(text, i + 1), &exponent)) {
            break;
        } else {
            return false;
        }
    }
    for (shift += exponent; shift < 0 && value % 10 == 0; shift++)
        value /= 10;
    for (; shift > 0 && value <= MOST_UNITS; shift--)
        value *= 10;
    *units = value;
    return has_digits && shift == 0 && value <= MOST_UNITS;
}

struct money_text money_format(int128 pico_usd) {
    struct money_text out = {"0"};
    size_t len = 1;
    if (pico_usd >= PICO_PER_USD)
        len = (size_t)snprintf(out.text, sizeof out.text, "%" PRId64, saturate(pico_usd / PICO_PER_USD));

    int64_t fraction = (int64_t)(pico_usd % PICO_PER_USD);
    if (fraction)
        out.text[len++] = '.';
    for (; fraction > 0; fraction = fraction % PICO_PER_USD) {
        fraction *= 10;
        out.text[len++] = (char)('0' + fraction / PICO_PER_USD);
    }
    return out;
}
