#include "tokens/merge.h"

enum {
    WINDOW_BYTES = 4096
};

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

static inline uint32_t merged(const struct vocabulary *vocabulary, uint32_t left, uint32_t right) {
    uint64_t pair = pair_of(left, right);
    uint64_t slot =
        *(const uint64_t *)vocabulary_slot(vocabulary, &vocabulary->pairs, pair_hash(pair), sizeof slot);
    return ((uint32_t)slot | -(uint32_t)(slot >> TOKEN_BITS != pair)) & NO_TOKEN;
}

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
        uint32_t with_before = merged(vocabulary, parts[before].token, token),
                 with_after = merged(vocabulary, token, parts[after].token);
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
