#include "observe/alarms.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/json_write.h"
#include "base/log.h"
#include "observe/post.h"

enum {
    MOST_ALARMS = 100000,
    MOST_TRIES = 12, /* with twice the rest after each, which comes to over half an hour */
    FIRST_REST_MS = 1000,
    CLAIM_MS = 30000, /* a node that dies before it has sent an alert keeps the others from it for so long */
};

struct alarm {
    struct digest_text key;
    int64_t until_ms;
    /* Until it has been sent. */
    struct buf body;
    struct digest destination;
    int64_t due_ms, tries;
};

static struct alarm *add_alarm(struct alarms *alarms, const struct digest_text *key, int64_t until_ms) {
    struct alarm *alarm = alarms->raised.used < MOST_ALARMS ? calloc(1, sizeof *alarm) : NULL;
    if (alarm)
        *alarm = (struct alarm){*key, .until_ms = until_ms};
    if (alarm && map_put(&alarms->raised, str_from(alarm->key.text), alarm))
        return alarm;
    free(alarm);
    return NULL;
}

/* The file has a line for each that was sent: its key, and when that lapses. */

static void load(struct alarms *alarms) {
    struct buf text = {0};
    buf_read_file(&text, alarms->path);
    for (struct str lines = buf_str(&text); lines.len;) {
        struct str line = str_take_until(&lines, '\n'), name = str_take_until(&line, ' ');
        struct digest_text key = {""};
        int64_t until_ms;
        if (name.len == sizeof key.text - 1 && str_to_count(line, &until_ms) &&
            !map_get(&alarms->raised, name)) {
            memcpy(key.text, name.at, name.len);
            add_alarm(alarms, &key, until_ms);
        }
    }
    buf_release(&text);
}

static void save(const struct alarms *alarms) {
    char draft[PATH_MAX + 4];
    snprintf(draft, sizeof draft, "%s.new", alarms->path);
    FILE *file = fopen(draft, "we");
    MAP_EACH (struct alarm, alarm, &alarms->raised)
        if (file && !alarm->body.len)
            fprintf(file, "%s %" PRId64 "\n", alarm->key.text, alarm->until_ms);
    if (!file || fclose(file) != 0 || rename(draft, alarms->path) != 0)
        LOG(LOG_WARN, "cannot write %s, so a restart may repeat alerts: %s", alarms->path, strerror(errno));
}

/* A map borrows the keys of entries that were emptied, so it is made anew. */
static void forget_lapsed(struct alarms *alarms, int64_t now_ms) {
    struct map kept = {0};
    MAP_EACH (struct alarm, alarm, &alarms->raised) {
        bool is_wanted = now_ms < alarm->until_ms || (alarm->body.len && now_ms != INT64_MAX);
        if (!is_wanted || !map_put(&kept, str_from(alarm->key.text), alarm)) {
            buf_release(&alarm->body);
            free(alarm);
        }
    }
    map_release(&alarms->raised);
    alarms->raised = kept;
}

void alarms_init(struct alarms *alarms, struct observer *observer, const struct cluster *cluster,
                 const char *data_dir) {
    *alarms = (struct alarms){observer, .cluster = cluster};
    snprintf(alarms->path, sizeof alarms->path, "%s/alerts.sent", data_dir);
    if (cluster)
        redis_init(&alarms->redis, &cluster->settings->server);
    load(alarms);
    forget_lapsed(alarms, calendar_now_us() / 1000);
}

void alarms_fini(struct alarms *alarms) {
    forget_lapsed(alarms, INT64_MAX);
    redis_fini(&alarms->redis);
}

/* Slack reads these three as markup, by which a name could call a whole channel. */
static void write_for_slack(struct buf *out, struct str message) {
    struct buf text = {0};
    buf_append(&text, STR("Weir: "));
    for (const char *at = message.at; at < str_end(message); at++)
        buf_append(&text, *at == '&'   ? STR("&amp;")
                          : *at == '<' ? STR("&lt;")
                          : *at == '>' ? STR("&gt;")
                                       : (struct str){at, 1});
    json_put_text(out, "text", buf_str(&text));
    json_put_flag(out, "mrkdwn", false);
    buf_release(&text);
}

static void raise_for(struct alarms *alarms, const struct webhook *to, const struct alert *alert) {
    struct digester digester;
    digester_init(&digester);
    digester_add_field(&digester, to->url);
    digester_add_field(&digester, str_from(alert->type));
    digester_add_field(&digester, alert->subject);
    struct digest digest = digester_finish(&digester);
    struct digest_text key = digest_format(&digest);
    struct alarm *alarm =
        map_get(&alarms->raised, str_from(key.text)) ? NULL : add_alarm(alarms, &key, alert->until_ms);
    if (!alarm || !alert->message.len)
        return;
    alarm->destination = digest_of(to->url);
    json_open(&alarm->body, NULL, '{');
    if (to->key.len) {
        json_put_text(&alarm->body, "type", str_from(alert->type));
        json_put_time(&alarm->body, "timestamp", calendar_now_us() / 1000);
        json_put_text(&alarm->body, "message", alert->message);
        json_put_raw(&alarm->body, "data", alert->data);
    } else {
        write_for_slack(&alarm->body, alert->message);
    }
    json_close(&alarm->body, '}');
}

void alarms_raise(struct alarms *alarms, const struct config_alerts *settings, const struct alert *alert) {
    ARRAY_EACH (to, settings->webhooks)
        raise_for(alarms, to, alert);
    ARRAY_EACH (to, settings->slack)
        raise_for(alarms, to, alert);
}

static const struct webhook *find_destination(const struct config_alerts *settings,
                                              const struct alarm *alarm) {
    for (size_t i = 0; i < settings->webhooks.count + settings->slack.count; i++) {
        const struct webhook *to = i < settings->webhooks.count
                                       ? &settings->webhooks.at[i]
                                       : &settings->slack.at[i - settings->webhooks.count];
        struct digest digest = digest_of(to->url);
        if (digest_equal(&digest, &alarm->destination))
            return to;
    }
    return NULL;
}

enum claim_result {
    OURS,
    BEING_SENT,
    SENT,
};

#define ALARM_KEY(alarms, alarm) KEY((alarms)->cluster->admit, "alert:%s", (alarm)->key.text)

/* Without Redis it is ours: twice is better than never. */
static enum claim_result claim(struct alarms *alarms, struct alarm *alarm) {
    if (!alarms->cluster)
        return OURS;
    struct redis *redis = &alarms->redis;
    struct str node = alarms->cluster->node_name;
    struct str holder = reply_text(REDIS_ASK(redis, "SET", ALARM_KEY(alarms, alarm), node, STR("NX"),
                                             STR("GET"), STR("PX"), KEY(STR(""), "%d", CLAIM_MS)));
    enum claim_result result = !holder.len || str_equal(holder, node) ? OURS : BEING_SENT;
    if (str_take_prefix(&holder, STR("until ")) && str_to_count(holder, &alarm->until_ms))
        result = SENT;
    redis_check(redis, &(struct fault){0});
    return result;
}

static void tell_peers(struct alarms *alarms, const struct alarm *alarm) {
    if (!alarms->cluster)
        return;
    (void)REDIS_ASK(&alarms->redis, "SET", ALARM_KEY(alarms, alarm),
                    KEY(STR(""), "until %" PRId64, alarm->until_ms), STR("PXAT"),
                    KEY(STR(""), "%" PRId64, alarm->until_ms));
    redis_check(&alarms->redis, &(struct fault){0});
}

static bool deliver(const struct webhook *to, const struct alarm *alarm) {
    struct buf head = {0};
    struct fault fault;
    char id[64];
    snprintf(id, sizeof id, "msg_%.24s%" PRIx64, alarm->key.text, (uint64_t)alarm->until_ms);
    post_begin(&head, to, "application/json", id, buf_str(&alarm->body));
    bool ok = post_send(to, &head, buf_str(&alarm->body), STR(""), &fault) / 100 == 2;
    if (!ok)
        LOG(LOG_WARN, "an alert has not arrived: \"%s\" %s", to->name.at, fault.message);
    buf_release(&head);
    return ok;
}

/* Returns whether it is done with. */
static bool try_to_send(struct alarms *alarms, const struct webhook *to, struct alarm *alarm) {
    enum claim_result result = claim(alarms, alarm);
    if (result != OURS)
        return result == SENT;
    if (!alarm->body.failure && deliver(to, alarm)) {
        tell_peers(alarms, alarm);
        return true;
    }
    int64_t due_ms = steady_now_ms() + ((int64_t)FIRST_REST_MS << alarm->tries);
    MAP_EACH (struct alarm, other,
              &alarms->raised) /* or each would hold up the other destinations in its turn */
        if (digest_equal(&other->destination, &alarm->destination))
            other->due_ms = due_ms;
    if (++alarm->tries < MOST_TRIES)
        return false;
    observer_count_loss(alarms->observer, "alerts", 1);
    alarm->until_ms = 0; /* so it is raised anew if it still holds */
    return true;
}

void alarms_send(struct alarms *alarms, const struct config_alerts *settings, const atomic_bool *is_closing) {
    bool has_news = false;
    MAP_EACH (struct alarm, alarm, &alarms->raised) {
        if (!alarm->body.len || steady_now_ms() < alarm->due_ms || *is_closing)
            continue;
        const struct webhook *to = find_destination(settings, alarm);
        if (!to || try_to_send(alarms, to, alarm)) {
            buf_release(&alarm->body);
            has_news = true;
        }
    }
    forget_lapsed(alarms, calendar_now_us() / 1000);
    if (has_news)
        save(alarms);
}
