#include "tokens/merge.h"

enum {
    WINDOW_BYTES = 4096,
    PLACE_BITS = 6,
    PLACES = 1 << PLACE_BITS,
    PLACES_AT_ONCE = 16,
};

_Static_assert(SHORT_PIECE_BYTES + 2 <= PLACES && MERGE_LANES <= 64, "each has a bit in a uint64_t");

/* Where the merge of two tokens would be. Reading it is a separate step, so that it can be fetched early. */
struct lookup {
    uint64_t pair;
    const uint64_t *slot;
};

static inline struct lookup look_up(const struct vocabulary *vocabulary, uint32_t left, uint32_t right) {
    uint64_t pair = pair_of(left, right);
    const uint64_t *slot = vocabulary_slot(vocabulary, &vocabulary->pairs, pair_hash(pair), sizeof *slot);
    __builtin_prefetch(slot);
    return (struct lookup){pair, slot};
}

static inline uint32_t merged(struct lookup lookup) {
    return ((uint32_t)*lookup.slot | -(uint32_t)(*lookup.slot >> TOKEN_BITS != lookup.pair)) & NO_TOKEN;
}

/* A short piece. A token is kept at the place of its first byte, counted from 1, and before the first and
 * after the last is one that merges with nothing. */
struct lane {
    uint64_t starts; /* a bit for each place that has a token */
    uint32_t len;
    uint32_t token, before, at, gone; /* of the merge that is under way */
    struct lookup with_before, with_after;
    int32_t offers[PLACES]; /* each token's merge with the next, as its rank above its place */
    uint32_t tokens[PLACES];
};

static inline int32_t offer_of(uint32_t rank, uint32_t place) {
    return (int32_t)(rank << PLACE_BITS | place);
}

static inline void lane_init(struct lane *lane, const struct vocabulary *vocabulary, struct str piece) {
    const unsigned char *bytes = (const unsigned char *)piece.at;
    uint32_t len = lane->len = (uint32_t)piece.len;
    lane->starts = UINT64_MAX >> (SHORT_PIECE_BYTES - len);
    for (uint32_t first = 0; first <= len; first += PLACES_AT_ONCE)
        for (uint32_t i = 0; i < PLACES_AT_ONCE; i++)
            lane->offers[first + i] = offer_of(NO_TOKEN, 0);
    for (uint32_t place = 1; place < len; place++) {
        lane->tokens[place] = vocabulary->byte_tokens[bytes[place - 1]];
        lane->offers[place] = offer_of(vocabulary->byte_pairs[bytes[place - 1]][bytes[place]], place);
    }
    lane->tokens[len] = vocabulary->byte_tokens[bytes[len - 1]];
    lane->tokens[0] = lane->tokens[len + 1] = NO_TOKEN;
}

/* Returns false if nothing more merges. */
static inline bool lane_choose(struct lane *lane) {
    int32_t least = INT32_MAX;
    for (const int32_t *offers = lane->offers; offers < lane->offers + lane->len; offers += PLACES_AT_ONCE)
#pragma GCC unroll 1 /* unrolled, it would not be vectorized */
        for (int i = 0; i < PLACES_AT_ONCE; i++)
            least = MIN(least, offers[i]);
    lane->at = (uint32_t)least % PLACES;
    lane->token = (uint32_t)least >> PLACE_BITS;
    return lane->token != NO_TOKEN;
}

static inline void lane_look_up(struct lane *lane, const struct vocabulary *vocabulary) {
    uint64_t earlier = lane->starts & ~(UINT64_MAX << lane->at), later = lane->starts & ~UINT64_C(1)
                                                                                            << lane->at;
    lane->before = 63 - (uint32_t)__builtin_clzll(earlier);
    lane->gone = (uint32_t)__builtin_ctzll(later);
    lane->with_before = look_up(vocabulary, lane->tokens[lane->before], lane->token);
    lane->with_after = look_up(vocabulary, lane->token, lane->tokens[__builtin_ctzll(later & (later - 1))]);
}

static inline void lane_merge(struct lane *lane) {
    uint32_t before = lane->before, at = lane->at, gone = lane->gone;
    uint32_t with_before = merged(lane->with_before), with_after = merged(lane->with_after);
    lane->starts ^= UINT64_C(1) << gone;
    lane->tokens[at] = lane->token;
    lane->offers[before] = offer_of(with_before, before);
    lane->offers[at] = offer_of(with_after, at);
    lane->offers[gone] = offer_of(NO_TOKEN, gone);
}

void merge_count_short(const struct vocabulary *vocabulary, const struct str *pieces, size_t piece_count,
                       unsigned char *counts) {
    struct lane lanes[MERGE_LANES];
    uint64_t busy = 0; /* a bit for each lane */
    for (size_t i = 0; i < piece_count; i++) {
        lane_init(&lanes[i], vocabulary, pieces[i]);
        counts[i] = (unsigned char)pieces[i].len;
        busy |= UINT64_C(1) << i;
    }
    while (busy) {
        for (uint64_t left = busy; left; left &= left - 1)
            busy ^= (uint64_t)!lane_choose(&lanes[__builtin_ctzll(left)]) << __builtin_ctzll(left);
        for (uint64_t left = busy; left; left &= left - 1)
            lane_look_up(&lanes[__builtin_ctzll(left)], vocabulary);
        for (uint64_t left = busy; left; left &= left - 1) {
            lane_merge(&lanes[__builtin_ctzll(left)]);
            counts[__builtin_ctzll(left)]--;
        }
    }
}

/* A token, kept at the offset of its first byte. */
struct part {
    uint32_t token;
    uint32_t previous, next; /* offsets */
};

/* A tournament: leaf i is the merge of part i with the next, as its rank above its offset, and each other
 * node is the lesser of its two children. */
struct merges {
    uint64_t *nodes;
    size_t leaves;
};

static inline void offer(struct merges merges, uint32_t offset, uint32_t rank) {
    uint64_t least = (uint64_t)rank << 32 | offset;
    for (size_t node = merges.leaves + offset; node; node /= 2) {
        merges.nodes[node] = least;
        least = MIN(least, merges.nodes[node ^ 1]);
    }
}

/* Leaves the tokens in the parts, which it returns: NULL when out of memory. */
static const struct part *merge_window(const struct vocabulary *vocabulary, struct str text,
                                       struct buf *scratch, size_t *count) {
    const unsigned char *bytes = (const unsigned char *)text.at;
    uint32_t len = (uint32_t)text.len;
    struct merges merges = {.leaves = (size_t)2 << (31 - __builtin_clz((len - 1) | 1))};
    if (!buf_reserve(scratch, 2 * merges.leaves * sizeof *merges.nodes + (len + 1) * sizeof(struct part)))
        return NULL;
    merges.nodes = (void *)scratch->at;
    struct part *parts = (void *)(merges.nodes + 2 * merges.leaves);

    for (uint32_t i = 0; i < len; i++)
        parts[i] = (struct part){vocabulary->byte_tokens[bytes[i]], i - 1, i + 1};
    /* The last part is followed, and the first preceded, by one that merges with nothing. */
    parts[len] = (struct part){NO_TOKEN, len - 1, len};
    parts[0].previous = len;
    for (uint32_t i = 0; i < merges.leaves; i++)
        merges.nodes[merges.leaves + i] =
            (uint64_t)(i + 1 < len ? vocabulary->byte_pairs[bytes[i]][bytes[i + 1]] : NO_TOKEN) << 32 | i;
    for (size_t node = merges.leaves - 1; node; node--)
        merges.nodes[node] = MIN(merges.nodes[2 * node], merges.nodes[2 * node + 1]);
    merges.nodes[0] = 0;

    for (*count = len; merges.nodes[1] >> 32 != NO_TOKEN; --*count) {
        uint32_t token = (uint32_t)(merges.nodes[1] >> 32), at = (uint32_t)merges.nodes[1];
        uint32_t before = parts[at].previous, gone = parts[at].next, after = parts[gone].next;
        uint32_t with_before = merged(look_up(vocabulary, parts[before].token, token)),
                 with_after = merged(look_up(vocabulary, token, parts[after].token));
        parts[at].token = token;
        parts[at].next = after;
        parts[after].previous = at;
        offer(merges, gone, NO_TOKEN);
        offer(merges, at ? before : gone, with_before);
        offer(merges, at, with_after);
    }
    return parts;
}

/* A list of tokens is right if each two neighbours, merged alone, would stay as they are. So a long piece can
 * be merged a window at a time: each starts at a token well inside the last, and if it begins with that same
 * token, the seam is right. Returns 0 if one doesn't. */
static size_t merge_in_windows(const struct vocabulary *vocabulary, struct str piece, size_t window_bytes,
                               struct buf *scratch, struct buf *tokens) {
    size_t count = 0, in_window;
    for (uint32_t seam = NO_TOKEN; piece.len;) {
        struct str window = {piece.at, MIN(piece.len, window_bytes)};
        const struct part *parts = merge_window(vocabulary, window, scratch, &in_window);
        if (!parts || (seam != NO_TOKEN && parts[0].token != seam))
            return 0;
        if (window.len == piece.len && !tokens)
            return count + in_window;

        size_t at = 0, kept = window.len == piece.len ? window.len : window.len - window.len / 4;
        for (; at < kept; at = parts[at].next, count++)
            if (tokens)
                buf_append(tokens, BYTES_OF(parts[at].token));
        seam = parts[at].token;
        piece = str_after(piece, at);
    }
    return count;
}

size_t merge_piece(const struct vocabulary *vocabulary, struct str piece, struct buf *scratch,
                   struct buf *tokens) {
    size_t count = 0, earlier_len = tokens ? tokens->len : 0;
    for (size_t window_bytes = WINDOW_BYTES; count == 0 && !scratch->failure; window_bytes *= 4) {
        if (tokens)
            tokens->len = earlier_len;
        count = merge_in_windows(vocabulary, piece, window_bytes, scratch, tokens);
    }
    return count;
}
