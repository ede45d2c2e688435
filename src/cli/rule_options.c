#include "cli/rule_options.h"

#include <ctype.h>

#include "base/calendar.h"
#include "base/json_write.h"

const struct section rule_word_section = {
    (const struct setting[]){{"value", SETTING_TEXT, .required = true}, {0}}, sizeof(struct str),
    .has_shorthand = true};

bool rule_options_are_given(const struct rule_options *options) {
    return options->budgets.count || options->settings.count || options->models.len || options->expires.len;
}

static bool take_suffix(struct str *text, struct str suffix) {
    bool has_it =
        text->len >= suffix.len && str_equal_nocase(str_after(*text, text->len - suffix.len), suffix);
    text->len -= has_it ? suffix.len : 0;
    return has_it;
}

/* The values go as text, for the server to judge. */
static bool write_budget(struct buf *out, struct str text, struct fault *fault) {
    struct str zone = text, amount = str_trim(str_take_until(&zone, '/')),
               span = str_trim(str_take_until(&zone, '@'));
    bool is_tokens = take_suffix(&amount, STR("tokens"));
    if (!is_tokens && !str_take_prefix(&amount, STR("$")))
        take_suffix(&amount, STR("usd"));
    if (!amount.len || !span.len)
        return FAIL(fault, FAULT_USAGE,
                    "--budget: \"%.*s\" is not like 10/day, 50/month@Asia/Shanghai, 200000tokens/24h or none",
                    STR_SHOWN(text));
    json_open(out, NULL, '{');
    json_put_text(out, is_tokens ? "tokens" : "usd", amount);
    json_put_text(out, isdigit((unsigned char)span.at[0]) ? "rolling" : "per", span);
    if (zone.len)
        json_put_text(out, "timezone", zone);
    json_close(out, '}');
    return true;
}

static bool write_budgets(struct buf *out, const struct rule_options *options, struct fault *fault) {
    json_open(out, "budgets", '[');
    ARRAY_EACH (budget, options->budgets)
        if (!(options->budgets.count == 1 && str_equal_nocase(*budget, STR("none"))) &&
            !write_budget(out, *budget, fault))
            return false;
    json_close(out, ']');
    return true;
}

static void write_models(struct buf *out, struct str models) {
    if (str_equal_nocase(models, STR("all"))) {
        json_put_raw(out, "models", STR("null"));
        return;
    }
    json_open(out, "models", '[');
    while (models.len)
        json_put_text(out, NULL, str_take_until(&models, ','));
    json_close(out, ']');
}

static void write_expiry(struct buf *out, struct str when) {
    int64_t ms = 0;
    if (str_equal_nocase(when, STR("never")))
        json_put_raw(out, "expires_at", STR("null"));
    else if (str_equal_nocase(when, STR("now")) || (duration_parse(when, &ms) && ms < INT64_MAX / 1000000))
        json_put_time(out, "expires_at", calendar_now_us() / 1000 + ms);
    else
        json_put_text(out, "expires_at", when);
}

/* Each setting is "section.name=value" or "section=none". Adds those of this section to `written`. */
static bool write_section(struct buf *out, const struct rule_options *options, const char *section,
                          size_t *written, struct fault *fault) {
    size_t named = 0, removals = 0;
    ARRAY_EACH (setting, options->settings) {
        struct str value = *setting, name = str_take_until(&value, '=');
        bool removes = str_equal_nocase(value, STR("none"));
        if (!str_equal_nocase(str_take_until(&name, '.'), str_from(section)) || !value.len)
            continue;
        if (!name.len) {
            removals += removes;
            continue;
        }
        if (named++ == 0)
            json_open(out, section, '{');
        json_put_name(out, name);
        json_put_optional_text(out, NULL, removes ? STR("") : value);
    }
    if (named)
        json_close(out, '}');
    else if (removals)
        json_put_raw(out, section, STR("null"));
    *written += named + removals;
    return !named || !removals ||
           FAIL(fault, FAULT_USAGE, "--set %s=none removes all of %s, so it can't go with one of them",
                section, section);
}

static bool write_settings(struct buf *out, const struct rule_options *options, struct fault *fault) {
    static const char *const sections[] = {"limits", "per_call", "downgrade"};
    size_t written = 0;
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        if (!write_section(out, options, sections[i], &written, fault))
            return false;
    return written == options->settings.count ||
           FAIL(fault, FAULT_USAGE,
                "--set takes a setting under limits, per_call or downgrade, as in limits.parallel=8");
}

bool rule_options_write(struct buf *out, const struct rule_options *options, struct fault *fault) {
    if (options->models.len)
        write_models(out, options->models);
    if (options->expires.len)
        write_expiry(out, options->expires);
    return (!options->budgets.count || write_budgets(out, options, fault)) &&
           write_settings(out, options, fault);
}

static void say(struct buf *out, const char *before, const struct json *value) {
    buf_append(out, str_from(before));
    if (json_is(value, JSON_STRING))
        json_unescape(out, json_escaped(value));
    else if (value)
        buf_append(out, value->raw);
}

static void describe_budget(struct buf *out, const struct json *budget) {
    const struct json *usd = JSON_GET(budget, "usd"), *zone = JSON_GET(budget, "timezone");
    say(out, usd ? "$" : "", usd ? JSON_GET(budget, "used_usd") : JSON_GET(budget, "used_tokens"));
    say(out, usd ? " of $" : " of ", usd ? usd : JSON_GET(budget, "tokens"));
    say(out, usd ? "/" : " tokens/", zone ? JSON_GET(budget, "per") : JSON_GET(budget, "rolling"));
    if (zone && !str_equal(json_escaped(zone), STR("UTC")))
        say(out, "@", zone);
}

void rules_describe(struct buf *out, const struct json *member) {
    JSON_EACH (budget, JSON_GET(JSON_GET(member, "usage"), "budgets")) {
        say(out, out->len ? "; " : "", NULL);
        describe_budget(out, budget);
    }
    JSON_EACH (rule, member) {
        if (str_equal(rule->key, STR("models"))) {
            say(out, out->len ? "; models" : "models", NULL);
            JSON_EACH (model, rule)
                say(out, model == rule + 1 ? " " : ",", model);
            say(out, rule->size == 1 ? " (none)" : "", NULL);
        } else if (str_equal(rule->key, STR("expires_at"))) {
            say(out, out->len ? "; expires " : "expires ", rule);
        } else if (rule->type == JSON_OBJECT && !str_equal(rule->key, STR("usage"))) {
            JSON_EACH (setting, rule) {
                buf_printf(out, "%s%.*s.%.*s", out->len ? "; " : "", STR_SHOWN(rule->key),
                           STR_SHOWN(setting->key));
                say(out, "=", setting);
            }
        }
    }
}
