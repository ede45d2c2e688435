#include "cache/guard_marks.h"

static bool is_one_of(char c, const char *set) {
    return c && strchr(set, c);
}

static bool is_letter(char c) {
    return c >= 'a' && c <= 'z';
}

/* Past either end of the text there are spaces. */
static char char_at(struct str text, size_t at) {
    if (at >= text.len)
        return ' ';
    return text.at[at];
}

static bool is_space_at(struct str text, size_t at) {
    return is_one_of(char_at(text, at), " \t\r\n");
}

static bool has_any(struct str text, const char *set) {
    for (size_t i = 0; i < text.len; i++)
        if (is_one_of(text.at[i], set))
            return true;
    return false;
}

static bool has_only(struct str text, const char *set) {
    for (size_t i = 0; i < text.len; i++)
        if (!is_one_of(text.at[i], set))
            return false;
    return true;
}

/* Each of these two passes over spaces. */
static struct str word_after(struct str text, size_t at) {
    while (at < text.len && text.at[at] == ' ')
        at++;
    size_t end = at;
    while (is_letter(char_at(text, end)))
        end++;
    return (struct str){text.at + at, end - at};
}

static struct str word_before(struct str text, size_t end) {
    while (end && text.at[end - 1] == ' ')
        end--;
    size_t at = end;
    while (is_letter(char_at(text, at - 1)))
        at--;
    return (struct str){text.at + at, end - at};
}

static bool has_word(struct str text, const char *words) {
    for (size_t at = 0; at < text.len; at++)
        if (is_letter(text.at[at]) && !is_letter(char_at(text, at - 1)) &&
            str_is_among(word_after(text, at), words))
            return true;
    return false;
}

struct backdrop marks_read_backdrop(struct str text) {
    static const char languages[] =
        "bash zsh sh shell powershell python java javascript js typescript kotlin scala "
        "groovy swift rust golang c php perl ruby lua haskell elixir erlang julia sql mysql "
        "postgres postgresql sqlite json yaml toml literal literals quotes";
    return (struct backdrop){text, has_word(text, languages), has_word(text, "does"),
                             has_word(text, "between")};
}

/* Whether what follows would make a subject of the marks before it. "Do I" starts a question instead. */
static bool is_predicate(const struct backdrop *backdrop, size_t at) {
    struct str text = backdrop->text;
    struct str word = word_after(text, at);
    if (str_is_among(word, "do does"))
        return !str_is_among(word_after(text, (size_t)(str_end(word) - text.at)),
                             "i you we they it he she the a an my this that these those anyone") &&
               backdrop->has_does;
    return str_is_among(word, "mean means match matches return returns operator operators symbol sign syntax "
                              "vs versus") ||
           (str_is_among(word, "and or") && backdrop->has_between);
}

static bool starts_clause(struct str word) {
    return str_is_among(word, "i we my it how what why when where who which can could should would is are do "
                              "does did any anyone please pls thanks thank thx but so");
}

/* Whether it wants a noun next, or says what the marks are. */
static bool introduces(struct str word) {
    return str_is_among(word,
                        "the a an is does do of on with by for about between and or vs versus use using "
                        "type escape replace remove explain operator operators symbol sign character mark");
}

static bool are_ordinary(struct str marks) {
    return marks.len == 1 || has_only(marks, "?!") || has_only(marks, ".") || !has_only(marks, ".,?!;:");
}

/* As in "what does String? mean", "$?" and ".*?". */
static bool is_suffix(const struct backdrop *backdrop, size_t start, size_t end) {
    struct str text = backdrop->text;
    char before = char_at(text, start - 1);
    bool is_price = before == '$' && is_one_of(char_at(text, start - 2), "0123456789");
    if (is_one_of(before, "$\\*") && !is_price)
        return true;
    return is_one_of(text.at[start], "?!.") &&
           !str_equal(str_between(text.at + start, text.at + end), STR(".")) &&
           (is_predicate(backdrop, end) ||
            (str_equal(word_after(text, end), STR("in")) && backdrop->is_about_code));
}

bool marks_are_subject(const struct backdrop *backdrop, size_t start, size_t end) {
    struct str text = backdrop->text;
    struct str marks = {text.at + start, end - start};
    if (!is_space_at(text, start - 1))
        return is_suffix(backdrop, start, end);
    if (!str_trim((struct str){text.at, start}).len)
        return is_space_at(text, end) ? !str_equal(marks, STR("-")) : !str_is_among(marks, "¿ ¡ ...");
    if (!is_space_at(text, end))
        return false;
    if (!are_ordinary(marks))
        return true;
    struct str before = word_before(text, start);
    if (!str_trim(str_after(text, end)).len)
        return !str_equal(marks, STR("?")) &&
               (introduces(before) || (backdrop->is_about_code && !has_only(marks, "?")));
    if (is_predicate(backdrop, end) || str_is_among(before, "the a an"))
        return true;
    struct str after = word_after(text, end);
    if (starts_clause(after) && !(introduces(before) && str_is_among(after, "when where")))
        return false;
    /* Some people put a space before every mark, but then seldom go on with the same sentence. */
    return introduces(before) ||
           (has_only(marks, "?!;") && (backdrop->is_about_code || backdrop->has_does)) ||
           (has_only(marks, ".,?!;") && str_is_among(after, "in inside after before at instead"));
}

bool marks_quote_code(const struct backdrop *backdrop, size_t start, struct str quoted) {
    struct str text = backdrop->text;
    struct str before = word_before(text, start);
    bool is_option = before.len && char_at(text, (size_t)(before.at - text.at) - 1) == '-';
    if (is_letter(char_at(text, start - 1)) || is_option ||
        str_is_among(before,
                     "echo printf print println puts sizeof typeof select eval exec export alias grep "
                     "sed awk rm ls cd cp mv mkdir ssh curl include"))
        return true;
    if (text.at[start] == '`')
        return false; /* elsewhere it only says that code follows */
    return quoted.len <= 1 || has_any(quoted, "$\\`{*") ||
           (text.at[start] == '\'' && backdrop->is_about_code);
}
