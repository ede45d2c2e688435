/* Filling the ledger from the journal. Any node may, and a page counts only if nobody has taken it meanwhile.
 *
 *   holds, orphans        hashes of records, by id
 *   resolved              the ids of orphans that an admin has ended, by when
 *   sheet:N               the settled attempts of a second
 *   anomalies             records, by time
 *   spans:D:L, sums:D:L:S for each detail and length of span: those that have sums, and the sums by label
 *   retentions            a hash: when attempts were last written under each length of retention
 *   mark:N                a label
 */
#include <inttypes.h>

#include "cluster/internal.h"

enum {
    POSTED_PAGE = 1024,     /* entries */
    UNEXPORTED_MS = 600000, /* how much of the journal stays, for a node or an export that is late */
};

/* For as long as reap.lua remembers a node, which may only be paused and then has bills of its own. */
#define RESOLVED_MS (7 * LEDGER_DAY_MS)

/* What one label has spent in one minute. */
struct spending {
    struct str label;
    int64_t start_ms;
    struct tally tally;
};

struct sum_place {
    int64_t detail, span_ms, start_ms;
};

struct sum {
    struct sum_place place;
    struct str label;
    int64_t numbers[SUM_FIELDS];
};

struct sheet {
    int64_t number;
    struct buf records;
};

/* NULL after a failure. */
static void *find_or_add(struct posting *posting, struct map *map, struct str key, size_t size) {
    void *value = map_find_or_add(map, &posting->space, key, size);
    posting->has_failed |= !value;
    return value;
}

void posting_add_sum(struct posting *posting, enum detail detail, int64_t span_ms, int64_t start_ms,
                     struct str label, const int64_t numbers[SUM_FIELDS]) {
    struct sum_place place = {detail, span_ms, start_ms - start_ms % span_ms};
    struct buf key = {0};
    buf_append(&key, BYTES_OF(place));
    buf_append(&key, label);
    posting->has_failed |= key.failure != BUF_OK;
    struct sum *sum = find_or_add(posting, &posting->sums, buf_str(&key), sizeof *sum);
    buf_release(&key);
    if (!sum)
        return;
    sum->place = place;
    posting->has_failed |= !sum->label.at && !(sum->label = arena_copy(&posting->space, label)).at;
    sum_add(sum->numbers, numbers);
}

static int64_t forgotten_ms(const struct posting *posting) {
    return posting->now_ms - posting->cluster->settings->call_retention_ms - LEDGER_HOUR_MS;
}

static void spread(struct posting *posting, struct spending *spending) {
    struct label label;
    int64_t numbers[SUM_FIELDS];
    sum_from_tally(numbers, 0, &spending->tally);
    spending->tally = (struct tally){0};
    posting->has_failed |= !label_decode(spending->label, &label);
    for (enum detail detail = DETAIL_USER; detail != DETAIL_PLAIN && !posting->has_failed;) {
        struct buf encoded = {0};
        label_encode(&encoded, &label);
        posting->has_failed |= encoded.failure != BUF_OK;
        detail = label_coarsen(&label);
        for (size_t i = 0; i < LEDGER_SPANS && !posting->has_sums_already; i++)
            if (ledger_has_span(detail, ledger_span_ms[i]))
                posting_add_sum(posting, detail, ledger_span_ms[i], spending->start_ms, buf_str(&encoded),
                                numbers);
        if (detail == DETAIL_PLAIN && spending->start_ms >= forgotten_ms(posting))
            posting_add_sum(posting, detail, RECENT_SPAN_MS, spending->start_ms, buf_str(&encoded), numbers);
        buf_release(&encoded);
    }
}

/* `whole` is a record with its length. */
static void add_attempt(struct posting *posting, struct str whole, const struct entry *entry,
                        struct str label) {
    int64_t number = sheet_of(entry->id), start_ms = entry->at_ms - entry->at_ms % RECENT_SPAN_MS;
    struct sheet *sheet = find_or_add(posting, &posting->sheets, BYTES_OF(number), sizeof *sheet);
    struct spending *spending = find_or_add(posting, &posting->labels, label, sizeof *spending);
    if (!sheet || !spending)
        return;
    sheet->number = number;
    buf_append(&sheet->records, whole);
    if (spending->label.at && spending->start_ms != start_ms)
        spread(posting, spending);
    spending->label = label;
    spending->start_ms = start_ms;
    struct tally tally = entry_tally(entry);
    tally_add(&spending->tally, &tally);
    if (entry->flags & (ENTRY_PASSED_HOLD | ENTRY_PASSED_GUARD))
        CHANGE(&posting->changes, "ZADD", KEY(posting->cluster->admit, "anomalies"),
               NUMERAL(entry->id >> ID_TIME_SHIFT), whole);
}

static void note_resolved(struct posting *posting, int64_t id) {
    struct str key = KEY(posting->cluster->admit, "resolved");
    CHANGE(&posting->changes, "ZADD", key, NUMERAL(posting->now_ms), NUMERAL(id));
    CHANGE(&posting->changes, "ZREMRANGEBYSCORE", key, STR("-inf"), NUMERAL(posting->now_ms - RESOLVED_MS));
}

/* Most holds are settled in the page that brings them, and are never written. */
static void add_record(struct posting *posting, struct str whole, struct str record, bool is_orphan) {
    struct str admit = posting->cluster->admit, id = record_key(record), label;
    struct entry entry;
    if (is_orphan) {
        CHANGE(&posting->changes, "HDEL", KEY(admit, "holds"), id);
        CHANGE(&posting->changes, "HSET", KEY(admit, "orphans"), id, whole);
    } else if (record_is_hold(record)) {
        posting->has_failed |= !map_put(&posting->holds, id, (void *)whole.at);
    } else if (!record_decode(record, &entry, &label)) {
        posting->has_failed = true;
    } else if (entry.ending == RECORD_OF_MARK) {
        CHANGE(&posting->changes, "SET", KEY(admit, "mark:%" PRIx64, entry.id), label, STR("PXAT"),
               NUMERAL(entry.at_ms + posting->state_retention_ms));
    } else {
        if (entry.ending != RECORD_OF_VOID)
            add_attempt(posting, whole, &entry, label);
        if (entry.ending == ENDING_CRASHED && !posting->has_sums_already)
            note_resolved(posting, entry.id);
        if (!(entry.flags & ENTRY_CACHED) && !map_take(&posting->holds, id) && !posting->has_sums_already) {
            CHANGE(&posting->changes, "HDEL", KEY(admit, "holds"), id);
            CHANGE(&posting->changes, "HDEL", KEY(admit, "orphans"), id);
        }
    }
}

void posting_add(struct posting *posting, struct str records, bool are_orphans) {
    const char *front = records.at;
    for (struct str record; record_take(&records, &record); front = records.at)
        add_record(posting, str_between(front, records.at), record, are_orphans);
    posting->has_failed |= records.len > 0;
}

static void write_holds(struct posting *posting) {
    MAP_EACH (const char, front, &posting->holds) {
        struct str rest = {front, RECORD_MOST_BYTES}, record;
        record_take(&rest, &record);
        CHANGE(&posting->changes, "HSET", KEY(posting->cluster->admit, "holds"), record_key(record),
               str_between(front, str_end(record)));
    }
}

static int64_t expiry_ms(const struct posting *posting) {
    return posting->now_ms + posting->cluster->settings->call_retention_ms + LEDGER_HOUR_MS;
}

static void write_sheets(struct posting *posting) {
    struct str admit = posting->cluster->admit;
    MAP_EACH (struct sheet, sheet, &posting->sheets) {
        struct str key = KEY(admit, "sheet:%" PRId64, sheet->number);
        CHANGE(&posting->changes, "APPEND", key, buf_str(&sheet->records));
        CHANGE(&posting->changes, "PEXPIREAT", key, NUMERAL(expiry_ms(posting)));
        changes_release_word(&posting->changes, &sheet->records);
    }
}

static struct str sums_key(struct key_text *space, const struct posting *posting, struct sum_place place) {
    return key_format(space, posting->cluster->admit, SUMS_KEY, place.detail, place.span_ms, place.start_ms);
}

/* Minutes and users' quarter hours are nearly as many as calls, and go when those do. */
static void list_span(struct posting *posting, struct str key, struct sum_place place) {
    struct str spans = KEY(posting->cluster->admit, SPANS_KEY, place.detail, place.span_ms);
    CHANGE(&posting->changes, "ZADD", spans, NUMERAL(place.start_ms), NUMERAL(place.start_ms));
    if (place.span_ms != (place.detail == DETAIL_USER ? CALENDAR_SLOT_MS : RECENT_SPAN_MS))
        return;
    CHANGE(&posting->changes, "PEXPIREAT", key, NUMERAL(expiry_ms(posting)));
    CHANGE(&posting->changes, "ZREMRANGEBYSCORE", spans, STR("-inf"), NUMERAL(forgotten_ms(posting)));
}

static void write_sums(struct posting *posting, struct redis *redis) {
    struct key_text space;
    MAP_EACH (struct sum, sum, &posting->sums)
        REDIS_SEND(redis, "HGET", sums_key(&space, posting, sum->place), sum->label);
    MAP_EACH (struct sum, sum, &posting->sums) {
        int64_t before[SUM_FIELDS];
        struct buf packed = {0};
        struct str key = sums_key(&space, posting, sum->place);
        bool is_new = !pack_read(reply_text(redis_take(redis)), before, SUM_FIELDS, NULL, 0);
        if (!is_new)
            sum_add(sum->numbers, before);
        pack_write(&packed, sum->numbers, SUM_FIELDS, NULL, 0);
        CHANGE(&posting->changes, "HSET", key, sum->label, buf_str(&packed));
        changes_release_word(&posting->changes, &packed);
        if (is_new)
            list_span(posting, key, sum->place);
    }
}

static void note_retention(struct posting *posting, int64_t retention_ms, int64_t last_used_ms) {
    CHANGE(&posting->changes, "HSET", KEY(posting->cluster->admit, "retentions"), NUMERAL(retention_ms),
           NUMERAL(last_used_ms));
}

void posting_add_pruned(struct posting *posting, int64_t before_ms) {
    note_retention(posting, 0, before_ms - 1);
}

void posting_finish(struct posting *posting, struct redis *redis) {
    MAP_EACH (struct spending, spending, &posting->labels)
        spread(posting, spending);
    if (posting->has_failed)
        redis_fail(redis, "out of memory, or a record in the journal is malformed");
    write_holds(posting);
    write_sheets(posting);
    write_sums(posting, redis);
    if (posting->sheets.used)
        note_retention(posting, posting->cluster->settings->call_retention_ms, posting->now_ms);
    struct map *maps[] = {&posting->holds, &posting->labels, &posting->sums, &posting->sheets};
    for (size_t i = 0; i < COUNT_OF(maps); i++)
        map_release(maps[i]);
    arena_release(&posting->space);
}

enum effect ledger_post(struct shared *shared) {
    struct redis *redis = &shared->redis;
    const struct cluster *cluster = shared->cluster;
    for (;; redis_forget(redis)) {
        struct str filled = reply_text(REDIS_ASK(redis, "HGET", cluster->head, STR("filled")));
        const redisReply *page =
            REDIS_ASK(redis, "XRANGE", KEY(cluster->admit, "journal"), KEY(STR("("), "%.47s", filled.at),
                      STR("+"), STR("COUNT"), NUMERAL(POSTED_PAGE));
        if (!page->elements)
            return redis_is_well(redis) ? APPLIED : NOT_APPLIED;
        struct posting posting = {cluster, shared->store.settings.state_retention_ms,
                                  .now_ms = calendar_now_us() / 1000};
        for (size_t i = 0; i < page->elements; i++)
            posting_add(&posting, entry_records(page->element[i]), entry_has_orphans(page->element[i]));
        posting_finish(&posting, redis);
        CHANGE(&posting.changes, "HSET", cluster->head, STR("filled"),
               text_at(page->element[page->elements - 1], 0));
        enum effect effect = changes_apply(
            &posting.changes, redis,
            (struct condition){cluster->head, STR("filled"), filled, KEY(cluster->admit, "still")});
        if (effect != OUTDATED && (effect != APPLIED || page->elements < POSTED_PAGE))
            return effect;
    }
}

/* An export holds the journal back, but for no longer than calls are kept. */
void journal_trim(struct shared *shared) {
    struct redis *redis = &shared->redis;
    const struct cluster *cluster = shared->cluster;
    int64_t now_ms = calendar_now_us() / 1000;
    const redisReply *cursors = REDIS_ASK(redis, "HMGET", cluster->head, STR("filled"), STR("exported"));
    int64_t before_ms = now_ms - UNEXPORTED_MS;
    if (text_at(cursors, 1).len)
        before_ms = MIN(before_ms, MAX(number_at(cursors, 1), now_ms - cluster->settings->call_retention_ms));
    before_ms = MIN(before_ms, number_at(cursors, 0));
    /* The last entry before that stays: after a quiet spell, it is the one that every cursor names. */
    struct str journal = KEY(cluster->admit, "journal");
    const redisReply *last = REDIS_ASK(redis, "XREVRANGE", journal, NUMERAL(MAX(before_ms - 1, 0)), STR("-"),
                                       STR("COUNT"), STR("1"));
    if (last->elements)
        REDIS_ASK(redis, "XTRIM", journal, STR("MINID"), text_at(reply_at(last, 0), 0));
}
