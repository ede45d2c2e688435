#include "cache/guard_hints.h"

#include "base/check.h"

enum {
    MOST_HINT_BYTES = 240
};

static bool is_one_of(char c, const char *set) {
    return c && strchr(set, c);
}

static bool is_upper(char c) {
    return c >= 'A' && c <= 'Z';
}

static bool is_letter(char c) {
    return is_upper(c) || (c >= 'a' && c <= 'z') || (unsigned char)c >= 0xC3;
}

struct str fence_code(struct str fenced) {
    struct str rest = fenced, label = str_take_until(&rest, '\n');
    for (size_t i = 0; i < label.len; i++)
        if (!is_letter(label.at[i]) && !is_one_of(label.at[i], "0123456789"))
            return fenced;
    if (rest.len && rest.at[rest.len - 1] == '\n')
        rest.len--;
    return rest.len ? rest : fenced;
}

/* To a programmer, "5" is not 5. */
static bool is_prose(struct str before, struct str quoted) {
    return before.len > 1 && is_one_of(before.at[before.len - 1], " \t\n") &&
           !is_one_of(before.at[before.len - 2], "=+<>") && is_letter(quoted.at[0]) &&
           !str_is_among(quoted, "true false True False null NULL None nil undefined NaN");
}

/* Takes what comes before the mark, and the mark. */
static struct str take_until_mark(struct str *text, struct str mark) {
    const char *found = str_find(*text, mark);
    struct str taken = found ? str_between(text->at, found) : *text;
    *text = str_after(*text, taken.len + (found ? mark.len : 0));
    return taken;
}

static void gather(struct hints *hints, struct str text, struct str opener, struct str closer) {
    bool is_code = opener.at[0] == '`';
    while (text.len && hints->count < MOST_HINTS) {
        struct str before = take_until_mark(&text, opener), quoted = take_until_mark(&text, closer);
        if (is_code && !before.len)
            quoted = fence_code(quoted);
        if (quoted.len >= 2 && quoted.len <= MOST_HINT_BYTES && (is_code || is_prose(before, quoted)))
            hints->at[hints->count++] = (struct hint){quoted, is_code};
    }
}

void hints_gather(struct hints *hints, struct str text) {
    hints->count = 0;
    gather(hints, text, STR("`"), STR("`"));
    gather(hints, text, STR("\""), STR("\""));
    gather(hints, text, STR("“"), STR("”"));
}

/* Spaces count within a string, and to a shell beside "=", "-", "*", "/" and ">". */
static bool is_idle_space(struct str code, size_t i) {
    if (code.at[i] != ' ' || i == 0 || i + 1 == code.len || code.at[i - 1] == code.at[i + 1])
        return false;
    for (size_t k = 0; k < i; k++)
        if (is_one_of(code.at[k], "\"'/\\^"))
            return false;
    struct str before = {code.at, i}, after = str_after(code, i + 1);
    bool is_comparison = (i >= 2 && str_is_among(str_after(before, i - 2), "== != <= >= =>")) ||
                         (after.len >= 2 && str_is_among((struct str){after.at, 2}, "== != <= >= =>"));
    bool is_sum =
        (i >= 2 && str_equal(str_after(before, i - 2), STR(" +"))) || str_starts_with(after, STR("+ "));
    return (is_comparison && !str_find(code, STR("[ "))) || is_sum || code.at[i - 1] == ';' ||
           (code.at[i - 1] == ',' && !str_find(before, STR("{")));
}

/* Without its apostrophe, one of these is another word. */
static bool needs_apostrophe(struct str sentence, size_t i) {
    size_t start = i;
    while (start && sentence.at[start - 1] != ' ')
        start--;
    struct str word = {sentence.at + start, i - start};
    if (str_is_among(word, "I i"))
        return i + 1 == sentence.len || !is_one_of(sentence.at[i + 1], "mv");
    return !str_is_among(word, "don doesn didn isn aren can What what That that Where where");
}

/* That of "I", or of a sentence's first word. Any other may make a name: "I like Turkey". */
static bool is_idle_capital(struct str sentence, size_t i) {
    if (!is_upper(sentence.at[i]) || (i && sentence.at[i - 1] != ' '))
        return false;
    return i < 2 || is_one_of(sentence.at[i - 2], ".?!") ||
           (sentence.at[i] == 'I' && (i + 1 == sentence.len || is_one_of(sentence.at[i + 1], " '")));
}

size_t hint_match(const struct hint *hint, struct str text) {
    struct str model = hint->text;
    bool is_sentence = !hint->is_code && str_find(model, STR(" "));
    size_t at = 0;
    for (size_t i = 0; i < model.len; i++) {
        char c = model.at[i];
        if (at < text.len &&
            (text.at[at] == c || (is_sentence && is_idle_capital(model, i) && text.at[at] == c + 32)))
            at++;
        else if (hint->is_code ? !is_idle_space(model, i)
                               : !is_sentence || c != '\'' || needs_apostrophe(model, i))
            return 0;
    }
    return at;
}

bool sentence_repeats(struct str careless, struct str sentence) {
    careless.len -= careless.len && careless.at[careless.len - 1] == '.';
    sentence.len -= sentence.len && sentence.at[sentence.len - 1] == '.';
    return careless.len && hint_match(&(struct hint){.text = sentence}, careless) == careless.len;
}
