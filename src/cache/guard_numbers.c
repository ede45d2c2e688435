#include "cache/guard_numbers.h"

#include <stdio.h>

#include "base/check.h"
#include "cache/words.h"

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

static bool is_symbol(const struct turn *turn, size_t at, const char *symbols) {
    return turn_token(turn, at)->kind == TOKEN_SYMBOL && str_is_among(turn->tokens[at].text, symbols);
}

static bool is_number(const struct turn *turn, size_t at) {
    return turn_token(turn, at)->kind == TOKEN_NUMBER;
}

/* How many tokens from `at` on spell out `words`; or 0. */
static size_t match_words(const struct turn *turn, size_t at, const char *words) {
    size_t len = 0;
    for (struct str rest = str_from(words); rest.len; len++) {
        const struct token *token = turn_token(turn, at + len);
        if (token->kind == TOKEN_QUOTE || !str_equal(token->text, str_take_until(&rest, ' ')))
            return 0;
    }
    return len;
}

/* Between two numbers, an operator has one sign. */
static void unify_operator(struct turn *turn, size_t at) {
    static const char *const signs[][2] = {{"x", "*"},     {"×", "*"},
                                           {"times", "*"}, {"multiplied by", "*"},
                                           {"÷", "/"},     {"divided by", "/"},
                                           {"plus", "+"},  {"minus", "-"},
                                           {"−", "-"},     {"to the power of", "^"}};
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        size_t len = match_words(turn, at, signs[i][0]);
        if (!len || !is_number(turn, at + len))
            continue;
        if (signs[i][1][0] == '^' && (turn->is_about_code || is_word(turn, at + len + 1, "in")))
            return; /* "in C", the sign is no power */
        turn_resize(turn, at, len, 1);
        turn->tokens[at] = (struct token){
            .text = str_from(signs[i][1]), .written = str_from(signs[i][1]), .kind = TOKEN_SYMBOL};
        return;
    }
}

/* What follows a number: "350 °F", "9 a.m.", "6:00 pm", "3 y/o". */
static void unify_suffix(struct turn *turn, size_t at) {
    struct token *number = &turn->tokens[at - 1], *token = number + 1;
    if (is_symbol(turn, at, "°") && is_word(turn, at + 1, "c f celsius fahrenheit")) {
        *token = token[1];
        turn_resize(turn, at, 2, 1);
    }
    if (token->kind == TOKEN_IDENTIFIER && str_is_among(token->text, "a.m p.m")) {
        *token = (struct token){.text = token->text.at[0] == 'a' ? STR("am") : STR("pm"),
                                .written = token->written};
        bool has_own_stop = str_equal(turn_token(turn, at + 1)->text, STR(".")) &&
                            !turn_token(turn, at + 2)->opens_with_capital;
        turn_resize(turn, at, 1 + (size_t)has_own_stop, 1);
    }
    if (is_word(turn, at, "am pm") && form_ends_with(number->text, STR(":00")))
        number->text.len -= 3;
    size_t len = match_words(turn, at, "yo") + match_words(turn, at, "y / o");
    if (len && turn->count < GUARD_MOST_TOKENS) {
        turn_resize(turn, at, len, 2);
        token[0] = (struct token){.text = STR("year"), .written = STR("year")};
        token[1] = (struct token){.text = STR("old"), .written = STR("old")};
    }
}

/* "order #12" is "order 12". */
static void unify_reference(struct turn *turn, size_t at) {
    if (is_word(turn, at, "order ticket invoice booking case claim") && is_symbol(turn, at + 1, "#") &&
        is_number(turn, at + 2))
        turn_resize(turn, at, 2, 1);
}

void numbers_unify(struct turn *turn) {
    for (size_t i = 0; i < turn->count; i++) {
        unify_words(turn, i);
        unify_date(turn, i);
        unify_reference(turn, i);
    }
    for (size_t i = 1; i < turn->count; i++)
        if (is_number(turn, i - 1)) {
            unify_operator(turn, i);
            unify_suffix(turn, i);
        }
}
