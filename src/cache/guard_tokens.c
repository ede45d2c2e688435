#include "cache/guard_tokens.h"

#include "base/check.h"
#include "base/utf8.h"
#include "cache/guard_hints.h"
#include "cache/guard_marks.h"
#include "cache/words.h"

struct scanner {
    struct turn *turn;
    struct str text;
    size_t at;
    struct hints hints;
    struct backdrop backdrop;
    unsigned unclosed; /* a bit for each kind of quotation mark that has no closer in the rest of the text */
    bool other_has_fence, other_has_emoji, is_translation;
    bool is_shouting, starts_sentence, overflowed;
};

static bool is_digit(uint32_t c) {
    return c >= '0' && c <= '9';
}

static bool is_upper(uint32_t c) {
    return c >= 'A' && c <= 'Z';
}

static bool is_lower(uint32_t c) {
    return c >= 'a' && c <= 'z';
}

/* Of a script that puts spaces between words. */
static bool is_letter(uint32_t c) {
    return is_lower(c) || is_upper(c) || (c >= 0xC0 && c < 0xE00 && c != 0xD7 && c != 0xF7) ||
           (c >= 0x1E00 && c < 0x2000);
}

static bool is_alphanumeric(uint32_t c) {
    return is_letter(c) || is_digit(c);
}

/* Of a script that is compared a character at a time. */
static bool is_syllable(uint32_t c) {
    return (c >= 0xE00 && c < 0x1E00) || (c >= 0x3040 && c < 0xD800);
}

static bool is_space(uint32_t c) {
    return c == ' ' || (c >= '\t' && c <= '\r') || c == 0xA0 || c == 0x3000;
}

static bool is_one_of(uint32_t c, const char *set) {
    return c && c < 0x80 && strchr(set, (int)c);
}

/* Past either end of the text there are spaces. */
static struct rune rune_at(const struct scanner *s, size_t at) {
    return at < s->text.len ? utf8_decode(str_after(s->text, at)) : (struct rune){' ', 1};
}

static uint32_t code_at(const struct scanner *s, size_t at) {
    return rune_at(s, at).code;
}

/* Latin, Greek and Cyrillic capitals, whose small letters take as many bytes. */
static void fold(struct str text, char *out) {
    while (text.len) {
        struct rune rune = utf8_decode(text);
        uint32_t c = rune.code;
        memcpy(out, text.at, rune.len);
        if (is_upper(c)) {
            out[0] = (char)(c + 32);
        } else if ((c >= 0xC0 && c <= 0xDE && c != 0xD7) || (c >= 0x391 && c <= 0x3A9) ||
                   (c >= 0x410 && c <= 0x42F)) {
            out[0] = (char)(0xC0 | (c + 32) >> 6);
            out[1] = (char)(0x80 | ((c + 32) & 0x3F));
        }
        out += rune.len;
        text = str_after(text, rune.len);
    }
}

static struct token *push(struct scanner *s, enum token_kind kind, struct str text) {
    struct turn *turn = s->turn;
    if (turn->count == GUARD_MOST_TOKENS) {
        s->overflowed = true;
        turn->count--;
    }
    turn->tokens[turn->count] = (struct token){.text = text, .written = text, .kind = kind};
    if (kind != TOKEN_PAUSE)
        s->starts_sentence = false;
    return &turn->tokens[turn->count++];
}

static struct token *take(struct scanner *s, enum token_kind kind, size_t end) {
    struct token *token = push(s, kind, (struct str){s->text.at + s->at, end - s->at});
    s->at = end;
    return token;
}

static const struct token *previous(const struct scanner *s) {
    static const struct token none = {.kind = TOKEN_PAUSE};
    return s->turn->count ? &s->turn->tokens[s->turn->count - 1] : &none;
}

/* Code that has no fence: a line that is indented, or ends as only code does. */
static bool scan_code_line(struct scanner *s) {
    if (s->at && s->text.at[s->at - 1] != '\n')
        return false;
    struct str rest = str_after(s->text, s->at);
    struct str line = str_take_until(&rest, '\n');
    struct str bare = str_trim(line);
    if (!bare.len || memchr(bare.at, '`', bare.len))
        return false;
    char last = bare.at[bare.len - 1];
    bool heads_block = last == ':' && rest.len && is_one_of(rest.at[0], " \t");
    if (!(s->at && bare.at != line.at) && !is_one_of(last, ";{}") && !heads_block)
        return false;
    take(s, TOKEN_QUOTE, (size_t)(str_end(bare) - s->text.at));
    return true;
}

static bool scan_quote(struct scanner *s) {
    static const struct {
        struct str opener, closer;
        bool is_also_apostrophe;
    } marks[] = {
        {STR_INIT("```"), STR_INIT("```"), false}, {STR_INIT("~~~"), STR_INIT("~~~"), false},
        {STR_INIT("`"), STR_INIT("`"), false},     {STR_INIT("\""), STR_INIT("\""), false},
        {STR_INIT("“"), STR_INIT("”"), false},     {STR_INIT("«"), STR_INIT("»"), false},
        {STR_INIT("「"), STR_INIT("」"), false},   {STR_INIT("'"), STR_INIT("'"), true},
        {STR_INIT("‘"), STR_INIT("’"), true},
    };
    for (size_t i = 0; i < COUNT_OF(marks); i++) {
        struct str rest = str_after(s->text, s->at);
        if (s->unclosed & 1U << i || !str_take_prefix(&rest, marks[i].opener))
            continue;
        if (marks[i].is_also_apostrophe && is_alphanumeric(code_at(s, s->at - 1)))
            continue;
        const char *close = str_find(rest, marks[i].closer);
        while (close && marks[i].is_also_apostrophe &&
               is_letter(code_at(s, (size_t)(close - s->text.at) + marks[i].closer.len)))
            close = str_find(str_between(close + 1, str_end(rest)), marks[i].closer);
        bool is_fence = str_is_among(marks[i].opener, "``` ~~~");
        if (!close && is_fence)
            close = str_end(rest); /* it was left open */
        if (!close) {
            s->unclosed |= 1U << i;
            continue;
        }
        struct str quoted = str_between(rest.at, close);
        /* Beside an operator, a bracket or a command the marks are code too, and 'a' is not "a". */
        if (is_one_of(code_at(s, s->at - 1), "(=[,") || previous(s)->kind == TOKEN_SYMBOL ||
            (!is_fence && marks_quote_code(&s->backdrop, s->at, quoted)))
            push(s, TOKEN_SYMBOL, marks[i].opener);
        bool is_lone_fence = str_equal(marks[i].opener, STR("```")) && !s->other_has_fence;
        if (is_lone_fence)
            quoted = fence_code(quoted);
        push(s, TOKEN_QUOTE, quoted)->is_sentence =
            s->is_translation && marks[i].opener.at[0] != '`' && str_find(quoted, STR(" "));
        s->at = MIN(s->text.len, (size_t)(close - s->text.at) + marks[i].closer.len);
        return true;
    }
    return false;
}

/* A sentence has to be repeated exactly unless it is to be translated, since its spelling may be the point.
 */
static bool scan_hint(struct scanner *s) {
    struct str rest = str_after(s->text, s->at);
    for (const struct hint *hint = s->hints.at; hint < s->hints.at + s->hints.count; hint++) {
        size_t len = hint_match(hint, rest);
        if (!len || is_alphanumeric(code_at(s, s->at + len)) ||
            !(hint->is_code || s->is_translation || str_starts_with(rest, hint->text)))
            continue;
        take(s, TOKEN_QUOTE, s->at + len)->text = hint->text;
        return true;
    }
    return false;
}

/* Shorthand that would otherwise be taken for code or for a number. */
static bool scan_shorthand(struct scanner *s) {
    static const char *const forms[][2] = {
        {"w/o", "without"}, {"vs.", "vs"},     {"approx.", "approx"}, {"w/", "with"},
        {"b/c", "because"}, {"b4", "before"},  {"1st", "first"},      {"2nd", "second"},
        {"3rd", "third"},   {"4th", "fourth"}, {"5th", "fifth"},      {"6th", "sixth"},
        {"7th", "seventh"}, {"8th", "eighth"}, {"9th", "ninth"},      {"10th", "tenth"},
    };
    if (!is_space(code_at(s, s->at - 1)) || previous(s)->kind != TOKEN_WORD)
        return false;
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct str form = str_from(forms[i][0]);
        uint32_t after = code_at(s, s->at + form.len);
        if (str_starts_with(str_after(s->text, s->at), form) &&
            (is_space(after) || (is_digit(form.at[0]) && is_one_of(after, ",.?!")))) {
            take(s, TOKEN_WORD, s->at + form.len)->text = str_from(forms[i][1]);
            return true;
        }
    }
    return false;
}

static void scan_number(struct scanner *s) {
    char *digits = s->turn->folded + s->at;
    size_t len = 0, end = s->at;
    for (;; end++) {
        uint32_t c = code_at(s, end);
        if (!is_digit(c) && !(is_one_of(c, ".,:") && is_digit(code_at(s, end + 1))))
            break;
        bool parts_thousands = c == ',' && digits[0] != '0' && is_digit(code_at(s, end + 2)) &&
                               is_digit(code_at(s, end + 3)) && !is_digit(code_at(s, end + 4)) &&
                               !is_one_of(code_at(s, s->at - 1), "[({");
        if (!parts_thousands)
            digits[len++] = (char)c;
    }
    take(s, TOKEN_NUMBER, end)->text = (struct str){digits, len};
}

/* "serial no." */
static bool scan_number_sign(struct scanner *s) {
    if (!str_starts_with(str_after(s->text, s->at), STR("no.")) || !is_space(code_at(s, s->at + 3)) ||
        !str_is_among(
            previous(s)->text,
            "serial order phone account tracking reference ref model invoice policy flight booking"))
        return false;
    take(s, TOKEN_WORD, s->at + 3)->text = STR("number");
    return true;
}

/* What follows the apostrophe at `s->at`, if the word before it has one. */
static void scan_contraction(struct scanner *s, struct token *word) {
    static const char *const endings[][2] = {{"t", "not"},   {"re", "are"}, {"ve", "have"}, {"ll", "will"},
                                             {"d", "would"}, {"m", "am"},   {"s", "is"}};
    struct rune mark = rune_at(s, s->at);
    if (mark.code != '\'' && mark.code != 0x2019)
        return;
    size_t start = s->at + mark.len, end = start;
    while (is_letter(code_at(s, end)))
        end += rune_at(s, end).len;
    struct str ending = {s->turn->folded + start, end - start};
    bool is_plural_owner = !ending.len && word->text.len > 2 && word->text.at[word->text.len - 1] == 's';
    if (is_plural_owner ||
        (str_equal(ending, STR("s")) &&
         !str_is_among(word->text, "what who how where when why it that there here he she"))) {
        word->is_owner = true;
        s->at = end;
        return;
    }
    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (str_equal(ending, str_from(endings[i][0]))) {
            if (i == 0 && str_equal(word->text, STR("won")))
                word->text = STR("will");
            else if (i == 0 && word->text.len > 1 && !str_equal(word->text, STR("can")))
                word->text.len--;
            push(s, TOKEN_WORD, str_from(endings[i][1]));
            s->at = end;
            return;
        }
    if (ending.len)
        s->at = start;
}

/* "U.S." is "US". */
static bool scan_initials(struct scanner *s) {
    size_t end = s->at, len = 0;
    while (is_upper(code_at(s, end)) && code_at(s, end + 1) == '.')
        end += 2;
    if (end < s->at + 4 || end > s->at + WORD_MOST_BYTES || is_alphanumeric(code_at(s, end)))
        return false;
    char *letters = s->turn->folded + s->at;
    for (; 2 * len < end - s->at; len++)
        letters[len] = letters[2 * len];
    struct token *token = take(s, TOKEN_WORD, end);
    token->text = (struct str){letters, len};
    token->is_capitalized = token->opens_with_capital = true;
    return true;
}

static void scan_word(struct scanner *s) {
    size_t start = s->at, end = start;
    bool has_digit = false, has_joint = false, has_capital = false;
    for (;;) {
        struct rune rune = rune_at(s, end);
        bool joins = rune.code == '_' || (is_one_of(rune.code, ".@") && is_alphanumeric(code_at(s, end + 1)));
        if (!joins && !is_alphanumeric(rune.code))
            break;
        has_joint |= joins;
        has_digit |= is_digit(rune.code);
        has_capital |= is_upper(rune.code) && (end > start || !s->starts_sentence);
        end += rune.len;
    }
    bool is_option = code_at(s, start - 1) == '-' && is_one_of(code_at(s, start - 2), " -");
    bool is_bits = str_is_among((struct str){s->text.at + start, end - start}, "Kb Mb Gb Tb"); /* not bytes */
    bool is_code = has_joint || is_option || is_bits || is_one_of(code_at(s, start - 1), "\\$%./<=") ||
                   is_one_of(code_at(s, end), "([/=") || end - start > WORD_MOST_BYTES;
    struct token *token = take(s, is_code || has_digit ? TOKEN_IDENTIFIER : TOKEN_WORD, end);
    if (is_code)
        return;
    token->text.at = s->turn->folded + start;
    token->opens_with_capital = is_upper(code_at(s, start)) && !s->is_shouting;
    token->is_capitalized =
        has_capital && !s->is_shouting &&
        !str_is_among(token->text, "i the ok please thanks pls plz thx lol btw fyi tbh omg");
    if (str_is_among(token->text, "whats wheres hows whos")) {
        token->text.len--;
        push(s, TOKEN_WORD, STR("is"));
    } else if (!has_digit) {
        scan_contraction(s, token);
    }
}

static bool is_operand(const struct token *token) {
    return token->kind != TOKEN_PAUSE && (token->kind != TOKEN_WORD || token->text.len == 1);
}

static bool word_follows(const struct scanner *s, size_t at) {
    return is_letter(code_at(s, at)) && is_letter(code_at(s, at + rune_at(s, at).len));
}

static void pause_until(struct scanner *s, size_t end, bool ends_sentence) {
    take(s, TOKEN_PAUSE, end);
    s->starts_sentence |= ends_sentence;
}

static bool is_emoji(uint32_t c) {
    return c >= 0x1F300 && c < 0x1FB00;
}

static bool has_only_emoji(struct str text) {
    for (struct rune rune; text.len; text = str_after(text, rune.len)) {
        rune = utf8_decode(text);
        if (!is_emoji(rune.code) && !is_space(rune.code) && rune.code != 0xFE0F)
            return false;
    }
    return true;
}

static void scan_mark(struct scanner *s) {
    static const char pauses[] = "¿ ¡ … — 。 、 ， ？ ！ ： ；";
    struct rune rune = rune_at(s, s->at);
    uint32_t c = rune.code, before = code_at(s, s->at - 1);
    size_t end = s->at + rune.len, run = s->at;
    struct str mark = {s->text.at + s->at, rune.len};
    while (is_one_of(code_at(s, run), ".,?!;:") && run < s->at + 8)
        run++;
    uint32_t after = code_at(s, run);

    bool is_factorial = c == '!' && !is_space(before) && is_operand(previous(s));
    bool is_argument = is_space(before) && is_one_of(c, ".:") && run < s->at + 3; /* as in "cd .." */
    bool is_between_words =
        is_one_of(c, ",?") && run == end && !is_operand(previous(s)) && word_follows(s, run);
    bool is_smiley =
        c == ':' && is_space(before) && is_one_of(code_at(s, end), ")(D/") && is_space(code_at(s, end + 1));
    bool is_dash = (c == '-' || c == 0x2013) && is_space(before) && is_space(code_at(s, end)) &&
                   !is_operand(previous(s)) && is_letter(code_at(s, end + 1));
    bool is_hyphen = c == '-' && is_alphanumeric(before) && word_follows(s, end);
    struct str rest = {s->turn->folded + end, s->text.len - end};
    bool joins_prose = str_take_prefix(&rest, STR(" ")) &&
                       str_is_among(str_take_until(&rest, ' '), "i my the an some it we");
    bool is_conjunction =
        is_space(before) && !is_operand(previous(s)) &&
        ((c == '&' && (word_follows(s, end + 1) || str_starts_with(str_after(s->text, end), STR(" a ")))) ||
         (is_one_of(c, "&+") && joins_prose));
    /* It can't be what a text is about if the other text reads the same without any. */
    bool is_closing_emoji = is_emoji(c) && !s->other_has_emoji && is_space(before) &&
                            has_only_emoji(str_after(s->text, end)) && s->turn->count > 3 &&
                            !str_is_among(previous(s)->text, "this these those of is a an the with");
    bool is_friendly = previous(s)->kind == TOKEN_PAUSE &&
                       str_is_among(mark, "🙂 😊 🙏 😅 🤔 👋 😩 😭 😕 😬 😀 👍") &&
                       s->turn->count &&
                       (str_equal(previous(s)->text, STR("!")) || str_equal(previous(s)->text, STR("?")));

    bool is_foreign_pause = c > 0x7F && str_is_among(mark, pauses);
    size_t marks_end = is_smiley ? end + 1 : MAX(run, end);
    bool may_be_idle = run > s->at || is_dash || is_foreign_pause || is_conjunction;

    if (may_be_idle && marks_are_subject(&s->backdrop, s->at, marks_end))
        take(s, TOKEN_SYMBOL, marks_end);
    else if (is_argument && !is_smiley)
        take(s, TOKEN_SYMBOL, run - (code_at(s, run - 1) == '?'));
    else if (run > s->at && !is_factorial && !is_smiley &&
             (is_space(after) || is_syllable(after) || is_between_words))
        pause_until(s, run, c != ',' && c != ';');
    else if (is_smiley)
        pause_until(s, end + 1, true);
    else if (is_closing_emoji)
        pause_until(s, s->text.len, true);
    else if (is_dash || is_friendly || is_foreign_pause)
        pause_until(s, end, true);
    else if (is_hyphen)
        s->at = end;
    else if (is_conjunction)
        take(s, TOKEN_WORD, end)->text = STR("and");
    else
        take(s, is_syllable(c) ? TOKEN_WORD : TOKEN_SYMBOL, end);
}

static bool is_shouting(struct str text) {
    size_t capitals = 0;
    for (size_t i = 0; i < text.len; i++) {
        if (is_lower(text.at[i]))
            return false;
        capitals += is_upper(text.at[i]);
    }
    return capitals >= 10;
}

/* Whether a quoted sentence starts with a capital makes no difference to its translation. */
static bool asks_to_translate(struct str text) {
    return str_find(text, STR("Translate ")) || str_find(text, STR("translate ")) ||
           str_find(text, STR("do you say ")) || str_find(text, STR("do I say ")) ||
           str_find(text, STR("to say "));
}

bool turn_split(struct turn *turn, struct str text, struct str other) {
    if (text.len > GUARD_MOST_BYTES)
        return false;
    struct scanner s = {
        .turn = turn, .text = text, .is_shouting = is_shouting(text), .starts_sentence = true};
    s.other_has_fence = str_find(other, STR("```")) != NULL;
    s.other_has_emoji = str_find(other, STR("\xF0\x9F")) != NULL;
    turn->count = 0;
    turn->text = text;
    fold(text, turn->folded);
    s.backdrop = marks_read_backdrop((struct str){turn->folded, text.len});
    turn->is_about_code = s.backdrop.is_about_code;
    s.is_translation = asks_to_translate(text) || asks_to_translate(other);
    hints_gather(&s.hints, other);

    while (s.at < text.len && !s.overflowed) {
        struct rune rune = rune_at(&s, s.at);
        if (scan_code_line(&s) || scan_quote(&s) || scan_hint(&s) || scan_initials(&s) ||
            scan_shorthand(&s) || scan_number_sign(&s))
            continue;
        if (rune.code == '\n' && previous(&s)->kind != TOKEN_PAUSE)
            pause_until(&s, s.at + 1, true);
        else if (is_space(rune.code))
            s.at += rune.len;
        else if (is_digit(rune.code))
            scan_number(&s);
        else if (is_letter(rune.code) || rune.code == '_')
            scan_word(&s);
        else
            scan_mark(&s);
    }
    return !s.overflowed;
}

const struct token *turn_token(const struct turn *turn, size_t i) {
    static const struct token edge = {.kind = TOKEN_PAUSE};
    return i < turn->count ? &turn->tokens[i] : &edge;
}

void turn_resize(struct turn *turn, size_t at, size_t len, size_t count) {
    struct token *first = &turn->tokens[at];
    CHECK(count && turn->count - len + count <= GUARD_MOST_TOKENS);
    memmove(first + count, first + len, (turn->count - at - len) * sizeof *first);
    for (size_t i = 1; i < count; i++)
        first[i] = *first;
    turn->count = turn->count - len + count;
}
