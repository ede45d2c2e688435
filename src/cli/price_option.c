#include "cli/price_option.h"

#define MOST_RATE INT64_C(1000000000000) /* a dollar a token */

static bool read_rate(struct str text, int64_t *rate) {
    int128 value;
    if (!decimal_parse(str_trim(text), PRICE_DECIMALS, &value) || value > MOST_RATE)
        return false;
    *rate = (int64_t)value;
    return true;
}

bool price_option_read(struct str text, struct price *price, struct fault *fault) {
    *price = (struct price){0};
    for (unsigned bucket = 0; bucket < BUCKET_COUNT; bucket++)
        price->base.rates[bucket] = -1;
    struct str input = str_take_until(&text, ',');
    if (!read_rate(input, &price->base.rates[BUCKET_INPUT]) ||
        !read_rate(text, &price->base.rates[BUCKET_OUTPUT]))
        return FAIL(fault, FAULT_USAGE,
                    "--price: give dollars per million tokens of input and of output, such as 0.4,1.6");
    price_complete(price);
    return true;
}
