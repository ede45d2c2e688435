#include "cache/guard_spelling.h"

#include "base/check.h"
#include "base/utf8.h"
#include "cache/words.h"

enum {
    MOST_TOKENS_TO_MEND = 64 /* every word is tried against every other */
};

static bool is_vowel(char c) {
    return c == 'a' || c == 'e' || c == 'i' || c == 'o' || c == 'u';
}

static bool is_listed(struct str form) {
    struct stem stem;
    words_stem(form, &stem);
    return words_find_form(form)->text.len || words_find_stem(&stem)->text.len;
}

static size_t first_difference(struct str a, struct str b) {
    size_t i = 0;
    while (i < a.len && i < b.len && a.at[i] == b.at[i])
        i++;
    return i;
}

static bool is_omitted_at(struct str whole, struct str cut, size_t i) {
    return whole.len == cut.len + 1 && str_equal(str_after(whole, i + 1), str_after(cut, i));
}

static bool is_swapped_at(struct str a, struct str b, size_t i) {
    return a.len == b.len && i + 1 < a.len && a.at[i] == b.at[i + 1] && a.at[i + 1] == b.at[i] &&
           str_equal(str_after(a, i + 2), str_after(b, i + 2));
}

/* Short words have many real neighbours, and an ending gives them no fewer: "painting", "panting". */
static size_t root_len(struct str form) {
    static const char *const endings[] = {"ing", "ers", "ed", "er", "s"};
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct str ending = str_from(endings[i]);
        if (form.len > ending.len && str_equal(str_after(form, form.len - ending.len), ending))
            return form.len - ending.len;
    }
    return form.len;
}

static bool is_likely_omission(struct str whole, size_t i) {
    size_t root = root_len(whole);
    if (whole.at[i] == whole.at[i - 1])
        return whole.len >= 6;
    if (i + 1 == whole.len)
        return whole.len >= 10 && whole.at[i] == 'e';
    if (i < 2)
        return false;
    return root >= 7 || ((root == 6 || (root == 5 && whole.at[whole.len - 1] == 'r')) && is_listed(whole)) ||
           (is_vowel(whole.at[i]) && !is_vowel(whole.at[i - 1]) && !is_vowel(whole.at[i + 1]));
}

/* "hexane" and "hexene", "lactose" and "lactase" */
static bool is_chemical_ending(struct str a, struct str b) {
    static const char endings[] =
        "ane ene ine one anes enes ines ones ase ose ases oses ate ite ates ites al ol";
    return str_is_among(a, endings) && str_is_among(b, endings);
}

/* "begginer" and "beginner": the wrong letter is doubled. */
static bool differ_in_doubling(struct str a, struct str b) {
    if (a.len != b.len || a.len < 7)
        return false;
    size_t i = 0, j = 0;
    while (i < a.len && j < b.len && a.at[i] == b.at[j]) {
        i += 1 + (i + 1 < a.len && a.at[i + 1] == a.at[i]);
        j += 1 + (j + 1 < b.len && b.at[j + 1] == b.at[j]);
    }
    return i == a.len && j == b.len;
}

/* The two ends of a word carry its prefix and its inflection, so a change there is no slip. Nor is a changed
 * consonant, which is how most pairs of real words differ. */
static bool is_one_slip_from(struct str longer, struct str other) {
    size_t i = first_difference(longer, other), len = longer.len;
    if (len < 5 || i == 0 || i == len)
        return false;
    if (len > other.len)
        return is_omitted_at(longer, other, i) && is_likely_omission(longer, i);
    if (is_swapped_at(longer, other, i) || differ_in_doubling(longer, other))
        return true;
    char p = longer.at[i], q = other.at[i];
    bool is_spelling = len >= 7 && i + 1 < len && strchr("sz", p) && strchr("sz", q);
    bool is_unstressed = len >= 8 && i >= 3 && i + 3 <= len && is_vowel(p) && is_vowel(q) &&
                         (is_listed(longer) || is_listed(other) || i + 4 >= len || len >= 9) &&
                         !is_chemical_ending(str_after(longer, i), str_after(other, i));
    return (is_spelling || is_unstressed) && str_equal(str_after(longer, i + 1), str_after(other, i + 1));
}

/* "coeliac" and "celiac", "flavour" and "flavor" */
static bool is_british_for(struct str british, struct str american) {
    size_t i = first_difference(british, american);
    if (american.len < 6 || i + 2 > british.len)
        return false;
    struct str letters = {british.at + i, 2};
    return is_omitted_at(british, american, i) &&
           (str_equal(letters, STR("oe")) || (i && str_equal(letters, STR("ae"))) ||
            (i >= 4 && british.at[i - 1] == 'o' && str_equal(letters, STR("ur"))));
}

bool spelling_is_slip(struct str a, struct str b) {
    if (a.len < b.len)
        return spelling_is_slip(b, a);
    return is_british_for(a, b) || (is_one_slip_from(a, b) && !(is_listed(a) && is_listed(b)));
}

bool spelling_lacks_accents(struct str plain, struct str accented, bool is_careless) {
    /* Each letter of Latin-1 from "à" on has its plain one here. */
    static const char letters[] = "aaaaaa ceeeeiiii nooooo ouuuuy y";
    if (str_equal(accented, STR("à"))) /* a verb without it, but never in the same sentence */
        return str_equal(plain, STR("a"));
    bool is_short = accented.len < 5;
    while (plain.len && accented.len) {
        struct rune rune = utf8_decode(accented);
        struct str letter = {accented.at, rune.len};
        accented = str_after(accented, rune.len);
        if (str_take_prefix(&plain, letter) || (rune.code == 0xDF && str_take_prefix(&plain, STR("ss"))))
            continue;
        if (rune.code < 0xE0 || rune.code > 0xFF || plain.at[0] != letters[rune.code - 0xE0])
            return false;
        plain = str_after(plain, 1);
        if (str_is_among(letter, "ä ö ü") && str_take_prefix(&plain, STR("e")))
            continue;
        /* "sí", "habló", "año", "zählen" */
        if (!is_careless && (is_short || !accented.len || str_is_among(letter, "ñ ä ö ü å ø")))
            return false;
    }
    return !plain.len && !accented.len;
}

static bool misspells(struct str typed, struct str form) {
    const struct word *word = words_find_form(form);
    if (form.len >= 7 && form_ends_with(form, STR("ed")) && is_omitted_at(form, typed, form.len - 2))
        return true; /* "happend" has to keep its tense */
    if (!word->part || word->part == PART_NEGATION || word->part == PART_COURTESY)
        return word->first_phrase && spelling_is_slip(typed, form);
    size_t i = first_difference(typed, form);
    if (typed.len < 4 || i == 0)
        return false;
    bool is_doubled = is_omitted_at(typed, form, i) && typed.len >= 6 && typed.at[i] == typed.at[i - 1];
    return is_doubled || is_omitted_at(form, typed, i) || is_swapped_at(form, typed, i);
}

static bool has_text(const struct turn *turn, struct str text) {
    for (size_t i = 0; i < turn->count; i++)
        if (str_equal(turn->tokens[i].text, text))
            return true;
    return false;
}

void spelling_mend(struct turn *turn, const struct turn *other) {
    if (turn->count > MOST_TOKENS_TO_MEND || other->count > MOST_TOKENS_TO_MEND)
        return;
    for (struct token *token = turn->tokens; token < turn->tokens + turn->count; token++) {
        if (token->kind != TOKEN_WORD || token->is_capitalized || is_listed(token->text) ||
            has_text(other, token->text))
            continue;
        for (const struct token *model = other->tokens; model < other->tokens + other->count; model++)
            if (model->kind == TOKEN_WORD && !model->is_capitalized && misspells(token->text, model->text)) {
                token->text = model->text;
                break;
            }
    }
}
