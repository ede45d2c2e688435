/* How many tokens a model makes of an image. */
#ifndef WEIR_TOKENS_PICTURE_H
#define WEIR_TOKENS_PICTURE_H

#include "base/str.h"

struct picture {
    int64_t width, height; /* 0 if they are unknown */
    bool is_low_detail;
};

/* Reads the dimensions from the front of a PNG, JPEG, GIF or WebP file in base64, as it stands in a JSON
 * string. */
bool picture_measure(struct str base64, struct picture *picture);

struct vision;

/* The rule of a provider's model, going by its name. There is one for unknown models too. */
const struct vision *vision_of(struct str model);

int64_t picture_estimate(const struct vision *vision, struct picture picture);

/* For a picture whose dimensions are known. */
int64_t picture_bound(const struct vision *vision, struct picture picture);

#endif
