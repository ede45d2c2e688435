/* Converting the config of LiteLLM's proxy. */
#ifndef WEIR_IMPORT_LITELLM_H
#define WEIR_IMPORT_LITELLM_H

#include "base/buf.h"
#include "base/fault.h"
#include "policy/price.h"

struct litellm_import {
    struct str text;
    const char *source;              /* names the text in messages */
    const struct price *usual_price; /* for a model that has none; NULL to leave such a model out */

    struct buf yaml;  /* valid, once the variables that it reads are set */
    struct buf notes; /* lines, which quote the file; there may be some even if it fails */
    size_t left_out;  /* those of them that tell of a loss */
};

/* The caller releases both buffers. */
bool litellm_convert(struct litellm_import *import, struct fault *fault);

#endif
