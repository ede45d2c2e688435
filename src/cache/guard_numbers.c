#include "cache/guard_numbers.h"

#include <stdio.h>

#include "base/check.h"

/* Its place among the words, from 1; or 0. */
static unsigned place_among(const struct token *token, const char *words) {
    struct str rest = str_from(words);
    for (unsigned place = 1; token->kind == TOKEN_WORD && rest.len; place++)
        if (str_equal(token->text, str_take_until(&rest, ' ')))
            return place;
    return 0;
}

static bool is_word(const struct turn *turn, size_t at, const char *words) {
    return place_among(turn_token(turn, at), words) != 0;
}

/* Each reader takes what it can from `*at` on, and returns the value, or 0 if it took nothing. */
static unsigned read_below_hundred(const struct turn *turn, size_t *at) {
    static const char small[] = "one two three four five six seven eight nine ten eleven twelve thirteen "
                                "fourteen fifteen sixteen seventeen eighteen nineteen";
    unsigned tens =
        place_among(turn_token(turn, *at), "twenty thirty forty fifty sixty seventy eighty ninety");
    *at += tens != 0;
    unsigned units = place_among(turn_token(turn, *at), small);
    if (tens && units > 9)
        units = 0;
    *at += units != 0;
    return (tens ? 10 * (tens + 1) : 0) + units;
}

/* What follows "hundred" or "thousand". After "and", another "hundred" shows a second number: "between two
 * hundred and three hundred". */
static unsigned read_remainder(const struct turn *turn, size_t *at,
                               unsigned (*read)(const struct turn *, size_t *)) {
    bool has_and = is_word(turn, *at, "and");
    size_t end = *at + has_and;
    unsigned value = has_and ? read_below_hundred(turn, &end) : read(turn, &end);
    if (!value || is_word(turn, end, "hundred thousand"))
        return 0;
    *at = end;
    return value;
}

static unsigned read_below_thousand(const struct turn *turn, size_t *at) {
    bool is_one = is_word(turn, *at, "a") && is_word(turn, *at + 1, "hundred thousand");
    *at += is_one;
    unsigned value = is_one ? 1 : read_below_hundred(turn, at);
    if (!value || !is_word(turn, *at, "hundred"))
        return value;
    ++*at;
    return 100 * value + read_remainder(turn, at, read_below_hundred);
}

static unsigned read_number(const struct turn *turn, size_t *at) {
    unsigned value = read_below_thousand(turn, at);
    if (!value || !is_word(turn, *at, "thousand"))
        return value;
    ++*at;
    return 1000 * value + read_remainder(turn, at, read_below_thousand);
}

/* The digits take the place of the words in the turn's own copy of its text, where they always fit. */
static void unify_words(struct turn *turn, size_t at) {
    size_t end = at;
    unsigned value = read_number(turn, &end);
    bool has_half =
        is_word(turn, end, "and") && is_word(turn, end + 1, "a") && is_word(turn, end + 2, "half");
    end += has_half ? 3 : 0;
    if (!value || end < at + 2)
        return; /* a single word may belong to a phrase: "which one" */
    struct token *token = &turn->tokens[at];
    char digits[16], *room = turn->folded + (token->written.at - turn->text.at);
    size_t len = (size_t)snprintf(digits, sizeof digits, "%u%s", value, has_half ? ".5" : "");
    *token = (struct token){
        .text = {memcpy(room, digits, len), len}, .written = token->written, .kind = TOKEN_NUMBER};
    turn_resize(turn, at, end - at, 1);
}

/* The month's full name, or nothing. Without their capitals, "may" and "march" are verbs too. */
static struct str month_at(const struct turn *turn, size_t at, bool is_beside_ordinal) {
    static const char *const months[][2] = {
        {"january", "jan"}, {"february", "feb"}, {"march", "mar"},
        {"april", "apr"},   {"may", ""},         {"june", "jun"},
        {"july", "jul"},    {"august", "aug"},   {"september", "sep sept"},
        {"october", "oct"}, {"november", "nov"}, {"december", "dec"}};
    if (is_word(turn, at, "may march") && !is_beside_ordinal && !turn->tokens[at].is_capitalized)
        return (struct str){0};
    for (size_t i = 0; i < COUNT_OF(months); i++)
        if (is_word(turn, at, months[i][0]) || is_word(turn, at, months[i][1]))
            return str_from(months[i][0]);
    return (struct str){0};
}

/* A day of the month: "14", "14th" or "third". */
struct day {
    struct str digits;
    size_t len; /* in tokens, or 0 if there is none */
    bool is_ordinal;
};

static struct day day_at(const struct turn *turn, size_t at) {
    static const char *const digits[] = {"1", "2", "3", "4", "5", "6", "7", "8", "9", "10"};
    const struct token *token = turn_token(turn, at);
    unsigned place = place_among(token, "first second third fourth fifth sixth seventh eighth ninth tenth");
    if (place)
        return (struct day){str_from(digits[place - 1]), 1, true};
    if (token->kind != TOKEN_NUMBER || token->text.len > 2)
        return (struct day){0};
    bool has_ending = is_word(turn, at + 1, "st nd rd th");
    return (struct day){token->text, 1 + (size_t)has_ending, has_ending};
}

static void unify_date(struct turn *turn, size_t at) {
    struct day day = day_at(turn, at);
    size_t month_place = at, end;
    if (day.len) {
        month_place += day.len + (day.is_ordinal && is_word(turn, at + day.len, "of"));
        end = month_place + 1;
    } else if (turn_token(turn, at - 1)->kind == TOKEN_NUMBER) {
        return; /* the month has its day already */
    } else {
        end = at + 1 + is_word(turn, at + 1, "the");
        day = day_at(turn, end);
        end += day.len;
    }
    if (!day.len)
        return;
    struct str month = month_at(turn, month_place, day.is_ordinal);
    if (!month.len)
        return;
    turn_resize(turn, at, end - at, 2);
    turn->tokens[at] = (struct token){.text = day.digits, .written = day.digits, .kind = TOKEN_NUMBER};
    turn->tokens[at + 1] = (struct token){.text = month, .written = month, .kind = TOKEN_WORD};
}

void numbers_unify(struct turn *turn) {
    for (size_t i = 0; i < turn->count; i++) {
        unify_words(turn, i);
        unify_date(turn, i);
    }
}
