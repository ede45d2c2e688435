#include "review/reply.h"

#include <ctype.h>

#include "policy/secrets.h"

enum {
    MOST_MESSAGE_BYTES = 4000
};

/* Read. */

static bool is_finding(const struct json *value) {
    return str_trim(json_escaped(JSON_GET(value, "message"))).len;
}

/* A bare list counts only if it is all that the reply says, or has findings: prose has brackets too. */
static void note_list(struct reply_reader *reader, const struct json *value, size_t start) {
    const struct json *list = JSON_GET(value, "findings");
    struct str before = str_trim((struct str){reader->text.at, start});
    if (value->type == JSON_ARRAY &&
        (is_finding(json_first(value)) ||
         (value->size == 1 && (!before.len || str_is_among(before, "``` ```json")))))
        list = value;
    reader->has_list |= json_is(list, JSON_ARRAY);
    JSON_EACH (item, list)
        reader->has_junk |= !is_finding(item);
}

static bool take_suffix(struct str *text, struct str suffix) {
    *text = str_trim(*text);
    bool has_it = text->len >= suffix.len && str_equal(str_after(*text, text->len - suffix.len), suffix);
    text->len -= has_it ? suffix.len : 0;
    return has_it;
}

static bool is_in_list(const struct reply_reader *reader) {
    struct str before = {reader->text.at, reader->depth ? reader->starts[reader->depth - 1] : 0};
    return reader->depth && *str_end(before) == '[' &&
           (reader->depth == 1 ||
            (take_suffix(&before, STR(":")) && take_suffix(&before, STR("\"findings\""))));
}

static const struct json *close_bracket(struct reply_reader *reader, struct json_reader *json) {
    size_t start = reader->starts[--reader->depth];
    struct str text = {reader->text.at + start, reader->at - start};
    const struct json *value = json_read(json, text, JSON_REPLY_LIMITS, &(struct fault){0});
    if (!value)
        reader->has_junk |= str_find(text, STR("\"message\"")) != NULL;
    else if (!reader->depth)
        note_list(reader, value, start);
    if (is_finding(value) && is_in_list(reader))
        return value;
    reader->has_junk |= is_finding(value) && JSON_GET(value, "severity"); /* it would be lost */
    return NULL;
}

/* Some models think aloud first, and draft findings that they then drop. */
static bool skip_thinking(struct reply_reader *reader) {
    static const struct str opening = STR_INIT("<think>"), closing = STR_INIT("</think>");
    struct str all = buf_str(&reader->text), start = str_trim(all);
    if (!str_starts_with(start, opening))
        return !str_starts_with(opening, start);
    const char *end = str_find(str_after(all, reader->at - MIN(reader->at, closing.len)), closing);
    reader->at = end ? (size_t)(end - all.at) + closing.len : all.len;
    if (end) {
        buf_consume(&reader->text, reader->at);
        reader->at = 0;
    }
    return end;
}

/* What was open when a fence or a line break in a string comes was not JSON. */
static void give_up_brackets(struct reply_reader *reader) {
    if (reader->depth)
        reader->has_junk |=
            str_find(str_between(reader->text.at + reader->starts[0], reader->text.at + reader->at),
                     STR("\"message\"")) != NULL;
    reader->depth = 0;
    reader->in_string = reader->is_escaped = false;
}

const struct json *reply_next(struct reply_reader *reader, struct json_reader *json) {
    if (!reader->is_past_thinking && !(reader->is_past_thinking = skip_thinking(reader)))
        return NULL;
    const struct json *found = NULL;
    while (!found && reader->at < reader->text.len) {
        char c = reader->text.at[reader->at++];
        bool opens = c == '{' || c == '[';
        if (reader->in_string ? c == '\n' : c == '`' || (opens && reader->depth == REPLY_MOST_DEPTH)) {
            give_up_brackets(reader);
        } else if (reader->in_string) {
            reader->in_string = reader->is_escaped || c != '"';
            reader->is_escaped = !reader->is_escaped && c == '\\';
        } else if (opens) {
            reader->starts[reader->depth++] = reader->at - 1;
        } else if (reader->depth && (c == '}' || c == ']')) {
            found = close_bracket(reader, json);
        } else {
            reader->in_string = reader->depth && c == '"';
        }
    }
    return found;
}

bool reply_is_whole(const struct reply_reader *reader) {
    struct str open = reader->depth ? str_after(buf_str(&reader->text), reader->starts[0]) : STR("");
    return reader->has_list && !reader->has_junk && !str_find(open, STR("\"findings")) &&
           !str_find(open, STR("\"message")) && !reader->text.failure;
}

void reply_fini(struct reply_reader *reader) {
    buf_release(&reader->text);
}

/* Anchor. */

static int find_word(const struct json *value, const char *const *synonyms, int count, int otherwise) {
    char word[16];
    struct str text = str_trim(json_escaped(value));
    for (size_t i = 0; i < MIN(text.len, sizeof word); i++)
        word[i] = (char)tolower((unsigned char)text.at[i]);
    for (int i = 0; i < count && text.len <= sizeof word; i++)
        if (str_is_among((struct str){word, text.len}, synonyms[i]))
            return i;
    return otherwise;
}

static int64_t number_of(const struct json *value) {
    int64_t number = 0;
    return json_to_count(value, &number) || str_to_count(json_escaped(value), &number) ? number : 0;
}

/* Models don't keep white space. */
static void squeeze(struct str text, struct buf *out) {
    out->len = 0;
    for (size_t i = 0; i < text.len; i++)
        if (!isspace((unsigned char)text.at[i]))
            buf_append(out, (struct str){text.at + i, 1});
}

/* A quote may bring the line's number and mark with it, or run on to further lines. */
static bool is_quote_of(const struct json *quote, const struct diff_line *line) {
    struct buf scratch = {0}, wanted = {0}, text = {0};
    struct str lines = str_trim(json_text(quote, &scratch));
    squeeze(str_take_until(&lines, '\n'), &wanted);
    squeeze(line->text, &text);
    struct str words = buf_str(&wanted), bare = words;
    while (bare.len && isdigit((unsigned char)bare.at[0]))
        bare = str_after(bare, 1);
    bare = bare.len > 1 && strchr("+-|", bare.at[0]) ? str_after(bare, 1) : words;
    bool is_there = !words.len || (text.len && str_find(buf_str(&text), bare));
    buf_release(&scratch);
    buf_release(&wanted);
    buf_release(&text);
    return is_there;
}

static const struct diff_line *find_line(const struct piece *piece, int64_t number, bool is_old) {
    const struct diff_line *lines = piece->file->diff->lines.at;
    for (const struct diff_line *line = lines + piece->first; number && line < lines + piece->end; line++)
        if ((is_old ? line->old_number : line->number) == number)
            return line;
    return NULL;
}

static void anchor_in(const struct piece *piece, const struct json *said, struct finding *finding) {
    bool is_old = str_is_among(json_escaped(JSON_GET(said, "side")), "old LEFT left removed");
    int64_t last_number = number_of(JSON_GET(said, "end_line"));
    const struct diff_line *line = find_line(piece, number_of(JSON_GET(said, "line")), is_old),
                           *last = last_number ? find_line(piece, last_number, is_old) : line;
    finding->file = piece->file;
    if (!line || !last || last < line || last->hunk != line->hunk ||
        !is_quote_of(JSON_GET(said, "quote"), line))
        return;
    finding->line = line;
    finding->last = (last->kind == LINE_REMOVED) == (line->kind == LINE_REMOVED) ? last : line;
}

/* The model has seen no secret of the code's, but it may know or make up others. */
static struct str words_of(const struct json *string, struct arena *arena) {
    struct buf scratch = {0}, found = {0}, masked = {0};
    struct str text = str_trim(json_text(string, &scratch));
    secrets_find(text, false, &found);
    secrets_mask(text, &found, &masked);
    if (masked.len > MOST_MESSAGE_BYTES) {
        masked.len = utf8_beginning(buf_str(&masked), MOST_MESSAGE_BYTES).len;
        buf_append(&masked, STR("..."));
    }
    masked.failure = scratch.failure || found.failure ? BUF_NO_MEMORY : masked.failure;
    buf_release(&scratch);
    buf_release(&found);
    return arena_keep(arena, &masked);
}

static bool ends_in_path(struct str path, struct str ending) {
    return ending.len && path.len > ending.len && path.at[path.len - ending.len - 1] == '/' &&
           str_equal(str_after(path, path.len - ending.len), ending);
}

/* Models add folders and leave them out. That is forgiven where only one file can be meant. */
static struct str path_meant(const struct part *part, struct str said) {
    struct str meant = said;
    size_t count = 0;
    ARRAY_EACH (piece, part->pieces) {
        struct str path = piece->file->diff->path;
        if (str_equal(path, said))
            return said;
        if (ends_in_path(path, said) || ends_in_path(said, path)) {
            meant = path;
            count++;
        }
    }
    return count == 1 ? meant : said;
}

struct finding reply_anchor(const struct json *said, const struct part *part, struct arena *arena) {
    static const char *const severities[SEVERITIES] = {"info low minor note nit suggestion", "warning",
                                                       "error critical high major blocker fatal"};
    static const char *const categories[CATEGORIES] = {
        "security vulnerability", "correctness", "architecture design maintainability style readability",
        "performance perf efficiency"};
    struct finding finding = {.severity = (enum severity)find_word(JSON_GET(said, "severity"), severities,
                                                                   SEVERITIES, SEVERITY_WARNING),
                              .category = (enum category)find_word(JSON_GET(said, "category"), categories,
                                                                   CATEGORIES, CATEGORY_CORRECTNESS),
                              .message = words_of(JSON_GET(said, "message"), arena)};
    struct buf scratch = {0};
    struct str path =
        json_text(JSON_GET(said, "path") ? JSON_GET(said, "path") : JSON_GET(said, "file"), &scratch);
    path = !path.len && part->pieces.count == 1 ? part->pieces.at[0].file->diff->path : path;
    path = path_meant(part, path);
    for (size_t i = 0; i < part->pieces.count && !finding.line; i++)
        if (str_equal(path, part->pieces.at[i].file->diff->path))
            anchor_in(&part->pieces.at[i], said, &finding);
    if (!finding.line) {
        finding.claimed_line = number_of(JSON_GET(said, "line"));
        finding.quote = words_of(JSON_GET(said, "quote"), arena);
    }
    buf_release(&scratch);
    return finding;
}
