#include "base/str.h"

#include <ctype.h>

#include "base/check.h"

enum {
    SPELLING_BYTES = 96
};

const char *str_find(struct str s, struct str needle) {
    return s.len ? memmem(s.at, s.len, needle.at, needle.len) : NULL;
}

static bool is_blank(char c) {
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

struct str str_trim(struct str s) {
    while (s.len && is_blank(s.at[0]))
        s = str_after(s, 1);
    while (s.len && is_blank(s.at[s.len - 1]))
        s.len--;
    return s;
}

struct str str_skip_bom(struct str s) {
    str_take_prefix(&s, STR("\xEF\xBB\xBF"));
    return s;
}

struct str str_take_until(struct str *s, char separator) {
    const char *found = s->len ? memchr(s->at, separator, s->len) : NULL;
    struct str taken = found ? str_between(s->at, found) : *s;
    *s = found ? str_between(found + 1, str_end(*s)) : str_after(*s, s->len);
    return taken;
}

bool str_to_count(struct str s, int64_t *count) {
    int64_t value = 0;
    for (size_t i = 0; i < s.len; i++)
        if (s.at[i] < '0' || s.at[i] > '9' || __builtin_mul_overflow(value, 10, &value) ||
            __builtin_add_overflow(value, s.at[i] - '0', &value))
            return false;
    *count = value;
    return s.len > 0;
}

/* Levenshtein's distance, ignoring case and all but the start of long words. */
static size_t edit_distance(struct str a, struct str b) {
    a.len = MIN(a.len, SPELLING_BYTES);
    b.len = MIN(b.len, SPELLING_BYTES);
    size_t row[SPELLING_BYTES + 1];
    for (size_t j = 0; j <= b.len; j++)
        row[j] = j;

    for (size_t i = 0; i < a.len; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b.len; j++) {
            bool same = tolower((unsigned char)a.at[i]) == tolower((unsigned char)b.at[j]);
            size_t replace = diagonal + !same;
            size_t insert_or_delete = MIN(row[j], row[j + 1]) + 1;
            diagonal = row[j + 1];
            row[j + 1] = MIN(replace, insert_or_delete);
        }
    }
    return row[b.len];
}

void nearest_consider(struct nearest *nearest, struct str candidate) {
    size_t distance = edit_distance(nearest->word, candidate);
    /* A name that holds the whole word ("key" in "api_key") beats one that merely has its length. */
    if (nearest->word.len >= 3 && str_find(candidate, nearest->word))
        distance = (distance + 3) / 4;
    if (nearest->best.len == 0 || distance < nearest->distance) {
        nearest->best = candidate;
        nearest->distance = distance;
    }
}

int str_compare(struct str a, struct str b) {
    int order = a.len && b.len ? memcmp(a.at, b.at, a.len < b.len ? a.len : b.len) : 0;
    return order ? order : (a.len > b.len) - (a.len < b.len);
}

bool str_is_among(struct str s, const char *words) {
    for (const char *word = words; *word;) {
        size_t len = 0;
        while (word[len] && word[len] != ' ')
            len++;
        if (str_equal(s, (struct str){word, len}))
            return true;
        word += len + (word[len] == ' ');
    }
    return false;
}
