/* The settings of timeouts, retries and breakers, which a model inherits from the top level. */
#include "config/config.h"

#define HOUR_MS INT64_C(3600000)
#define DAY_MS (24 * HOUR_MS)

#define AT(field) offsetof(struct timeouts, field)
static const struct setting timeout_settings[] = {
    {"first_token", SETTING_DURATION, AT(first_token_ms), .preset = "30m", .most = DAY_MS,
     .help = "For a streamed attempt's first content. Here and below, 0s is no limit."},
    {"idle", SETTING_DURATION, AT(idle_ms), .preset = "0s", .most = DAY_MS,
     .help = "The longest silence, in place of the upstream's `idle_timeout`."},
    {"per_try", SETTING_DURATION, AT(per_try_ms), .preset = "0s", .most = DAY_MS,
     .help = "For one attempt, to its end."},
    {"overall", SETTING_DURATION, AT(overall_ms), .preset = "0s", .most = DAY_MS,
     .help = "For the call, with all its waits and attempts."},
    {0},
};
#undef AT

static const struct section word_section = {
    (const struct setting[]){{"condition", SETTING_NAME, .required = true}, {0}}, sizeof(struct str),
    .has_shorthand = true};

#define AT(field) offsetof(struct retrying, field)
static const struct setting retry_settings[] = {
    {"attempts", SETTING_COUNT, AT(attempts), .preset = "4", .least = 1, .most = 16,
     .help = "At each model, counting the first."},
    {"on", SETTING_LIST, AT(names), .of = &word_section,
     .help = "What is tried again: any of `connect`, `reset`, `timeout`, `5xx` and `429`, which is the "
             "default, and other statuses by number."},
    {"backoff", SETTING_DURATION, AT(backoff_ms), .preset = "200ms", .most = HOUR_MS,
     .help = "Before a target is tried a second time. It doubles each time, and is jittered."},
    {"max_backoff", SETTING_DURATION, AT(max_backoff_ms), .preset = "5s", .most = HOUR_MS,
     .help = "The most that it grows to."},
    {"max_wait", SETTING_DURATION, AT(max_wait_ms), .preset = "30s", .most = HOUR_MS / 2,
     .help = "How long a call may wait for a provider's rate limit or its Retry-After."},
    {"max_concurrent", SETTING_COUNT, AT(max_concurrent), .preset = "1024",
     .help = "Retries and hedges under way at one target."},
    {"hedge_after", SETTING_DURATION, AT(hedge_after_ms), .preset = "0s", .most = HOUR_MS,
     .help = "Start a second attempt if the first has no content by then. 0s is never."},
    {0},
};
#undef AT

static bool read_condition(struct retrying *retry, struct str name) {
    static const char *const names[] = {"connect", "reset", "timeout", "5xx", "429"};
    for (unsigned failure = 0; failure < COUNT_OF(names); failure++) {
        if (str_equal_nocase(name, str_from(names[failure]))) {
            retry->failures |= 1U << failure;
            return true;
        }
    }
    int64_t *status = &retry->statuses.at[retry->statuses.count++];
    return str_to_count(name, status) && *status >= 400 && *status <= 599;
}

static bool finish_retry(void *object, const struct node *node, struct settings_reader *reader) {
    struct retrying *retry = object;
    retry->failures = retry->names.at ? 0 : (1U << FAILURE_ACCOUNT) - 1;
    retry->statuses.count = 0;
    if (!(retry->statuses.at = arena_alloc(reader->arena, retry->names.count * sizeof(int64_t))))
        return FAIL_NO_MEMORY(reader->fault);
    ARRAY_EACH (name, retry->names)
        if (!read_condition(retry, *name))
            return settings_fail(reader, node, "on",
                                 "\"%.*s\" is not connect, reset, timeout, 5xx or a status from 400 to 599",
                                 STR_SHOWN(*name));
    return true;
}

#define AT(field) offsetof(struct breaking, field)
static const struct setting breaker_settings[] = {
    {"failures", SETTING_COUNT, AT(failures), .preset = "5",
     .help = "Failures in a row that open it, and so eject the target. 0 turns it off."},
    {"failure_share", SETTING_FRACTION, AT(failure_share), .preset = "50%", .least = 1, .most = WHOLE_SHARE,
     .help = "The share of an interval's attempts whose failure also does."},
    {"least_calls", SETTING_COUNT, AT(least_calls), .preset = "50", .least = 1,
     .help = "An interval with fewer attempts is not judged by its share."},
    {"interval", SETTING_DURATION, AT(interval_ms), .preset = "60s", .least = 1, .most = DAY_MS,
     .help = "That interval. Each one that passes while it is closed also forgives an opening."},
    {"open_for", SETTING_DURATION, AT(open_ms), .preset = "60s", .least = 1, .most = DAY_MS,
     .help = "How long it stays open, times the number of recent openings."},
    {"max_open_for", SETTING_DURATION, AT(max_open_ms), .preset = "5m", .least = 1, .most = DAY_MS,
     .help = "The most that this grows to."},
    {"probes", SETTING_COUNT, AT(probes), .preset = "1", .least = 1,
     .help = "Attempts at once while it is half open."},
    {"most_ejected", SETTING_FRACTION, AT(most_ejected), .preset = "100%", .most = WHOLE_SHARE,
     .help = "The share of a model's targets that may be out at once. One always may."},
    {"least_healthy", SETTING_FRACTION, AT(least_healthy), .preset = "0%", .most = WHOLE_SHARE,
     .help = "With a smaller share of them healthy, all are used."},
    {0},
};
#undef AT

static const struct section timeout_section = {.settings = timeout_settings};
static const struct section retry_section = {retry_settings, .finish = finish_retry};
static const struct section breaker_section = {.settings = breaker_settings};

static const struct setting traffic_settings[] = {
    {"timeouts", SETTING_SECTION, offsetof(struct traffic, timeouts), .of = &timeout_section},
    {"retry", SETTING_SECTION, offsetof(struct traffic, retry), .of = &retry_section},
    {"breaker", SETTING_SECTION, offsetof(struct traffic, breaker), .of = &breaker_section},
    {0},
};

static const void *inherited_traffic(const struct settings_reader *reader) {
    return ((const struct config *)reader->context)->inherited_traffic;
}

static bool finish_traffic(void *object, const struct node *node, struct settings_reader *reader) {
    (void)object, (void)node;
    struct config *config = reader->context;
    config->inherited_traffic = &config->traffic;
    return true;
}

const struct section traffic_section = {traffic_settings, sizeof(struct traffic), .title = "Traffic",
                                        .finish = finish_traffic, .inherited = inherited_traffic};
