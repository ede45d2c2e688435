/* One pass, a line at a time. No rule accepts a value that holds SECRET_MASK or looks behind where the last
 * secret ended, which is why a masked text has no more findings. */
#include "policy/secrets.h"

#include <ctype.h>

#include "policy/secret_shapes.h"

#define KEY_LINE_BYTES 20      /* the least that can open a private key's body */
#define FULL_KEY_LINE_BYTES 60 /* encoders wrap at 64, 70 or 76 */
#define SHORT_READ_BYTES 128   /* a failed match that read no more may be overlapped by the next */

struct scanner {
    struct buf *found;
    bool is_diff;
    enum {
        KEY_NONE,
        KEY_BEGUN,
        KEY_IN_BODY
    } key;
    int short_key_lines; /* in a row */
    bool is_key_file;    /* by its name in a diff */
    /* Each is where a failed match stopped reading. Not trying again before it keeps the time linear. */
    const char *tokens_from, *bare_values_from, *key_ends_from;
};

static bool add(struct scanner *s, struct str span, const char *kind, bool continues) {
    /* The format names a value better than its variable does. */
    struct secret token = shape_of_token(span);
    struct secret secret = {span, token.kind && !continues ? token.kind : kind, continues};
    buf_append(s->found, BYTES_OF(secret));
    return true;
}

static bool take_one_of(struct str *text, const char *set) {
    if (!text->len || !shape_is_one_of(text->at[0], set))
        return false;
    *text = str_after(*text, 1);
    return true;
}

static void skip_all_of(struct str *text, const char *set) {
    while (take_one_of(text, set))
        continue;
}

static struct str up_to_one_of(struct str text, const char *set) {
    size_t len = 0;
    while (len < text.len && !shape_is_one_of(text.at[len], set))
        len++;
    return (struct str){text.at, len};
}

static struct str past(struct str text, struct str part) {
    return str_between(str_end(part), str_end(text));
}

/* Takes a line, and returns what it has of the file. Git repeats an earlier line after a hunk's header. */
static struct str take_content(struct str *text, bool is_diff) {
    struct str line = str_take_until(text, '\n');
    if (line.len && line.at[line.len - 1] == '\r')
        line.len--;
    /* Armour's own five dashes are not a marker. */
    if (str_starts_with(line, STR("-----BEGIN ")) || str_starts_with(line, STR("-----END ")))
        return line;
    if (!is_diff || take_one_of(&line, "+- ") || !str_take_prefix(&line, STR("@@ ")))
        return line;
    skip_all_of(&line, "-+0123456789, ");
    skip_all_of(&line, "@");
    return line;
}

/* Takes the rest of an armour line, after its BEGIN or END, if it is a private key's. */
static bool take_private_label(struct str *text) {
    struct str label = shape_run((struct str){text->at, MIN(text->len, 40)}, " "), rest = past(*text, label);
    if (!str_find(label, STR("PRIVATE KEY")) || !str_take_prefix(&rest, STR("-----")))
        return false;
    *text = rest;
    return true;
}

static bool has_key_end(struct str line) {
    const char *end = str_find(line, STR("-----END "));
    struct str label = end ? str_between(end + strlen("-----END "), str_end(line)) : (struct str){0};
    return end && take_private_label(&label);
}

/* JSON may escape a slash. */
static struct str base64_run(struct str text) {
    struct str rest = text;
    do
        rest = past(rest, shape_run(rest, "+/="));
    while (str_take_prefix(&rest, STR("\\/")));
    return str_between(text.at, rest.at);
}

/* The base64 of a line that has little else, such as the quotes or the call around it; or nothing. */
static struct str key_body_of(struct str line) {
    const char *end = str_find(line, STR("-----END "));
    struct str longest = {0}, rest = end ? str_between(line.at, end) : line;
    size_t total = 0;
    while (rest.len) {
        struct str run = base64_run(rest);
        total += run.len;
        if (run.len > longest.len)
            longest = run;
        rest = str_after(rest, run.len ? run.len : rest.at[0] == '\\' ? MIN(rest.len, 2) : 1);
    }
    bool is_alone = total - longest.len <= (longest.len >= FULL_KEY_LINE_BYTES ? 24 : 3);
    bool is_punctuation = longest.len < 3 && !(longest.len && shape_is_alnum(longest.at[0]));
    return is_alone && !is_punctuation && !str_find(line, STR(SECRET_MASK)) ? longest : (struct str){0};
}

/* Whether only lines of base64 lie between this one and the end of a private key. */
static bool leads_to_key_end(struct scanner *s, struct str line, struct str rest) {
    if (line.at < s->key_ends_from)
        return false;
    while (!has_key_end(line)) {
        if (!rest.len || !key_body_of(line).len || str_find(line, STR("-----"))) {
            s->key_ends_from = line.at;
            return false;
        }
        line = take_content(&rest, s->is_diff);
    }
    return true;
}

static void skip_key_spacing(struct str *text) {
    for (;;) {
        skip_all_of(text, " \t\"'");
        if (!take_one_of(text, "\\"))
            return;
        take_one_of(text, "nr");
    }
}

/* Reads what follows a BEGIN on its own line, where a string may hold the whole key. */
static void find_inline_key(struct scanner *s, struct str *text) {
    struct str rest = *text, body = {0};
    s->key = KEY_BEGUN;
    s->short_key_lines = 0;
    skip_key_spacing(&rest);
    for (int i = 0; i < 2; i++)
        if (str_take_prefix(&rest, STR("Proc-Type: ")) || str_take_prefix(&rest, STR("DEK-Info: "))) {
            rest = past(rest, shape_run((struct str){rest.at, MIN(rest.len, 64)}, ",-"));
            skip_key_spacing(&rest);
        }
    for (bool is_last = false; !is_last;) {
        struct str run = base64_run(rest);
        is_last = run.len < KEY_LINE_BYTES;
        if (is_last && !(body.len && run.len > 1))
            break;
        body = str_between(body.len ? body.at : run.at, str_end(run));
        rest = past(rest, run);
        skip_key_spacing(&rest);
    }
    if (body.len) {
        add(s, body, "private key", false);
        s->key = KEY_IN_BODY;
        *text = past(*text, body);
    }
}

/* Each find_ function is given what follows the thing that set it off. If it finds a secret, it moves `text`
 * past that. */
static bool find_url_password(struct scanner *s, struct str *text) {
    struct str authority = up_to_one_of(*text, "/ \t\"'`\\");
    const char *host = authority.len ? memrchr(authority.at, '@', authority.len) : NULL;
    if (!host || str_find(authority, STR(SECRET_MASK)))
        return false;
    struct str password = str_between(authority.at, host), user = str_take_until(&password, ':');
    if (password.len < 4 || shape_of_token(user).kind || !shape_is_literal(password) ||
        (!shape_is_password(password) && !shape_is_key(password)))
        return false;
    *text = past(*text, password);
    return add(s, password, "password in a URL", false);
}

static bool is_at_next_parameter(struct str text) {
    return take_one_of(&text, "&") && str_starts_with(past(text, shape_run(text, "_-.")), STR("="));
}

/* The value without quotes that `text` starts with, or nothing if an earlier one has covered it. A mask
 * doesn't end one, so that a value reaches as far after masking as before. */
static struct str claim_bare_value(struct scanner *s, struct str text) {
    struct str rest = text;
    while (rest.len && text.at >= s->bare_values_from && !is_at_next_parameter(rest)) {
        if (str_take_prefix(&rest, STR(SECRET_MASK)))
            continue;
        if (shape_is_one_of(rest.at[0], " \t\"'`,;()[]{}<>\\"))
            break;
        rest = str_after(rest, 1);
    }
    s->bare_values_from = MAX(s->bare_values_from, rest.at);
    return str_between(text.at, rest.at);
}

static bool find_credentials(struct scanner *s, struct str *text, struct str rest, size_t least_bytes) {
    skip_all_of(&rest, " ");
    struct str value = claim_bare_value(s, rest);
    if (value.len < least_bytes || str_starts_with(past(rest, value), STR("[")) || !shape_is_key(value))
        return false;
    *text = past(*text, value);
    return add(s, value, "authorization credential", false);
}

static bool find_authorization(struct scanner *s, struct str *text) {
    struct str rest = *text;
    skip_all_of(&rest, "\\\"'`] \t");
    if (!take_one_of(&rest, ":=,"))
        return false;
    skip_all_of(&rest, "\\\"'`> \t");
    struct str scheme = shape_run((struct str){rest.at, MIN(rest.len, 12)}, "-");
    if (str_starts_with(past(rest, scheme), STR(" ")) && find_credentials(s, text, past(rest, scheme), 8))
        return true;
    return find_credentials(s, text, rest, 16);
}

/* Takes a type that stands between a name and its "=", as in Python, TypeScript, Rust and Go. */
static bool take_type(struct str *text) {
    struct str rest = *text;
    take_one_of(&rest, ":");
    skip_all_of(&rest, " &");
    str_take_prefix(&rest, STR("'static "));
    rest = past(rest, shape_run((struct str){rest.at, MIN(rest.len, 24)}, "_[]?"));
    if (str_find(str_between(text->at, rest.at), STR(SECRET_MASK)) || !str_take_prefix(&rest, STR(" = ")))
        return false;
    *text = rest;
    return true;
}

static bool is_in_capitals(struct str name) {
    for (size_t i = 0; i < name.len; i++)
        if (islower((unsigned char)name.at[i]))
            return false;
    return true;
}

/* Takes what joins a name to its value: an assignment, a comparison, or the space in a #define. */
static bool take_assignment(struct str *text, struct str name) {
    if (is_in_capitals(name) && str_starts_with(*text, STR(" \"")))
        return true;
    skip_all_of(text, "\\");
    take_one_of(text, "\"'");
    if (take_one_of(text, "["))
        skip_all_of(text, "0123456789");
    take_one_of(text, "]");
    if (take_type(text))
        return true;
    skip_all_of(text, " \t");
    if (str_take_prefix(text, STR(":=")) || str_take_prefix(text, STR("=>")) ||
        str_take_prefix(text, STR("?=")))
        return true;
    if (str_take_prefix(text, STR("==")) || str_take_prefix(text, STR("!="))) {
        skip_all_of(text, "= ");
        return text->len && shape_is_one_of(text->at[0], "\"'");
    }
    return take_one_of(text, ":=") && !take_one_of(text, ":=~");
}

/* Takes the opening of a string, and gives its contents. They are empty if it doesn't end on this line. */
static bool take_quoted(struct str *text, struct str *value) {
    struct str rest = *text;
    bool is_nested = take_one_of(&rest, "\\");
    take_one_of(&rest, "bruL@");
    if (!take_one_of(&rest, "\"'`"))
        return false;
    char quote = rest.at[-1];
    if (rest.len > 2 && rest.at[0] == quote && rest.at[1] == quote)
        rest = str_after(rest, 2);
    size_t len = 0;
    while (len < rest.len && rest.at[len] != quote)
        len += !is_nested && rest.at[len] == '\\' ? 2 : 1;
    *value = (struct str){rest.at, len < rest.len ? len : 0};
    if (is_nested && value->len && value->at[value->len - 1] == '\\')
        value->len--;
    *text = rest;
    return true;
}

/* The text of an XML element, or nothing. */
static struct str element_text_of(struct str text) {
    struct str value = up_to_one_of(text, "<>");
    return str_starts_with(past(text, value), STR("</")) ? value : (struct str){0};
}

/* A value without quotes, as .env files, YAML and shell have them; or nothing if it reads as code. */
static struct str bare_value_of(struct scanner *s, struct str text, bool is_environment) {
    struct str value = claim_bare_value(s, text), after = past(text, value);
    if (take_one_of(&after, "([{<"))
        return (struct str){0};
    if (!shape_is_identifier(value))
        return take_one_of(&after, ",;)") && !is_environment && value.len < 16 && !shape_is_key(value)
                   ? (struct str){0}
                   : value;
    bool is_word = shape_run(value, "").len == value.len;
    return is_environment && is_word && !take_one_of(&after, ",)") ? value : (struct str){0};
}

static bool find_assigned(struct scanner *s, struct str *text, struct str name, enum name_sense sense) {
    struct str rest = *text, value = {0};
    if (take_one_of(&rest, ">")) {
        value = element_text_of(rest);
    } else if (take_assignment(&rest, name)) {
        bool is_environment = str_equal(str_between(text->at, rest.at), STR("=")) && is_in_capitals(name);
        skip_all_of(&rest, " \t");
        if (!take_quoted(&rest, &value))
            value = bare_value_of(s, rest, is_environment);
    }
    if (!value.len || str_find(value, STR("-----")) ||
        !(sense == NAME_PASSWORD ? shape_is_password(value) : shape_is_key(value)))
        return false;
    *text = past(*text, value);
    bool is_password = sense == NAME_PASSWORD && !memmem(name.at, name.len, "ecret", 5) &&
                       !memmem(name.at, name.len, "ECRET", 5);
    return add(s, value, is_password ? "password" : "secret value", false);
}

static bool find_token(struct scanner *s, struct str *text) {
    if (text->at < s->tokens_from)
        return false;
    struct secret token = shape_of_token(*text);
    if (!token.kind) {
        if (token.span.len > SHORT_READ_BYTES)
            s->tokens_from = str_end(token.span);
        return false;
    }
    *text = past(*text, token.span);
    return add(s, token.span, token.kind, false);
}

/* Takes a name, or as far as the end of a token that starts at one of its words. */
static void scan_name(struct scanner *s, struct str *text) {
    const char *start = text->at;
    do {
        if (find_token(s, text))
            return;
        *text = past(*text, shape_run(*text, ""));
    } while (text->len > 1 && shape_is_alnum(text->at[1]) && take_one_of(text, "_-"));

    struct str name = str_between(start, text->at);
    enum name_sense sense = shape_of_name(name);
    if (sense == NAME_AUTHORIZATION)
        find_authorization(s, text);
    else if (sense != NAME_PLAIN)
        find_assigned(s, text, name, sense);
    else if (str_equal(name, STR("Bearer")) && str_starts_with(*text, STR(" ")))
        find_credentials(s, text, *text, 20);
}

static void scan(struct scanner *s, struct str text) {
    while (text.len) {
        if (shape_is_alnum(text.at[0])) {
            scan_name(s, &text);
        } else if (str_take_prefix(&text, STR("://"))) {
            find_url_password(s, &text);
        } else if (str_take_prefix(&text, STR("-----BEGIN "))) {
            if (take_private_label(&text))
                find_inline_key(s, &text);
        } else if (take_one_of(&text, "\\")) {
            /* The letter of an escape is not the start of the next word. */
            if (!shape_of_token((struct str){text.at, MIN(text.len, SHORT_READ_BYTES)}).kind)
                take_one_of(&text, "nrt");
        } else {
            text = str_after(text, 1);
        }
    }
}

/* What may stand between a BEGIN and the body. */
static bool is_key_preamble(struct str line) {
    skip_all_of(&line, " \t\"'#*/+");
    struct str name = shape_run(line, "-");
    return !str_trim(line).len || str_starts_with(line, STR("\\n")) ||
           str_is_among(name, "Proc-Type DEK-Info Version Comment");
}

/* The part of `line` that is a private key's body, or nothing. */
static struct str key_part_of(struct scanner *s, struct str line, struct str rest) {
    if ((s->key == KEY_NONE && line.len < KEY_LINE_BYTES) || str_find(line, STR("-----BEGIN ")))
        return (struct str){0};
    struct str body = key_body_of(line);
    s->short_key_lines = body.len < KEY_LINE_BYTES ? s->short_key_lines + 1 : 0;
    /* Only the last line is short, but a diff may have both its versions. */
    if (body.len < KEY_LINE_BYTES)
        return s->key == KEY_IN_BODY && s->short_key_lines <= 2 ? body : (struct str){0};
    bool is_key = s->key != KEY_NONE || (s->is_key_file && body.len >= FULL_KEY_LINE_BYTES) ||
                  leads_to_key_end(s, line, rest);
    return is_key ? body : (struct str){0};
}

static void scan_line(struct scanner *s, struct str line, struct str rest) {
    struct str body = key_part_of(s, line, rest);
    if (body.len) {
        struct secret secret = {body, "private key", s->key == KEY_IN_BODY};
        size_t before = s->found->len;
        scan(s, str_between(line.at, body.at));
        secret.continues &= s->found->len == before;
        buf_append(s->found, BYTES_OF(secret));
        s->key = KEY_IN_BODY;
        scan(s, past(line, body));
    } else {
        if (s->key == KEY_IN_BODY || (s->key == KEY_BEGUN && !is_key_preamble(line)))
            s->key = KEY_NONE;
        scan(s, line);
    }
    if (s->key != KEY_NONE && (str_find(line, STR("-----END ")) || str_find(line, STR(SECRET_MASK))))
        s->key = KEY_NONE;
}

/* From the middle of a file, only its name tells a key from a certificate. */
static bool names_key_file(struct str label) {
    static const char *const endings[] = {".key",   "key.pem", "private.pem", ".p8",
                                          "id_rsa", "id_dsa",  "id_ecdsa",    "id_ed25519"};
    struct str path = str_trim(up_to_one_of(label, "\t\n"));
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        struct str ending = str_from(endings[i]);
        if (path.len >= ending.len && str_equal(str_after(path, path.len - ending.len), ending))
            return true;
    }
    return false;
}

static bool is_file_header(struct str text) {
    struct str word = up_to_one_of((struct str){text.at, MIN(text.len, sizeof "rename")}, " \n");
    return str_is_among(word, "diff --- +++ rename copy Index: Binary");
}

void secrets_find(struct str text, bool is_diff, struct buf *found) {
    struct scanner s = {.found = found,
                        .is_diff = is_diff,
                        .tokens_from = text.at,
                        .bare_values_from = text.at,
                        .key_ends_from = text.at};
    while (text.len) {
        if (is_diff && str_starts_with(text, STR("+++ ")))
            s.is_key_file = names_key_file(text);
        bool names_file = is_diff && is_file_header(text);
        struct str line = take_content(&text, is_diff);
        if (names_file) /* a long path looks like a line of a key */
            scan(&s, line);
        else
            scan_line(&s, line, text);
    }
}

void secrets_mask(struct str text, const struct buf *found, struct buf *out) {
    /* With a list that is cut short, the result would still have secrets. */
    if (found->failure) {
        out->failure = found->failure;
        return;
    }
    for (size_t at = 0; at < found->len; at += sizeof(struct secret)) {
        struct secret secret;
        memcpy(&secret, found->at + at, sizeof secret);
        buf_append(out, str_between(text.at, secret.span.at));
        buf_append(out, STR(SECRET_MASK));
        text = past(text, secret.span);
    }
    buf_append(out, text);
}
