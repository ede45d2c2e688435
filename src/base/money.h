/* Money is a whole number of picodollars (1e-12), so a price per million tokens with up to six decimals is a
 * whole number a token. One attempt's cost fits 64 bits ($9.2 million); sums take 128. */
#ifndef WEIR_BASE_MONEY_H
#define WEIR_BASE_MONEY_H

#include "base/str.h"

__extension__ typedef __int128 int128;

enum {
    USD_DECIMALS = 12,
    PRICE_DECIMALS = 6, /* dollars per million tokens, read as picodollars a token */
};

/* Reads a number such as "10", "0.028" or "2.5e-7" as a count of 10^-decimals. Fails on a negative one, on
 * one over 1e30 units, and on one that it would have to round. */
bool decimal_parse(struct str text, int decimals, int128 *units);

struct money_text {
    char text[48];
};

/* Exact dollars with no trailing zeros, such as "0.0004": a valid JSON number. */
struct money_text money_format(int128 pico_usd);

/* For amounts that are never negative. */
static inline int64_t saturate(int128 amount) {
    return amount > INT64_MAX ? INT64_MAX : (int64_t)amount;
}

#endif
