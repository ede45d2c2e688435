/* Reading the ledger that is in Redis. posting.c has its keys. */
#include <stdlib.h>

#include "cluster/internal.h"

enum {
    KEYS_AT_ONCE = 64,
    ANOMALIES_AT_ONCE = 1000,
};

static struct redis_ledger *ledger_of(struct ledger *ledger) {
    return CONTAINER_OF(ledger, struct redis_ledger, base);
}

static void renew_stillness(struct redis_ledger *ledger) {
    if (!ledger->stilled_ms || steady_now_ms() - ledger->stilled_ms < STILL_MS / 4)
        return;
    ledger->stilled_ms = steady_now_ms();
    REDIS_ASK(ledger->redis, "PEXPIRE", KEY(ledger->cluster->admit, "still"), NUMERAL(STILL_MS));
}

/* Frees the replies, and says whether the scan goes on. */
static bool goes_on(struct scan *scan) {
    struct redis_ledger *ledger = ledger_of(scan->ledger);
    renew_stillness(ledger);
    redis_forget(ledger->redis);
    scan_insist(scan, !ledger->audited || !store_audit_is_unwanted(ledger->audited), "nobody waits for it");
    scan->is_done |= !redis_is_well(ledger->redis);
    return !scan->is_done;
}

static const redisReply *ask_for_spans(struct redis_ledger *ledger, int64_t detail, int64_t span_ms,
                                       struct window starts, int64_t count) {
    return REDIS_ASK(ledger->redis, "ZRANGEBYSCORE", KEY(ledger->cluster->admit, SPANS_KEY, detail, span_ms),
                     NUMERAL(starts.start_ms), NUMERAL(starts.end_ms - 1), STR("LIMIT"), STR("0"),
                     NUMERAL(count));
}

static void take_sums(struct scan *scan, const redisReply *sums, int64_t at_ms, sum_taker *take) {
    for (size_t i = 0; i < sums->elements && !scan->is_done; i += 2) {
        int64_t sum[SUM_FIELDS];
        const struct scanned_label *label = scan_label_named(scan, text_at(sums, i));
        scan_insist(scan, pack_read(text_at(sums, i + 1), sum, SUM_FIELDS, NULL, 0), "a sum is malformed");
        sum[SUM_LABEL] = label ? label->id : 0;
        if (!scan->is_done)
            take(scan, sum, at_ms);
    }
}

static void read_sums(struct scan *scan, int64_t span_ms, struct window window, enum detail detail,
                      sum_taker *take) {
    struct redis_ledger *ledger = ledger_of(scan->ledger);
    while (window.start_ms < window.end_ms && goes_on(scan)) {
        const redisReply *starts = ask_for_spans(ledger, detail, span_ms, window, KEYS_AT_ONCE);
        for (size_t i = 0; i < starts->elements; i++)
            REDIS_SEND(ledger->redis, "HGETALL",
                       KEY(ledger->cluster->admit, SUMS_KEY, (int64_t)detail, span_ms, number_at(starts, i)));
        for (size_t i = 0; i < starts->elements; i++)
            take_sums(scan, redis_take(ledger->redis), number_at(starts, i) + span_ms - 1, take);
        window.start_ms = starts->elements < KEYS_AT_ONCE ? NEVER : number_at(starts, KEYS_AT_ONCE - 1) + 1;
    }
}

static bool has_users_days(struct ledger *ledger, struct window starts) {
    return ask_for_spans(ledger_of(ledger), DETAIL_USER, LEDGER_DAY_MS, starts, 1)->elements;
}

static struct window read_extent(struct ledger *base) {
    struct redis_ledger *ledger = ledger_of(base);
    struct str key = KEY(ledger->cluster->admit, SPANS_KEY, (int64_t)DETAIL_PLAIN, CALENDAR_SLOT_MS);
    int64_t first_ms = number_at(REDIS_ASK(ledger->redis, "ZRANGE", key, STR("0"), STR("0")), 0);
    int64_t last_ms = number_at(REDIS_ASK(ledger->redis, "ZRANGE", key, STR("-1"), STR("-1")), 0);
    return (struct window){first_ms, last_ms ? last_ms + CALENDAR_SLOT_MS : 0};
}

/* Entries are gathered, since Redis gives them in no order. */

struct found {
    struct entry entry;
    struct scanned_label *label;
};

struct gathering {
    struct scan *scan;
    int64_t first_id, end_id;
    struct buf found;
};

static void gather(struct gathering *gathering, struct str records) {
    for (struct str record, label; !gathering->scan->is_done && record_take(&records, &record);) {
        struct found found;
        bool ok = record_decode(record, &found.entry, &label);
        scan_insist(gathering->scan, ok, "a record is malformed");
        if (ok && found.entry.id >= gathering->first_id && found.entry.id < gathering->end_id) {
            found.label = scan_label_named(gathering->scan, label);
            buf_append(&gathering->found, BYTES_OF(found));
        }
    }
}

static void gather_all(struct gathering *gathering, const redisReply *list) {
    for (size_t i = 0; i < list->elements; i++)
        gather(gathering, text_at(list, i));
}

static int compare_ids(const void *first, const void *second) {
    int64_t a = ((const struct found *)first)->entry.id, b = ((const struct found *)second)->entry.id;
    return (a > b) - (a < b);
}

static void hand_over(struct gathering *gathering, bool is_newest_first) {
    struct found *found = (void *)gathering->found.at;
    size_t count = gathering->found.len / sizeof *found;
    scan_insist(gathering->scan, !gathering->found.failure, "out of memory");
    if (count)
        qsort(found, count, sizeof *found, compare_ids);
    for (size_t i = 0; i < count && !gathering->scan->is_done; i++) {
        const struct found *each = &found[is_newest_first ? count - 1 - i : i];
        scan_visit_entry(gathering->scan, each->label, &each->entry);
    }
    buf_release(&gathering->found);
}

static void read_sheets(struct gathering *gathering) {
    struct redis_ledger *ledger = ledger_of(gathering->scan->ledger);
    int64_t end = MIN(sheet_of(gathering->end_id), calendar_now_us() / 1000 / SHEET_MS + KEYS_AT_ONCE) + 1;
    for (int64_t first = sheet_of(gathering->first_id); first < end && goes_on(gathering->scan);
         first += KEYS_AT_ONCE) {
        int64_t count = MIN(end - first, KEYS_AT_ONCE);
        for (int64_t i = 0; i < count; i++)
            REDIS_SEND(ledger->redis, "GET", KEY(ledger->cluster->admit, "sheet:%" PRId64, first + i));
        for (int64_t i = 0; i < count; i++) {
            gather(gathering, reply_text(redis_take(ledger->redis)));
            hand_over(gathering, false);
        }
    }
}

static void read_anomalies(struct gathering *gathering) {
    struct redis_ledger *ledger = ledger_of(gathering->scan->ledger);
    for (int64_t skipped = 0; goes_on(gathering->scan); skipped += ANOMALIES_AT_ONCE) {
        const redisReply *page =
            REDIS_ASK(ledger->redis, "ZREVRANGEBYSCORE", KEY(ledger->cluster->admit, "anomalies"),
                      NUMERAL(gathering->end_id >> ID_TIME_SHIFT), STR("-inf"), STR("LIMIT"),
                      NUMERAL(skipped), NUMERAL(ANOMALIES_AT_ONCE));
        gather_all(gathering, page);
        hand_over(gathering, true);
        if (page->elements < ANOMALIES_AT_ONCE)
            return;
    }
}

static void read_entries(struct scan *scan, enum rows rows, int64_t first_id, int64_t end_id) {
    struct redis_ledger *ledger = ledger_of(scan->ledger);
    struct gathering gathering = {scan, first_id, .end_id = end_id};
    if (rows == ROWS_OF_ATTEMPTS) {
        read_sheets(&gathering);
    } else if (rows == ROWS_OF_ANOMALIES) {
        read_anomalies(&gathering);
    } else {
        if (rows == ROWS_OF_HOLDS)
            gather_all(&gathering, REDIS_ASK(ledger->redis, "HVALS", KEY(ledger->cluster->admit, "holds")));
        gather_all(&gathering, REDIS_ASK(ledger->redis, "HVALS", KEY(ledger->cluster->admit, "orphans")));
        hand_over(&gathering, false);
    }
}

static void read_recent(struct scan *scan, int64_t since_ms) {
    read_sums(scan, RECENT_SPAN_MS, (struct window){since_ms - since_ms % RECENT_SPAN_MS, NEVER},
              DETAIL_PLAIN, scan_visit_sum);
}

static struct provenance trace(struct ledger *base, uint64_t mark) {
    struct redis_ledger *ledger = ledger_of(base);
    struct label label;
    struct str encoded =
        reply_text(REDIS_ASK(ledger->redis, "GET", KEY(ledger->cluster->admit, "mark:%" PRIx64, mark)));
    return label_decode(encoded, &label) ? label_provenance(&label) : (struct provenance){0};
}

static bool check(struct ledger *ledger, struct fault *fault) {
    return redis_check(ledger_of(ledger)->redis, fault);
}

/* Keys expire by the retention that they were written under, whatever the setting has become. */
bool ledger_read_pruned(struct redis_ledger *ledger, struct fault *fault) {
    const redisReply *retentions =
        REDIS_ASK(ledger->redis, "HGETALL", KEY(ledger->cluster->admit, "retentions"));
    int64_t now_ms = calendar_now_us() / 1000;
    int64_t before_ms = now_ms - ledger->cluster->settings->call_retention_ms;
    for (size_t i = 0; i < retentions->elements; i += 2) {
        int64_t retention_ms = number_at(retentions, i), last_used_ms = number_at(retentions, i + 1);
        before_ms = MAX(before_ms, MIN(now_ms - retention_ms, last_used_ms + CALENDAR_SLOT_MS));
    }
    ledger->base.pruned_ms = MAX(before_ms - before_ms % CALENDAR_SLOT_MS, 0);
    return redis_check(ledger->redis, fault);
}

const struct ledger_ops redis_ledger_ops = {read_sums, has_users_days, read_recent, read_entries,
                                            NULL,      read_extent,    trace,       check};
