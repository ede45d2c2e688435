#include "store/scan.h"

#define NO_MEMORY "out of memory"

const int64_t ledger_span_ms[LEDGER_SPANS] = {CALENDAR_SLOT_MS, LEDGER_HOUR_MS, LEDGER_DAY_MS,
                                              32 * LEDGER_DAY_MS};

bool ledger_has_span(enum detail detail, int64_t span_ms) {
    return detail != DETAIL_USER || span_ms != LEDGER_HOUR_MS;
}

enum detail label_coarsen(struct label *label) {
    struct str *parts = label->parts;
    enum detail detail = parts[LABEL_USER].len  ? DETAIL_USER
                         : parts[LABEL_TAG].len ? DETAIL_TAG
                                                : DETAIL_PLAIN;
    parts[detail == DETAIL_USER ? LABEL_USER : LABEL_TAG].len = 0;
    return detail;
}

void sum_from_tally(int64_t sum[SUM_FIELDS], int64_t label, const struct tally *tally) {
    memcpy(sum,
           (int64_t[SUM_FIELDS]){label, saturate(tally->pico_usd / PICO_PER_MICRO),
                                 (int64_t)(tally->pico_usd % PICO_PER_MICRO), tally->calls,
                                 tally->input_tokens, tally->output_tokens, tally->cache_hits,
                                 saturate(tally->saved_pico_usd / PICO_PER_MICRO),
                                 (int64_t)(tally->saved_pico_usd % PICO_PER_MICRO)},
           sizeof(int64_t[SUM_FIELDS]));
}

void sum_add(int64_t sum[SUM_FIELDS], const int64_t more[SUM_FIELDS]) {
    for (int i = SUM_LABEL + 1; i < SUM_FIELDS; i++)
        if (__builtin_add_overflow(sum[i], more[i], &sum[i]))
            sum[i] = INT64_MAX;
}

void scan_insist(struct scan *scan, bool ok, const char *failure) {
    if (ok)
        return;
    scan->is_done = true;
    scan->failure = scan->failure ? scan->failure : failure;
}

/* A label's place in an array that grows with zeros; or NULL after a failure. */
static void *place_of(struct scan *scan, struct buf *array, int64_t id, size_t size) {
    size_t end = ((size_t)id + 1) * size;
    if (id > 0 && end > array->len && buf_reserve(array, end - array->len)) {
        memset(array->at + array->len, 0, end - array->len);
        array->len = end;
    }
    if (id > 0 && !array->failure)
        return array->at + end - size;
    scan_insist(scan, false, "out of memory, or a row has no label");
    return NULL;
}

struct scanned_label *scan_label(struct scan *scan, int64_t id) {
    struct scanned_label **slot = place_of(scan, &scan->labels, id, sizeof(void *));
    if (!slot || *slot)
        return slot ? *slot : NULL;
    struct scanned_label *found = arena_alloc(&scan->space, sizeof *found);
    *slot = found && scan->ledger->ops->label(scan, id, &found->label) ? found : NULL;
    scan_insist(scan, *slot, "out of memory, or a row has no label");
    return *slot;
}

struct scanned_label *scan_label_named(struct scan *scan, struct str encoded) {
    struct scanned_label *found = map_get(&scan->labels_by_encoding, encoded);
    if (found)
        return found;
    int64_t id = (int64_t)scan->labels_by_encoding.used + 1;
    struct scanned_label **slot = place_of(scan, &scan->labels, id, sizeof(void *));
    found = slot ? arena_alloc(&scan->space, sizeof *found) : NULL;
    encoded = arena_copy(&scan->space, encoded);
    if (!found || !encoded.at || !label_decode(encoded, &found->label) ||
        !map_put(&scan->labels_by_encoding, encoded, found)) {
        scan_insist(scan, false, "out of memory, or a label is malformed");
        return NULL;
    }
    found->id = id;
    return *slot = found;
}

bool scan_finish(struct scan *scan, struct fault *fault) {
    buf_release(&scan->labels);
    map_release(&scan->labels_by_encoding);
    buf_release(&scan->totals);
    buf_release(&scan->places);
    arena_release(&scan->space);
    return scan->ledger->ops->check(scan->ledger, fault) &&
           (!scan->failure || FAIL(fault, FAULT_STORE, "cannot read the ledger: %s", scan->failure));
}

void scan_visit_entry(struct scan *scan, struct scanned_label *label, const struct entry *entry) {
    if (label)
        scan_insist(scan, scan->entry(scan, label, entry), NO_MEMORY);
}

void scan_visit_sum(struct scan *scan, const int64_t sum[SUM_FIELDS], int64_t at_ms) {
    struct scanned_label *label = scan_label(scan, sum[SUM_LABEL]);
    struct tally tally = {
        .pico_usd = (int128)sum[SUM_MICRO_USD] * PICO_PER_MICRO + sum[SUM_PICO_USD],
        .calls = sum[SUM_CALLS],
        .input_tokens = sum[SUM_INPUT_TOKENS],
        .output_tokens = sum[SUM_OUTPUT_TOKENS],
        .cache_hits = sum[SUM_CACHE_HITS],
        .saved_pico_usd = (int128)sum[SUM_SAVED_MICRO_USD] * PICO_PER_MICRO + sum[SUM_SAVED_PICO_USD],
    };
    if (label)
        scan_insist(scan, scan->tally(scan, label, at_ms, &tally), NO_MEMORY);
}

struct total {
    int64_t sum[SUM_FIELDS];
    int64_t at_ms;
};

#define SKIPPED UINT32_MAX

/* This touches far less memory than a visitor would. */
static void add_to_total(struct scan *scan, const int64_t sum[SUM_FIELDS], int64_t at_ms) {
    uint32_t *place = place_of(scan, &scan->places, sum[SUM_LABEL], sizeof *place);
    if (!place || *place == SKIPPED)
        return;
    if (!*place) {
        struct total fresh = {.sum[SUM_LABEL] = sum[SUM_LABEL]};
        buf_append(&scan->totals, BYTES_OF(fresh));
        if (scan->totals.failure)
            return;
        *place = (uint32_t)(scan->totals.len / sizeof fresh);
    }
    struct total *total = (struct total *)(void *)scan->totals.at + *place - 1;
    total->at_ms = at_ms;
    sum_add(total->sum, sum);
}

static void visit_totals(struct scan *scan) {
    const struct total *totals = (void *)scan->totals.at;
    scan_insist(scan, !scan->totals.failure, NO_MEMORY);
    for (size_t i = 0; i < scan->totals.len / sizeof *totals; i++) {
        int64_t id = totals[i].sum[SUM_LABEL];
        if (!scan->is_done)
            scan_visit_sum(scan, totals[i].sum, totals[i].at_ms);
        const struct scanned_label *label = scan_label(scan, id);
        ((uint32_t *)(void *)scan->places.at)[id] = label && label->is_skipped ? SKIPPED : 0;
    }
    scan->totals.len = 0;
}

/* Users' days are kept for good, and show whether there were quarter hours to lose. */
static bool lacks_users(struct ledger *ledger, struct window window) {
    return window.start_ms < ledger->pruned_ms &&
           ledger->ops->has_users_days(ledger, (struct window){window.start_ms - LEDGER_DAY_MS + 1,
                                                               MIN(window.end_ms, ledger->pruned_ms)});
}

static void scan_span(struct scan *scan, int64_t span_ms, struct window window, enum detail detail,
                      sum_taker *take) {
    if (detail == DETAIL_USER && span_ms == CALENDAR_SLOT_MS && lacks_users(scan->ledger, window))
        scan->is_done = scan->was_pruned = true;
    scan->ledger->ops->sums(scan, span_ms, window, detail, take);
}

/* Covers the middle of the window with spans of one length, and its ends with shorter ones. */
static void cover(struct scan *scan, size_t level, struct window window, enum detail detail) {
    if (window.start_ms >= window.end_ms)
        return;
    int64_t span_ms = ledger_span_ms[level];
    struct window middle = {roundup(window.start_ms, span_ms), window.end_ms - window.end_ms % span_ms};
    if (level == 0) {
        scan_span(scan, span_ms, window, detail, add_to_total);
    } else if (middle.start_ms >= middle.end_ms || !ledger_has_span(detail, span_ms)) {
        cover(scan, level - 1, window, detail);
    } else {
        cover(scan, level - 1, (struct window){window.start_ms, middle.start_ms}, detail);
        scan_span(scan, span_ms, middle, detail, add_to_total);
        cover(scan, level - 1, (struct window){middle.end_ms, window.end_ms}, detail);
    }
}

void scan_sums(struct scan *scan, struct window window, enum detail detail) {
    window.end_ms = MIN(window.end_ms, INT64_MAX / 2);
    cover(scan, LEDGER_SPANS - 1, window, detail);
    visit_totals(scan);
}

void scan_recent(struct scan *scan, int64_t since_ms) {
    int64_t kept_from_ms = scan->ledger->pruned_ms;
    scan_span(scan, CALENDAR_SLOT_MS, (struct window){since_ms - since_ms % CALENDAR_SLOT_MS, kept_from_ms},
              DETAIL_PLAIN, scan_visit_sum);
    scan->ledger->ops->recent(scan, MAX(since_ms, kept_from_ms));
}

void scan_attempts(struct scan *scan, int64_t first_id, int64_t end_id) {
    scan->ledger->ops->entries(scan, ROWS_OF_ATTEMPTS, first_id, end_id);
}

void scan_holds(struct scan *scan, int64_t first_id, int64_t end_id) {
    scan->ledger->ops->entries(scan, ROWS_OF_HOLDS, first_id, end_id);
}

void scan_orphans(struct scan *scan, int64_t first_id) {
    scan->ledger->ops->entries(scan, ROWS_OF_ORPHANS, first_id, INT64_MAX);
}

void scan_anomalies(struct scan *scan, int64_t end_id) {
    scan->ledger->ops->entries(scan, ROWS_OF_ANOMALIES, 0, end_id);
}
