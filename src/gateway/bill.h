/* What an attempt did cost. */
#ifndef WEIR_GATEWAY_BILL_H
#define WEIR_GATEWAY_BILL_H

#include "gateway/attempt.h"
#include "gateway/quote.h"

/* Turns the entry of a held claim into its settlement. The request's spans aren't used. */
void bill_settle(struct claim *claim, const struct quotation *asked, const struct quote *quote,
                 const struct attempt *attempt, enum ending ending);

#endif
