#include "tokens/picture.h"

#include "base/check.h"

enum {
    USUAL_SIDE = 2048, /* of a picture whose own is unknown */
    TILE_SIDE = 512,
    PATCH_SIDE = 32,
    /* Open models cut patches as small as this, and some pad every picture out to thousands of tokens. */
    SMALLEST_PATCH_SIDE = 16,
    LEAST_UNKNOWN_BOUND = 8192,
};

/* OpenAI's models go by tiles or by patches, and Anthropic's come close to patches. */
struct vision {
    const char *name_part;
    int64_t base, per_tile;
    int64_t most_patches, per_100_patches;
};

/* The first that matches counts. */
static const struct vision visions[] = {
    {"gpt-4o-mini", .base = 2833, .per_tile = 5667},
    {"gpt-4.1-mini", .most_patches = 1536, .per_100_patches = 162},
    {"gpt-5-mini", .most_patches = 1536, .per_100_patches = 162},
    {"gpt-5.4-mini", .most_patches = 1536, .per_100_patches = 162},
    {"gpt-4.1-nano", .most_patches = 1536, .per_100_patches = 246},
    {"gpt-5-nano", .most_patches = 1536, .per_100_patches = 246},
    {"gpt-5.4-nano", .most_patches = 1536, .per_100_patches = 246},
    {"o4-mini", .most_patches = 1536, .per_100_patches = 172},
    {"gpt-5.4", .most_patches = 10000, .per_100_patches = 120},
    {"gpt-5.5", .most_patches = 10000, .per_100_patches = 120},
    {"gpt-5.6", .most_patches = INT32_MAX, .per_100_patches = 120},
    {"gpt-4o", .base = 85, .per_tile = 170},
    {"gpt-4.1", .base = 85, .per_tile = 170},
    {"gpt-4-turbo", .base = 85, .per_tile = 170},
    {"gpt-5-20", .base = 70, .per_tile = 140},
    {"claude", .most_patches = 4000, .per_100_patches = 137},
};

static const struct vision unknown_vision = {"", .base = 85, .per_tile = 170};

const struct vision *vision_of(struct str model) {
    static const struct vision gpt_5 = {"", .base = 70, .per_tile = 140},
                               o_series = {"", .base = 75, .per_tile = 150};
    for (size_t i = 0; i < COUNT_OF(visions); i++)
        if (str_find(model, str_from(visions[i].name_part)))
            return &visions[i];
    if (str_equal(model, STR("gpt-5")))
        return &gpt_5;
    return str_starts_with(model, STR("o1")) || str_starts_with(model, STR("o3")) ? &o_series
                                                                                  : &unknown_vision;
}

static int64_t squares(struct picture picture, int64_t side) {
    return howmany(picture.width, side) * howmany(picture.height, side);
}

static struct picture shrink(struct picture picture, int64_t side, int64_t to) {
    if (side > to) {
        picture.width = MAX(picture.width * to / side, 1);
        picture.height = MAX(picture.height * to / side, 1);
    }
    return picture;
}

int64_t picture_estimate(const struct vision *vision, struct picture picture) {
    if (picture.width == 0)
        picture.width = picture.height = USUAL_SIDE;
    if (vision->most_patches)
        return howmany(MIN(squares(picture, PATCH_SIDE), vision->most_patches) * vision->per_100_patches,
                       100);
    picture = shrink(picture, MAX(picture.width, picture.height), 2048);
    picture = shrink(picture, MIN(picture.width, picture.height), 768);
    return vision->base + (picture.is_low_detail ? 0 : vision->per_tile * squares(picture, TILE_SIDE));
}

int64_t picture_bound(const struct vision *vision, struct picture picture) {
    picture.is_low_detail = false; /* not every server heeds it */
    if (vision != &unknown_vision) {
        int64_t estimate = picture_estimate(vision, picture);
        return vision->most_patches ? 2 * estimate
                                    : estimate + 2 * vision->per_tile; /* for rounding unlike ours */
    }
    /* The name may be an alias of any model, and the first is the dearest. */
    int64_t by_patches = MAX(squares(picture, SMALLEST_PATCH_SIDE) + picture.height / SMALLEST_PATCH_SIDE,
                             LEAST_UNKNOWN_BOUND);
    int64_t by_tiles = picture_bound(visions, picture);
    return MAX(by_patches, by_tiles);
}
