#include "store/report.h"

#include <stdlib.h>
#include <sys/param.h>

struct reporter {
    struct scan scan;
    struct report *report;
    struct map rows; /* by period and encoded label */
    struct buf key;
    int64_t start_ms; /* of the period being read */
    bool failed;
};

/* The rows of one period that a label counts in. Either is NULL if the report leaves it out. */
struct placing {
    int64_t start_ms;
    struct report_row *own, *untagged;
};

static struct report_row *find_row(struct reporter *reporter, struct label label, int64_t start_ms) {
    struct report *report = reporter->report;
    for (unsigned part = 0; part < LABEL_PARTS; part++) {
        if (report->only.parts[part].at && !str_equal(report->only.parts[part], label.parts[part]))
            return NULL;
        label.parts[part].len = report->groups_by[part] ? label.parts[part].len : 0;
    }
    reporter->key.len = 0;
    buf_append(&reporter->key, BYTES_OF(start_ms));
    label_encode(&reporter->key, &label);
    struct report_row *row = reporter->key.failure ? NULL : map_get(&reporter->rows, buf_str(&reporter->key));
    if (row)
        return row;

    struct str key = arena_copy(&report->space, buf_str(&reporter->key));
    row = arena_alloc(&report->space, sizeof *row);
    reporter->failed |= reporter->key.failure || !key.at || !row || !map_put(&reporter->rows, key, row);
    if (reporter->failed || !row)
        return NULL;
    row->start_ms = start_ms;
    label_decode(str_after(key, sizeof start_ms), &row->label);
    return row;
}

/* Untagged sums include the tagged calls, so each tagged sum is moved out of its untagged row. */
static bool add_tally(struct scan *scan, struct scanned_label *found, int64_t at_ms,
                      const struct tally *tally) {
    (void)at_ms;
    struct reporter *reporter = CONTAINER_OF(scan, struct reporter, scan);
    struct placing *placing = found->memo;
    if (!placing || placing->start_ms != reporter->start_ms) {
        if (!placing && !(placing = found->memo = arena_alloc(&scan->space, sizeof *placing)))
            return false;
        struct label untagged = found->label;
        bool is_tagged = untagged.parts[LABEL_TAG].len || untagged.parts[LABEL_USER].len;
        untagged.parts[LABEL_TAG].len = untagged.parts[LABEL_USER].len = 0;
        *placing = (struct placing){reporter->start_ms, find_row(reporter, found->label, reporter->start_ms),
                                    is_tagged ? find_row(reporter, untagged, reporter->start_ms) : NULL};
    }
    if (placing->own)
        tally_add(&placing->own->spent, tally);
    if (placing->untagged)
        tally_add(&placing->untagged->spent, &(struct tally){-tally->pico_usd, -tally->calls,
                                                             -tally->input_tokens, -tally->output_tokens});
    return !reporter->failed;
}

static bool add_orphan(struct scan *scan, struct scanned_label *found, const struct entry *hold) {
    struct reporter *reporter = CONTAINER_OF(scan, struct reporter, scan);
    const struct report *report = reporter->report;
    if (hold->at_ms < report->window.start_ms || hold->at_ms >= report->window.end_ms)
        return true;
    struct report_row *row =
        find_row(reporter, found->label, calendar_window(report->period, report->zone, hold->at_ms).start_ms);
    if (row)
        row->unsettled_pico_usd += hold->held.in[UNIT_USD];
    return !reporter->failed;
}

static void read_periods(struct reporter *reporter) {
    const struct report *report = reporter->report;
    bool needs_tags = report->groups_by[LABEL_TAG] || report->groups_by[LABEL_USER] ||
                      report->only.parts[LABEL_TAG].at || report->only.parts[LABEL_USER].at;
    struct window extent = ledger_extent(reporter->scan.ledger);
    for (int64_t at_ms = MAX(extent.start_ms, report->window.start_ms);
         at_ms < MIN(extent.end_ms, report->window.end_ms);) {
        struct window period = calendar_window(report->period, report->zone, at_ms);
        struct window part = {MAX(period.start_ms, report->window.start_ms),
                              MIN(period.end_ms, report->window.end_ms)};
        reporter->start_ms = period.start_ms;
        scan_sums(&reporter->scan, part, false);
        if (needs_tags)
            scan_sums(&reporter->scan, part, true);
        at_ms = period.end_ms;
    }
}

static int compare_rows(const void *first, const void *second) {
    const struct report_row *a = *(struct report_row *const *)first, *b = *(struct report_row *const *)second;
    if (a->start_ms != b->start_ms)
        return a->start_ms < b->start_ms ? -1 : 1;
    if (a->spent.pico_usd != b->spent.pico_usd)
        return a->spent.pico_usd > b->spent.pico_usd ? -1 : 1;
    int order = 0;
    for (unsigned part = 0; part < LABEL_PARTS && !order; part++)
        order = str_compare(a->label.parts[part], b->label.parts[part]);
    return order;
}

static bool list_rows(struct report *report, const struct map *rows) {
    if (!(report->rows.at = arena_alloc(&report->space, rows->used * sizeof(void *))))
        return false;
    for (size_t i = 0; i < rows->capacity; i++) {
        struct report_row *row = rows->slots[i].value;
        if (!row || !(row->spent.calls || row->spent.pico_usd || tally_in(&row->spent, UNIT_TOKENS) ||
                      row->unsettled_pico_usd))
            continue;
        report->rows.at[report->rows.count++] = row;
        tally_add(&report->total.spent, &row->spent);
        report->total.unsettled_pico_usd += row->unsettled_pico_usd;
    }
    qsort(report->rows.at, report->rows.count, sizeof(void *), compare_rows);
    return true;
}

bool report_make(struct report *report, struct store *store, struct fault *fault) {
    struct reporter reporter = {{store_ledger(store, fault), add_tally, .entry = add_orphan},
                                .report = report};
    if (!reporter.scan.ledger)
        return false;
    read_periods(&reporter);
    store_scan_orphans(store, &reporter.scan);
    bool ok =
        scan_finish(&reporter.scan, fault) && (list_rows(report, &reporter.rows) || FAIL_NO_MEMORY(fault));
    map_release(&reporter.rows);
    buf_release(&reporter.key);
    return ok;
}

void report_fini(struct report *report) {
    arena_release(&report->space);
}
