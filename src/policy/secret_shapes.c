#include "policy/secret_shapes.h"

#include <ctype.h>

static const struct format {
    const char *prefixes; /* with a space between each two, and the same first byte */
    const char *others;   /* what the rest may have besides letters and digits */
    size_t least, most;   /* bytes in the rest; 0 for no limit */
    const char *kind;
} formats[] = {
    {"AKIA ASIA", "", 16, 16, "AWS access key"},
    {"AIza", "_-", 35, 35, "Google API key"},
    {"GOCSPX-", "_-", 24, 0, "Google client secret"},
    {"ya29.", "_-.", 30, 0, "Google access token"},
    {"ghp_ gho_ ghu_ ghs_ ghr_", "", 30, 0, "GitHub token"},
    {"github_pat_", "_", 40, 0, "GitHub token"},
    {"glpat- gldt- glrt- glptt- glcbt- gloas-", "_-.", 20, 0, "GitLab token"},
    {"sk-ant-", "_-", 32, 0, "Anthropic API key"},
    {"sk-proj- sk-svcacct- sk-admin-", "_-", 32, 0, "OpenAI API key"},
    {"sk-or-v1-", "", 32, 0, "OpenRouter API key"},
    {"sk-", "", 32, 0, "OpenAI API key"},
    {"sk_live_ sk_test_", "", 16, 0, "Stripe key"},
    {"rk_live_ rk_test_", "", 16, 0, "Stripe key"},
    {"whsec_", "+/=", 24, 0, "webhook signing secret"},
    {"xoxb- xoxp- xoxa- xoxr- xoxs- xoxe- xapp-", "-", 20, 0, "Slack token"},
    {"hooks.slack.com/services/ hooks.slack.com/workflows/ hooks.slack.com/triggers/", "/", 30, 0,
     "Slack webhook"},
    {"npm_", "", 36, 36, "npm token"},
    {"pypi-AgE", "_-", 40, 0, "PyPI token"},
    {"hf_", "", 30, 40, "Hugging Face token"},
    {"SG.", "_-.", 60, 72, "SendGrid API key"},
    {"weir-", "", 48, 48, "Weir key"},
    {"eyJ", "_-.", 40, 0, "JSON Web Token"},
};

static bool has_any_nocase(struct str text, const char *words) {
    for (struct str rest = str_from(words); rest.len;) {
        struct str word = str_take_until(&rest, ' ');
        for (size_t i = 0; i + word.len <= text.len; i++)
            if ((text.at[i] | 0x20) == (word.at[0] | 0x20) && !strncasecmp(text.at + i, word.at, word.len))
                return true;
    }
    return false;
}

struct census {
    size_t digits, lower, upper, separators, others;
    size_t turns;   /* from a small letter to a capital, or from a digit to a letter */
    size_t repeats; /* bytes that are the same as the one before */
};

static struct census census_of(struct str text) {
    struct census census = {0};
    unsigned char before = 0;
    for (size_t i = 0; i < text.len; i++) {
        unsigned char c = (unsigned char)text.at[i];
        if (isdigit(c))
            census.digits++;
        else if (islower(c))
            census.lower++;
        else if (isupper(c))
            census.upper++;
        else if (shape_is_one_of((char)c, "_-.:/"))
            census.separators++;
        else
            census.others++;
        census.turns += (islower(before) && isupper(c)) || (isdigit(before) && isalpha(c));
        census.repeats += c == before;
        before = c;
    }
    return census;
}

/* The words are long enough that a random token has them by chance less than once in a million. */
static bool is_sample_token(struct str rest) {
    struct census census = census_of(rest);
    bool is_words = !census.digits && (!census.lower || !census.upper) && census.separators > 1;
    return is_words || census.repeats * 2 > rest.len ||
           has_any_nocase(rest, "example xxxxxx placeholder redacted your_ your-");
}

static bool is_jwt(struct str rest) {
    struct str header = str_take_until(&rest, '.'), claims = str_take_until(&rest, '.');
    return header.len >= 10 && (!claims.len || str_starts_with(claims, STR("ey"))) && rest.len >= 16;
}

static bool fits(const struct format *format, struct str rest) {
    if (rest.len < format->least || (format->most && rest.len > format->most))
        return false;
    if (!strcmp(format->prefixes, "eyJ") && !is_jwt(rest))
        return false;
    if (!strcmp(format->prefixes, "AKIA ASIA") && census_of(rest).lower)
        return false;
    if (!strcmp(format->prefixes, "weir-"))
        for (size_t i = 0; i < rest.len; i++)
            if (!isxdigit((unsigned char)rest.at[i]))
                return false;
    return !is_sample_token(rest);
}

struct secret shape_of_token(struct str text) {
    struct secret token = {.span = {text.at, 0}};
    if (text.len < 20)
        return token;
    for (const struct format *format = formats; format < formats + COUNT_OF(formats); format++) {
        if (format->prefixes[0] != text.at[0])
            continue;
        for (struct str prefixes = str_from(format->prefixes); prefixes.len;) {
            struct str rest = text;
            if (!str_take_prefix(&rest, str_take_until(&prefixes, ' ')))
                continue;
            rest = shape_run(rest, format->others);
            token.span.len = MAX(token.span.len, (size_t)(str_end(rest) - text.at));
            while (rest.len && rest.at[rest.len - 1] == '.') /* a sentence's */
                rest.len--;
            if (fits(format, rest))
                return (struct secret){.span = str_between(text.at, str_end(rest)), .kind = format->kind};
        }
    }
    return token;
}

/* Whether `name` ends in `ending`, whatever its case and separators; and if so, where that starts. */
static bool name_ends_with(struct str name, const char *ending, size_t *start) {
    size_t at = name.len;
    for (size_t left = strlen(ending); left--;) {
        if (at && !shape_is_alnum(name.at[at - 1]))
            at--;
        if (!at || (name.at[--at] | 0x20) != ending[left])
            return false;
    }
    *start = at;
    return true;
}

enum name_sense shape_of_name(struct str name) {
    static const struct {
        const char *ending;
        enum name_sense sense;
        bool is_whole_word;
    } endings[] = {
        {"password", NAME_PASSWORD, false},
        {"passwd", NAME_PASSWORD, false},
        {"passphrase", NAME_PASSWORD, false},
        {"pwd", NAME_PASSWORD, true},
        {"dbpass", NAME_PASSWORD, false},
        {"pass", NAME_KEY, true},
        {"secret", NAME_PASSWORD, false},
        {"secretkey", NAME_PASSWORD, false},
        {"pagetoken", NAME_PLAIN, false},
        {"nexttoken", NAME_PLAIN, false},
        {"continuationtoken", NAME_PLAIN, false},
        {"publickeytoken", NAME_PLAIN, false},
        {"token", NAME_KEY, false},
        {"apikey", NAME_KEY, false},
        {"accesskey", NAME_KEY, false},
        {"privatekey", NAME_KEY, false},
        {"accountkey", NAME_KEY, false},
        {"signingkey", NAME_KEY, false},
        {"encryptionkey", NAME_KEY, false},
        {"masterkey", NAME_KEY, false},
        {"adminkey", NAME_KEY, false},
        {"authkey", NAME_KEY, false},
        {"appkey", NAME_KEY, true},
        {"secretkeybase", NAME_KEY, false},
        {"auth", NAME_KEY, true},
        {"authorization", NAME_AUTHORIZATION, false},
    };
    while (name.len && !isalpha((unsigned char)name.at[name.len - 1]))
        name.len--;
    if (name.len < 3 || !shape_is_one_of((char)(name.at[name.len - 1] | 0x20), "dehnsty"))
        return NAME_PLAIN;
    for (size_t i = 0, at; i < COUNT_OF(endings); i++)
        if (name_ends_with(name, endings[i].ending, &at) &&
            (!endings[i].is_whole_word || !at || !shape_is_alnum(name.at[at - 1]) ||
             (islower((unsigned char)name.at[at - 1]) && isupper((unsigned char)name.at[at]))))
            return endings[i].sense;
    return NAME_PLAIN;
}

static bool is_template(struct str value) {
    /* A "$" that opens a name. In "$ecret9!" it is part of a password. */
    if (value.at[0] == '$' && shape_run(str_after(value, 1), "_:.$/").len == value.len - 1)
        return true;
    /* Brackets round a placeholder, or the code between two strings. */
    return (shape_is_one_of(value.at[0], "<{[(%+,;).\\") &&
            shape_is_one_of(value.at[value.len - 1], ">}])%+,(.=:")) ||
           (value.at[0] == '{' && str_find(value, STR("}"))) || value.at[0] == '\\' ||
           (value.len > 2 && shape_is_one_of(value.at[0], "@_") && value.at[value.len - 1] == value.at[0]) ||
           has_any_nocase(value, "${ $( {{ #{ {} %s %( <% ... *** :// " SECRET_MASK) ||
           (value.at[value.len - 1] == '}' && str_find(value, STR("{"))) ||
           (value.at[value.len - 1] == '>' && str_find(value, STR("<")));
}

static bool is_file_path(struct str value) {
    return str_starts_with(value, STR("~/")) ||
           (value.at[0] == '/' && census_of(value).turns * 8 < value.len);
}

bool shape_is_literal(struct str value) {
    if (!value.len || is_template(value) || is_file_path(value) || census_of(value).repeats * 2 > value.len)
        return false;
    /* Short words count only beside a separator or at the start, where chance seldom puts them. */
    if (has_any_nocase((struct str){value.at, MIN(value.len, 4)}, "your fake test todo mock env: env."))
        return false;
    return !has_any_nocase(
        value, "example sample placeholder changeme change_me change-me changeit replace redacted "
               "dummy xxxxx your_ your- _here -here -test _test -fake _fake not-a- os.environ");
}

static bool names_a_credential(struct str value) {
    return has_any_nocase(value, "pass pwd secret token key auth credential");
}

bool shape_is_key(struct str value) {
    struct census census = census_of(value);
    if (value.len < 8 || shape_run(value, "_-.:/+=~!@#$%^&*|").len < value.len)
        return false;
    bool is_random;
    if (!census.digits)
        is_random = value.len >= 12 && census.turns * 5 >= value.len && census.upper * 3 >= value.len;
    else if (census.separators || names_a_credential(value))
        is_random = census.turns * 8 >= value.len || census.digits >= 6;
    else
        is_random = census.turns * 8 >= value.len || census.digits >= 4;
    return is_random && census.lower + census.upper && shape_is_literal(value);
}

bool shape_is_password(struct str value) {
    struct census census = census_of(value);
    if (value.len < 6 || str_find(value, STR(" ")) || str_find(value, STR("\t")) || !shape_is_literal(value))
        return false;
    if (census.digits || shape_is_key(value))
        return true;
    /* With no digit, it is more often a label, the name of a field, or a word in another language. */
    if (!census.lower ||
        str_is_among(value, "string hidden default required optional undefined unknown boolean number object "
                            "include always prompt disabled enabled inherit credentials credential "
                            "authentication authorization passphrase"))
        return false;
    if (census.others)
        return shape_is_alnum(value.at[0]) && shape_run(value, "_-.!@#$%^&*?").len == value.len;
    if (names_a_credential(value))
        return value.len >= 10 && census.lower == value.len && !has_any_nocase(value, "password token key");
    if (census.turns >= 2 && !census.separators && isupper((unsigned char)value.at[0]))
        return true;
    return !census.upper && (!census.separators || (census.separators >= 3 && str_find(value, STR("-"))));
}

bool shape_is_identifier(struct str value) {
    struct census census = census_of(value);
    while (value.len && shape_is_one_of(value.at[0], "*&!@:-+"))
        value = str_after(value, 1);
    if (!value.len || shape_run(value, "_.:!?").len < value.len)
        return false;
    if (isalpha((unsigned char)value.at[value.len - 1]) && shape_of_name(value) != NAME_PLAIN)
        return true;
    if (census.digits && census.turns * 5 >= value.len)
        return false;
    return !census.digits || census.separators ||
           (names_a_credential(value) && census.digits < 3 && !census.others);
}
