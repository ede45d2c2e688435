#ifndef WEIR_CLI_PRICE_OPTION_H
#define WEIR_CLI_PRICE_OPTION_H

#include "base/fault.h"
#include "policy/price.h"

/* Reads the value of --price: "INPUT,OUTPUT", in dollars per million tokens. */
bool price_option_read(struct str text, struct price *price, struct fault *fault);

#endif
