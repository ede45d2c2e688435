/* An export reads the journal, as nodes do, and keeps its place in Redis. */
#include "base/log.h"
#include "cluster/internal.h"
#include "cluster/transfer.h"

static void export_records(struct exporter exporter, struct str records) {
    for (struct str record, encoded; record_take(&records, &record);) {
        struct entry entry;
        struct label label;
        if (record_decode(record, &entry, &encoded) && label_decode(encoded, &label) &&
            entry.ending != ENDING_NONE && entry.ending < RECORD_OF_MARK)
            exporter.take(exporter.context, &label, &entry);
    }
}

bool cluster_export(struct cluster *cluster, struct redis *redis, struct exporter exporter,
                    struct fault *fault) {
    for (size_t count = JOURNAL_PAGE; count == JOURNAL_PAGE;) {
        const redisReply *head = REDIS_ASK(redis, "HMGET", cluster->head, STR("format"), STR("exported"));
        struct str cursor = text_at(head, 1);
        if (number_at(head, 0) != CLUSTER_FORMAT)
            redis_fail(redis, "it has no cluster under \"%s\", or one of a newer Weir",
                       cluster->settings->prefix.at);
        const redisReply *page =
            REDIS_ASK(redis, "XRANGE", KEY(cluster->admit, "journal"), cursor.len ? cursor : STR("-"),
                      STR("+"), STR("COUNT"), NUMERAL(JOURNAL_PAGE));
        count = page->elements;
        size_t first = str_equal(text_at(reply_at(page, 0), 0), cursor);
        if (count && cursor.len && !first)
            LOG(LOG_WARN,
                "the last export was more than redis.call_retention ago, so some calls since are missing");
        for (size_t i = first; i < count; i++)
            export_records(exporter, entry_records(page->element[i]));
        if (count > first && !exporter.keep(exporter.context, fault))
            return false;
        if (count > first)
            REDIS_ASK(redis, "HSET", cluster->head, STR("exported"), text_at(page->element[count - 1], 0));
        if (!redis_check(redis, fault))
            return false;
    }
    return true;
}
