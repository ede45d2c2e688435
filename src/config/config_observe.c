/* The settings of traces, the audit log and alerts. */
#include <ctype.h>

#include "config/config.h"

enum {
    POST_TIMEOUT_MS = 5000,
    DAY_MS = 86400000,
};

static bool finish_header(void *object, const struct node *node, struct settings_reader *reader) {
    const struct header *header = object;
    for (const char *at = header->name.at; at < str_end(header->name); at++)
        if (!isalnum((unsigned char)*at) && *at != '-' && *at != '_')
            return settings_fail(reader, node, NULL, "a header's name has only letters, digits, - and _");
    for (const char *at = header->value.at; at < str_end(header->value); at++)
        if (!isprint((unsigned char)*at))
            return settings_fail(reader, node, NULL, "a header's value has only printable ASCII");
    return true;
}

static const struct section header_section = {
    (const struct setting[]){{"value", SETTING_TEXT, offsetof(struct header, value), .required = true,
                              .help = "A lone value stands for this."},
                             {0}},
    sizeof(struct header), .has_shorthand = true, .finish = finish_header};

#define AT(field) offsetof(struct config_traces, field)
static const struct setting traces_settings[] = {
    {"url", SETTING_TEXT, AT(collector.url),
     .help = "A collector's OTLP/HTTP endpoint for traces, such as `http://collector:4318/v1/traces`. A lone "
             "value stands for this."},
    {"ca_file", SETTING_TEXT, AT(collector.ca_file),
     .help = "Certificate authorities to trust in place of the system's, as PEM."},
    {"headers", SETTING_MAP, AT(headers), .of = &header_section, .help = "Sent to the collector, by name."},
    {"service", SETTING_NAME, AT(service), .preset = "weir", .help = "The spans' `service.name`."},
    {"sample", SETTING_FRACTION, AT(sample), .preset = "100%", .most = WHOLE_SHARE,
     .help = "The share of calls that are recorded, of those whose callers have not decided."},
    {0},
};
#undef AT

/* A collector's bare address stands for its usual path. */
static bool finish_traces(void *object, const struct node *node, struct settings_reader *reader) {
    struct webhook *collector = &((struct config_traces *)object)->collector;
    struct url url;
    if (collector->url.len && !url_parse(collector->url, &url) && !url.path.len && !url.query.len) {
        struct buf whole = {0};
        buf_append(&whole, str_between(collector->url.at, str_end(url.authority)));
        buf_append(&whole, STR("/v1/traces"));
        if (!(collector->url = arena_keep(reader->arena, &whole)).at)
            return FAIL_NO_MEMORY(reader->fault);
    }
    return !collector->url.len || webhook_finish_url(collector, POST_TIMEOUT_MS, node, reader);
}

const struct section traces_section = {traces_settings, .has_shorthand = true, .finish = finish_traces};

#define AT(field) offsetof(struct config_audit, field)
static const struct setting audit_settings[] = {
    {"calls_file", SETTING_TEXT, AT(calls_file),
     .help = "Where each call's prompt and reply are written, masked. Without it they are written nowhere."},
    {"max_body_bytes", SETTING_BYTES, AT(max_body_bytes), .preset = "4MiB", .least = 1, .most = 64 << 20,
     .help = "A larger request or reply is recorded as null."},
    {0},
};
#undef AT

const struct section audit_section = {.settings = audit_settings};

static bool finish_slack(void *object, const struct node *node, struct settings_reader *reader) {
    return webhook_finish_url(object, POST_TIMEOUT_MS, node, reader);
}

static const struct section slack_section = {
    (const struct setting[]){{"url", SETTING_SECRET, offsetof(struct webhook, url), .required = true,
                              .help = "An incoming webhook's URL. A lone value stands for this."},
                             {"ca_file", SETTING_TEXT, offsetof(struct webhook, ca_file),
                              .help = "Certificate authorities to trust in place of the system's, as PEM."},
                             {0}},
    sizeof(struct webhook), .has_shorthand = true, .finish = finish_slack};

static const struct section threshold_section = {
    (const struct setting[]){{"share", SETTING_FRACTION, .least = 1, .most = WHOLE_SHARE, .required = true,
                              .help = "A lone value stands for this."},
                             {0}},
    sizeof(int64_t), .has_shorthand = true};

#define AT(field) offsetof(struct config_alerts, field)
static const struct setting alerts_settings[] = {
    {"webhooks", SETTING_MAP, AT(webhooks), .of = &webhook_section,
     .help = "Servers that get each alert as signed JSON, by name."},
    {"slack", SETTING_MAP, AT(slack), .of = &slack_section,
     .help = "Slack-style URLs that get each alert as text, by name."},
    {"thresholds", SETTING_LIST, AT(thresholds), .of = &threshold_section,
     .help = "Shares of a budget that are alerted. 80% and 95% if left out."},
    {"check_every", SETTING_DURATION, AT(check_ms), .preset = "5s", .least = 10, .most = DAY_MS,
     .help = "How often Weir looks."},
    {"quiet", SETTING_DURATION, AT(quiet_ms), .preset = "1h", .least = 1, .most = INT64_C(365) * DAY_MS,
     .help =
         "How long before the same alert may be sent again. A threshold waits for its budget's next period."},
    {"throttled_for", SETTING_DURATION, AT(throttled_ms), .preset = "2m", .least = 1, .most = DAY_MS,
     .help = "How long a target must go on answering 429 to a tenth of its attempts."},
    {"spike_window", SETTING_DURATION, AT(spike_window_ms), .preset = "1h", .least = 1, .most = DAY_MS,
     .help = "A project's spending in this time is compared with its mean over about the last 24 such."},
    {"spike_factor", SETTING_COUNT, AT(spike_factor), .preset = "5", .least = 2, .most = 1000000,
     .help = "How many times the mean is a spike."},
    {"spike_usd", SETTING_USD, AT(spike_pico_usd), .preset = "10", .help = "Less than this is never one."},
    {0},
};
#undef AT

static bool finish_alerts(void *object, const struct node *node, struct settings_reader *reader) {
    static int64_t usual[] = {800000, 950000};
    struct config_alerts *alerts = object;
    (void)node, (void)reader;
    if (!alerts->thresholds.at) {
        alerts->thresholds.at = usual;
        alerts->thresholds.count = COUNT_OF(usual);
    }
    return true;
}

const struct section alerts_section = {alerts_settings, .finish = finish_alerts};
