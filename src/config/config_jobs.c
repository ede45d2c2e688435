/* The settings of jobs, batches and webhooks. */
#include "base/base64.h"
#include "config/config.h"

#define DAY_MS INT64_C(86400000)

enum {
    WEBHOOK_TIMEOUT_MS = 15000,
    LEAST_KEY_BYTES = 16,
};

#define AT(field) offsetof(struct webhook, field)
static const struct setting webhook_settings[] = {
    {"url", SETTING_TEXT, AT(url), .required = true, .help = "Where the news is posted."},
    {"secret", SETTING_SECRET, AT(secret), .required = true,
     .help = "What it is signed with: `whsec_` and at least 16 bytes in base64."},
    {"ca_file", SETTING_TEXT, AT(ca_file),
     .help = "Certificate authorities to trust in place of the system's, as PEM."},
    {0},
};
#undef AT

bool webhook_finish_url(struct webhook *webhook, int64_t timeout_ms, const struct node *node,
                        struct settings_reader *reader) {
    webhook->origin.connect_timeout_ms = webhook->origin.idle_timeout_ms =
        webhook->origin.keepalive_timeout_ms = timeout_ms;
    return config_find_origin(reader, node, "url", webhook->url, webhook->ca_file, &webhook->origin);
}

static bool finish_webhook(void *object, const struct node *node, struct settings_reader *reader) {
    struct webhook *webhook = object;
    struct str encoded = webhook->secret;
    struct buf key = {0};
    bool is_good = str_take_prefix(&encoded, STR("whsec_")) && base64_decode(&key, encoded) &&
                   key.len >= LEAST_KEY_BYTES;
    if (!(webhook->key = arena_keep(reader->arena, &key)).at || !is_good)
        return settings_fail(reader, node, "secret",
                             "write whsec_ and then the output of: openssl rand -base64 32");
    return webhook_finish_url(webhook, WEBHOOK_TIMEOUT_MS, node, reader);
}

const struct section webhook_section = {webhook_settings, sizeof(struct webhook), .title = "Webhook",
                                        .finish = finish_webhook};

#define AT(field) offsetof(struct config_jobs, field)
static const struct setting jobs_settings[] = {
    {"max_running", SETTING_COUNT, AT(max_running), .preset = "1024",
     .help = "Jobs at once, over all projects. With 0, jobs are accepted and none is started."},
    {"max_queued", SETTING_COUNT, AT(max_queued), .preset = "100000",
     .help = "Unfinished jobs for each project. More get 429."},
    {"max_stored_bytes", SETTING_BYTES, AT(max_stored_bytes), .preset = "10GiB",
     .help =
         "Each project's files, and its jobs' inputs, results and events, for as long as they are kept. More "
         "gets 429."},
    {"deliveries", SETTING_COUNT, AT(deliveries), .preset = "5", .least = 1, .most = 1000,
     .help = "How often a job is run before it is a dead letter. Each run has its model's retries."},
    {"lease", SETTING_DURATION, AT(lease_ms), .preset = "30s", .least = 1000, .most = DAY_MS,
     .help = "How long a thread may be stalled before its jobs are taken back. It does not limit how long a "
             "job runs."},
    {"backoff", SETTING_DURATION, AT(backoff_ms), .preset = "5s", .least = 1, .most = DAY_MS,
     .help = "Before a job that failed is run again. It grows fourfold each time, and is jittered."},
    {"max_backoff", SETTING_DURATION, AT(max_backoff_ms), .preset = "10m", .least = 1, .most = DAY_MS,
     .help = "The most that it grows to."},
    {"retention", SETTING_DURATION, AT(retention_ms), .preset = "7d", .least = 1000, .most = 36500 * DAY_MS,
     .help = "How long a job is kept after its end, and a file after its upload or its last batch."},
    {"token_lifetime", SETTING_DURATION, AT(token_ms), .preset = "15m", .least = 1, .most = DAY_MS,
     .help = "How long a browser's token can open a job's events."},
    {"batch_concurrency", SETTING_COUNT, AT(batch_concurrency), .preset = "32", .least = 1, .most = 4096,
     .help = "Lines at once, for a batch that doesn't say."},
    {"webhooks", SETTING_MAP, AT(webhooks), .of = &webhook_section,
     .help = "What a job may ask to be told, by name."},
    {0},
};
#undef AT

const struct section jobs_section = {.settings = jobs_settings};

const struct webhook *config_find_webhook(const struct config *config, struct str name) {
    ARRAY_EACH (webhook, config->jobs.webhooks)
        if (str_equal(webhook->name, name))
            return webhook;
    return NULL;
}
