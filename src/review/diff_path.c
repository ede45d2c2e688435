#include "review/diff_path.h"

#include <ctype.h>

/* The length of the quoted string that `text` starts with, or 0. */
static size_t quoted_length(struct str text) {
    if (!str_starts_with(text, STR("\"")))
        return 0;
    for (size_t i = 1; i < text.len; i += text.at[i] == '\\' ? 2 : 1)
        if (text.at[i] == '"')
            return i + 1;
    return 0;
}

static struct str without_first_folder(struct str path) {
    str_take_until(&path, '/');
    return path;
}

static struct path_pair split_at(struct str text, const char *at, struct str separator) {
    return (struct path_pair){str_between(text.at, at), str_between(at + separator.len, str_end(text))};
}

struct path_pair path_pair_split(struct str text, struct str separator) {
    size_t quoted = quoted_length(text);
    if (quoted && str_starts_with(str_after(text, quoted), separator))
        return split_at(text, text.at + quoted, separator);

    /* Only one split can give ends of equal length, so the comparisons add up to linear time. */
    const char *first_end = without_first_folder(text).at, *second_end = text.at, *likeliest = NULL;
    bool is_sure = false;
    for (const char *at = str_find(text, separator); at;
         at = str_find(str_between(at + 1, str_end(text)), separator)) {
        struct path_pair pair = split_at(text, at, separator);
        if (second_end <= pair.after.at)
            second_end = without_first_folder(pair.after).at;
        if (str_equal(pair.before, pair.after) ||
            (first_end < at && str_equal(str_between(first_end, at), str_between(second_end, str_end(text)))))
            return pair;
        if (is_sure)
            continue;
        is_sure = str_starts_with(pair.after, STR("b/")) || str_starts_with(pair.after, STR("\""));
        if (is_sure || !likeliest || pair.before.len <= pair.after.len)
            likeliest = at;
    }
    return likeliest ? split_at(text, likeliest, separator) : (struct path_pair){0};
}

static bool starts_with_date(struct str text) {
    static const char shape[] = " 0000-00-00 00:00";
    for (size_t i = 0; shape[i]; i++)
        if (i == text.len || (shape[i] == '0' ? !isdigit((unsigned char)text.at[i]) : text.at[i] != shape[i]))
            return false;
    return true;
}

struct str path_take(struct str *label) {
    struct str path = {label->at, quoted_length(*label)};
    if (path.len) {
        *label = str_after(*label, path.len);
        return path;
    }
    if (str_find(*label, STR("\t")))
        return str_take_until(label, '\t');
    /* A diff that was copied from a terminal has spaces for the tab. */
    while (path.len < label->len && !starts_with_date(str_after(*label, path.len)))
        path.len++;
    *label = str_after(*label, path.len);
    return str_trim(path); /* one that really ends in a space has a tab after it */
}

static bool is_octal(char c) {
    return c >= '0' && c <= '7';
}

/* Takes what follows a backslash, which is at least one byte. */
static char take_escape(struct str *text) {
    static const char letters[] = "abtnvfr";
    size_t digits = 0;
    unsigned value = 0;
    while (digits < MIN(text->len, 3) && is_octal(text->at[digits]))
        value = value * 8 + (unsigned)(text->at[digits++] - '0');
    if (!digits) {
        const char *letter = memchr(letters, text->at[0], sizeof letters - 1);
        value = letter ? (unsigned)('\a' + (letter - letters)) : (unsigned char)text->at[0];
    }
    *text = str_after(*text, MAX(digits, 1));
    return (char)value;
}

struct str path_unquote(struct str path, struct arena *arena) {
    if (!path.len || quoted_length(path) != path.len)
        return arena_copy(arena, path);
    char *plain = arena_alloc(arena, path.len);
    size_t len = 0;
    for (struct str rest = {path.at + 1, path.len - 2}; plain && rest.len; len++) {
        plain[len] = rest.at[0];
        rest = str_after(rest, 1);
        if (plain[len] == '\\' && rest.len)
            plain[len] = take_escape(&rest);
    }
    return (struct str){plain, len};
}

/* Git's "a/" and "b/", and the mnemonic ones. */
static bool has_git_prefix(struct str path) {
    return path.len > 2 && path.at[1] == '/' && path.at[0] && strchr("abciow12", path.at[0]);
}

struct str path_of_pair(struct path_pair pair) {
    if (path_is_null(pair.before)) {
        str_take_prefix(&pair.after, STR("b/"));
        return pair.after;
    }
    if (path_is_null(pair.after)) {
        str_take_prefix(&pair.before, STR("a/"));
        return pair.before;
    }
    struct str end = without_first_folder(pair.after);
    if (!end.len || str_equal(pair.before, pair.after))
        return pair.after;
    bool has_prefixes =
        str_equal(without_first_folder(pair.before), end) ||
        (has_git_prefix(pair.before) && has_git_prefix(pair.after) && pair.before.at[0] != pair.after.at[0]);
    return has_prefixes ? end : pair.after;
}
