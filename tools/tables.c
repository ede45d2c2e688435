/* Usage: make-tables INPUT OUTPUT
 * Run by the build. It turns a .tiktoken file, or classes.txt, into a table of src/tokens/tables.h. */
#include "tokens/tables.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/arena.h"
#include "base/map.h"

enum {
    LONGEST_TOKEN = 128,
    KEYS_PER_GROUP = 4,
    TABLE_ALIGNMENT = 64,
};

static struct arena arena;
static struct map ranks; /* each points at a member of `tokens` */
static struct str tokens[NO_TOKEN];
static uint32_t token_count;

static void require(bool condition, const char *problem) {
    if (!condition) {
        fprintf(stderr, "make-tables: %s\n", problem);
        exit(EXIT_FAILURE);
    }
}

static void *allocate(size_t size) {
    void *memory = arena_alloc(&arena, size);
    require(memory, "out of memory");
    return memory;
}

static void write_classes(struct str lines, struct buf *out) {
    static const char letters[] = "ULOMNSR"; /* in the order of enum rune_class */
    unsigned char *classes = memset(allocate(RUNE_CODES), RUNE_SYMBOL, RUNE_CODES);
    while (lines.len) {
        struct str line = arena_copy(&arena, str_take_until(&lines, '\n'));
        char *rest;
        const char *letter = strchr(letters, line.at[0]);
        size_t first = strtoul(line.at + 1, &rest, 16), last = strtoul(rest, NULL, 16);
        require(letter && first <= last && last < RUNE_CODES, "a line of classes is malformed");
        memset(classes + first, 1 << (letter - letters), last - first + 1);
    }
    buf_append(out, (struct str){(const char *)classes, RUNE_CODES});
}

static void read_tokens(struct str lines) {
    for (; lines.len; token_count++) {
        struct str rank = str_take_until(&lines, '\n'), base64 = str_take_until(&rank, ' ');
        unsigned char *bytes = allocate(base64.len + sizeof(struct word));
        int len = EVP_DecodeBlock(bytes, (const unsigned char *)base64.at, (int)base64.len);
        for (size_t i = base64.len; i && base64.at[i - 1] == '='; i--)
            len--;
        int64_t number;
        require(len > 0 && len <= LONGEST_TOKEN && str_to_count(rank, &number) && number == token_count &&
                    number < NO_TOKEN,
                "a line of the vocabulary is malformed");
        tokens[token_count] = (struct str){(const char *)bytes, (size_t)len};
        require(map_put(&ranks, tokens[token_count], &tokens[token_count]), "out of memory");
    }
}

static uint32_t rank_of(const char *start, const char *end) {
    const struct str *token = map_get(&ranks, str_between(start, end));
    return token ? (uint32_t)(token - tokens) : NO_TOKEN;
}

/* The two tokens that merge into one. Wherever it is made, it is made from these, as it is when it stands
 * alone. */
static uint64_t parents_of(uint32_t token) {
    const char *bounds[LONGEST_TOKEN + 1];
    size_t parts = tokens[token].len;
    require(parts >= 2, "a single byte has no parents");
    for (size_t i = 0; i <= parts; i++)
        bounds[i] = tokens[token].at + i;
    for (; parts > 2; parts--) {
        size_t best = 0;
        uint32_t least = NO_TOKEN;
        for (size_t i = 0; i + 1 < parts; i++) {
            uint32_t rank = rank_of(bounds[i], bounds[i + 2]);
            best = rank < least ? i : best;
            least = MIN(least, rank);
        }
        /* Counting relies on this, when it takes any piece that spells a token to be that token. */
        require(least != NO_TOKEN, "a token cannot be reached by merging");
        memmove(bounds + best + 1, bounds + best + 2, (parts - best - 1) * sizeof *bounds);
    }
    return pair_of(rank_of(bounds[0], bounds[1]), rank_of(bounds[1], bounds[2]));
}

static bool is_trailing(char byte) {
    return (byte & 0xC0) == 0x80;
}

static uint32_t number_of(const char *start, const char *end) {
    uint32_t number = 0;
    while (end > start)
        number = number << 8 | (unsigned char)*--end;
    return number;
}

static void mark_joins(struct vocabulary *vocabulary, struct str token) {
    for (const char *gap = token.at + 1; gap < str_end(token); gap++) {
        if (is_trailing(*gap))
            continue;
        const char *left = gap - 1;
        while (left > token.at && is_trailing(*left))
            left--;
        unsigned char lead = (unsigned char)*gap;
        const char *right = gap + 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0);
        bool is_left_whole = !is_trailing(*left), are_both_whole = is_left_whole && right <= str_end(token);
        uint32_t bit = join_bit(number_of(is_left_whole ? left : gap - 1, gap),
                                number_of(gap, are_both_whole ? right : gap + 1));
        vocabulary->joins[bit / 8] |= (uint8_t)(1U << bit % 8);
    }
}

struct key {
    uint64_t hash;
    struct word slot; /* its first bytes, if slots are smaller */
    struct key *next; /* in its group */
};

static bool try_pilot(const struct perfect_hash *table, const struct key *key, uint16_t pilot,
                      const struct key **taken) {
    if (!key)
        return true;
    const struct key **slot = &taken[perfect_slot(table, key->hash, pilot)];
    if (*slot)
        return false;
    *slot = key;
    if (!try_pilot(table, key->next, pilot, taken))
        *slot = NULL;
    return *slot;
}

static uint32_t append_aligned(struct buf *out, const void *bytes, size_t len) {
    while (out->len % TABLE_ALIGNMENT && !out->failure)
        buf_append(out, STR("\0"));
    size_t at = out->len;
    buf_append(out, (struct str){bytes, len});
    return (uint32_t)at;
}

/* Places the largest groups first, while there is most room. An empty slot is all ones, which matches no key.
 */
static struct perfect_hash append_table(struct buf *out, struct key *keys, uint32_t count,
                                        size_t slot_bytes) {
    struct perfect_hash table = {.groups = count / KEYS_PER_GROUP + 1, .slots = count + count / 16 + 1};
    struct key **groups = allocate(table.groups * sizeof(void *));
    const struct key **taken = allocate(table.slots * sizeof(void *));
    uint16_t *sizes = allocate(table.groups * sizeof *sizes),
             *pilots = allocate(table.groups * sizeof *pilots), largest = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint32_t group = perfect_group(&table, keys[i].hash);
        keys[i].next = groups[group];
        groups[group] = &keys[i];
        sizes[group]++;
        largest = MAX(largest, sizes[group]);
    }
    for (uint16_t size = largest; size; size--)
        for (uint32_t group = 0; group < table.groups; group++)
            while (sizes[group] == size && !try_pilot(&table, groups[group], pilots[group], taken))
                require(++pilots[group] != 0, "no pilot separates a group's keys");

    char *slots = memset(allocate(table.slots * slot_bytes), 0xFF, table.slots * slot_bytes);
    for (size_t i = 0; i < table.slots; i++)
        if (taken[i])
            memcpy(slots + i * slot_bytes, &taken[i]->slot, slot_bytes);
    table.pilots_at = append_aligned(out, pilots, table.groups * sizeof *pilots);
    table.slots_at = append_aligned(out, slots, table.slots * slot_bytes);
    return table;
}

static void write_vocabulary(struct str lines, struct buf *out) {
    read_tokens(lines);
    struct vocabulary *vocabulary = allocate(sizeof *vocabulary);
    struct key *words = allocate(token_count * sizeof *words), *pairs = allocate(token_count * sizeof *pairs);
    uint32_t word_count = 0, pair_count = 0;
    for (uint32_t token = 0; token < token_count; token++) {
        struct str text = tokens[token];
        mark_joins(vocabulary, text);
        if (text.len <= WORD_BYTES && !memchr(text.at, 0xFF, text.len))
            words[word_count++] =
                (struct key){word_hash(word_of(text.at, text.len)), word_of(text.at, text.len), NULL};
        if (text.len > 1) {
            uint64_t parents = parents_of(token);
            pairs[pair_count++] =
                (struct key){pair_hash(parents), {.low = parents << TOKEN_BITS | token}, NULL};
        }
    }
    for (unsigned both = 0; both <= UINT16_MAX; both++) {
        const char bytes[] = {(char)(both >> 8), (char)both};
        vocabulary->byte_tokens[both >> 8] = rank_of(bytes, bytes + 1);
        vocabulary->byte_pairs[both >> 8][both & 0xFF] = rank_of(bytes, bytes + 2);
    }
    buf_append(out, BYTES_OF(*vocabulary));
    vocabulary->words = append_table(out, words, word_count, sizeof(struct word));
    vocabulary->pairs = append_table(out, pairs, pair_count, sizeof(uint64_t));
    require(!out->failure, "out of memory");
    memcpy(out->at, vocabulary, sizeof *vocabulary);
}

int main(int count, char **arguments) {
    struct buf input = {0}, output = {0};
    require(count == 3 && buf_read_file(&input, arguments[1]), "cannot read the input");
    (strstr(arguments[1], ".tiktoken") ? write_vocabulary : write_classes)(buf_str(&input), &output);
    FILE *file = fopen(arguments[2], "wb");
    require(file && fwrite(output.at, output.len, 1, file) == 1 && fclose(file) == 0,
            "cannot write the output");
    buf_release(&input);
    buf_release(&output);
    return EXIT_SUCCESS;
}
