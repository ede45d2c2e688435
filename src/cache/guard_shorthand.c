#include "cache/guard_shorthand.h"

#include "base/check.h"
#include "cache/guard_language.h"
#include "cache/words.h"

enum {
    MOST_SHORTHAND_WORDS = 3,
    MOST_TOKENS_TO_ALIGN = 64, /* every token is tried against every other */
};

static bool is_plain_word(const struct token *token) {
    return token->kind == TOKEN_WORD && !token->is_capitalized;
}

/* Returns how many tokens the one at `at` has become. */
static size_t expand_at(struct turn *turn, size_t at) {
    struct str forms[MOST_SHORTHAND_WORDS], meaning, words[MOST_SHORTHAND_WORDS];
    size_t count = 0;
    for (; count < MOST_SHORTHAND_WORDS && is_plain_word(turn_token(turn, at + count)); count++)
        forms[count] = turn->tokens[at + count].text;
    enum token_kind before = turn_token(turn, at - 1)->kind, after = turn_token(turn, at + 1)->kind;
    if (!count || (forms[0].len == 1 && (before == TOKEN_SYMBOL || after == TOKEN_SYMBOL)))
        return 1;
    size_t len = words_match_shorthand(forms, count, before == TOKEN_PAUSE, &meaning);
    if (!len)
        return 1;
    for (count = 0; meaning.len && count < MOST_SHORTHAND_WORDS; count++)
        words[count] = str_take_until(&meaning, ' ');
    turn_resize(turn, at, len, count);
    for (size_t i = 0; i < count; i++)
        turn->tokens[at + i].text = words[i];
    return count;
}

void shorthand_expand(struct turn *turn) {
    /* Anywhere but after the question, "TIA" in capitals is a name. */
    if (turn->count > 2 && str_equal(turn->tokens[turn->count - 2].text, STR("?")) &&
        str_is_among(turn->tokens[turn->count - 1].text, "tia ty"))
        turn->tokens[turn->count - 1].is_capitalized = false;
    for (size_t i = 0; i < turn->count && turn->count + MOST_SHORTHAND_WORDS <= GUARD_MOST_TOKENS;)
        i += expand_at(turn, i);
}

/* A token of the turn that is being changed, and one of the other that may be its model. */
struct place {
    struct turn *turn;
    const struct turn *other;
    size_t i, j;
};

static bool are_alike(const struct token *x, const struct token *y) {
    return x->kind == TOKEN_PAUSE ? y->kind == TOKEN_PAUSE : str_equal(x->text, y->text);
}

static bool follow_the_same(const struct place *p) {
    return are_alike(turn_token(p->turn, p->i - 1), turn_token(p->other, p->j - 1));
}

/* Whether the same token comes after `len` tokens here as after the model. */
static bool precede_the_same(const struct place *p, size_t len) {
    return are_alike(turn_token(p->turn, p->i + len), turn_token(p->other, p->j + 1));
}

static size_t count_text(const struct turn *turn, struct str text) {
    size_t count = 0;
    for (size_t i = 0; i < turn->count; i++)
        count += str_equal(turn->tokens[i].text, text);
    return count;
}

/* How many tokens say what the model does, as "1/2" says "half"; or 0. */
static size_t match_fraction(const struct token *model, const struct place *p) {
    static const char *const fractions[][2] = {{"2", "half"}, {"3", "third"}, {"4", "quarter"}};
    if (!str_equal(turn_token(p->turn, p->i)->text, STR("1")) ||
        !str_equal(turn_token(p->turn, p->i + 1)->text, STR("/")))
        return 0;
    for (size_t k = 0; k < COUNT_OF(fractions); k++)
        if (str_is_among(turn_token(p->turn, p->i + 2)->text, fractions[k][0]) &&
            str_is_among(model->text, fractions[k][1]))
            return 3;
    return 0;
}

/* Likewise for listed initials, which may be plural: "VMs" and "virtual machines". */
static size_t match_initials(const struct token *model, const struct place *p) {
    if (str_equal(model->written, STR("us")) && !str_equal(turn_token(p->other, p->j - 1)->text, STR("the")))
        return 0;
    struct str words = words_spell_out(model->text);
    bool is_plural = !words.len && form_ends_with(model->text, STR("s"));
    if (is_plural)
        words = words_spell_out((struct str){model->text.at, model->text.len - 1});
    size_t len = 0;
    for (; words.len; len++) {
        const struct token *token = turn_token(p->turn, p->i + len);
        struct str rest = token->text;
        if (token->kind == TOKEN_QUOTE || !str_take_prefix(&rest, str_take_until(&words, ' ')) ||
            !str_equal(rest, is_plural && !words.len ? STR("s") : STR("")))
            return 0;
    }
    return len;
}

/* "5k" for the model "5000". After an article it is a race or a screen. */
static size_t match_thousands(const struct token *model, const struct place *p) {
    const struct token *number = turn_token(p->turn, p->i);
    if (number->kind != TOKEN_NUMBER || memchr(number->text.at, '.', number->text.len) ||
        !str_equal(turn_token(p->turn, p->i + 1)->written, STR("k")) ||
        str_is_among(turn_token(p->turn, p->i - 1)->text, "a the my first"))
        return 0;
    struct str rest = model->text;
    return str_take_prefix(&rest, number->text) && str_equal(rest, STR("000")) ? 2 : 0;
}

/* Words that sound or look alike, and that grammar seldom allows between the same two neighbours. */
static bool is_confused_with(const struct token *model, const struct place *p) {
    static const char *const confusions[][2] = {{"to", "2"},           {"for", "4"},
                                                {"from", "form"},      {"their", "there"},
                                                {"does", "dose"},      {"affect affects", "effect effects"},
                                                {"whether", "weather"}};
    const struct token *next = turn_token(p->turn, p->i + 1);
    if (!follow_the_same(p) || !precede_the_same(p, 1) || next->kind != TOKEN_WORD ||
        words_find_form(next->text)->part == PART_MARKER)
        return false;
    bool may_count = form_ends_with(next->text, STR("s")) || token_traits(next) & TRAIT_STRICT ||
                     str_is_among(next->text, "people children men women more");
    if (may_count && p->turn->tokens[p->i].kind == TOKEN_NUMBER)
        return false;
    for (size_t k = 0; k < COUNT_OF(confusions); k++)
        if (str_is_among(model->text, confusions[k][0]) &&
            str_is_among(p->turn->tokens[p->i].text, confusions[k][1]))
            return true;
    return false;
}

/* "whyyy" */
static bool is_drawn_out(struct str typed, struct str form) {
    if (!str_take_prefix(&typed, form) || typed.len < 2 || form.len < 3)
        return false;
    for (size_t i = 0; i < typed.len; i++)
        if (typed.at[i] != form.at[form.len - 1])
            return false;
    return true;
}

/* Whoever asks what initials stand for does not know their words. */
static bool asks_about_initials(const struct turn *turn) {
    for (size_t i = 0; i < turn->count; i++)
        if (str_is_among(turn->tokens[i].text,
                         "stand stands abbreviation abbreviate abbreviated acronym initials"))
            return true;
    return false;
}

/* Likewise for any other way of writing the model. */
static size_t match_model(const struct token *model, const struct place *p) {
    const struct token *token = &p->turn->tokens[p->i];
    if (model->kind == TOKEN_NUMBER)
        return match_thousands(model, p);
    if (token->kind == TOKEN_QUOTE || token->kind == TOKEN_PAUSE ||
        (model->kind != TOKEN_WORD && model->kind != TOKEN_IDENTIFIER))
        return 0;
    size_t initials = match_initials(model, p);
    if (initials || model->kind != TOKEN_WORD)
        return initials && !asks_about_initials(p->other) ? initials : 0;
    struct str rest = token->text;
    bool lacks_apostrophe =
        model->is_owner && str_take_prefix(&rest, model->text) && str_equal(rest, STR("s"));
    if (lacks_apostrophe || words_abbreviate(token->text, model->text) || is_confused_with(model, p) ||
        is_drawn_out(token->text, model->text))
        return 1;
    return match_fraction(model, p);
}

/* "$20" becomes "20 dollars". */
static void align_price(const struct place *p) {
    static const char *const signs[][2] = {
        {"$", "dollar dollars"}, {"£", "pound pounds"}, {"€", "euro euros"}};
    const struct token *number = turn_token(p->turn, p->i + 1), *currency = turn_token(p->other, p->j + 1);
    if (number->kind != TOKEN_NUMBER || !are_alike(number, &p->other->tokens[p->j]))
        return;
    struct token *sign = &p->turn->tokens[p->i];
    for (size_t k = 0; k < COUNT_OF(signs); k++)
        if (str_is_among(sign->text, signs[k][0]) && str_is_among(currency->text, signs[k][1])) {
            sign[0] = sign[1];
            sign[1] = *currency;
        }
}

/* In "the column named val", no other spelling will do. */
static bool is_named(const struct place *p) {
    const struct token *next = turn_token(p->turn, p->i + 1);
    struct stem stem = {0};
    if (next->kind == TOKEN_WORD)
        words_stem(next->text, &stem);
    return str_is_among(turn_token(p->turn, p->i - 1)->text, "called named word") ||
           (str_equal(turn_token(p->turn, p->i - 1)->text, STR("the")) &&
            words_find_stem(&stem)->traits & TRAIT_NAMING);
}

static void align_place(const struct place *p) {
    struct token *token = &p->turn->tokens[p->i];
    const struct token *model = &p->other->tokens[p->j];
    if (token->kind == TOKEN_SYMBOL)
        align_price(p);
    if (str_equal(token->text, model->text)) {
        /* A capital keeps a word out of phrases, and makes a term of a small word. */
        if (is_plain_word(model) && follow_the_same(p) && precede_the_same(p, 1))
            token->is_capitalized = false;
        return;
    }
    size_t len = match_model(model, p);
    if (!len || is_named(p) || !(follow_the_same(p) || precede_the_same(p, len)) ||
        count_text(p->other, model->text) <= count_text(p->turn, model->text) ||
        count_text(p->turn, token->text) <= count_text(p->other, token->text))
        return;
    turn_resize(p->turn, p->i, len, 1);
    *token = *model;
}

void shorthand_align(struct turn *turn, const struct turn *other) {
    if (turn->count > MOST_TOKENS_TO_ALIGN || other->count > MOST_TOKENS_TO_ALIGN)
        return;
    for (size_t i = 0; i < turn->count; i++)
        for (size_t j = 0; j < other->count; j++)
            align_place(&(struct place){turn, other, i, j});
}
