#include "store/report.h"

#include <stdlib.h>
#include <sys/param.h>

struct reporter {
    struct scan scan;
    struct report *report;
    struct map rows; /* by period and encoded label */
    size_t listed_count;
    struct buf key;
    int64_t start_ms; /* of the period being read */
    bool failed;
};

/* The rows of one period that a label counts in. Either is NULL if the report leaves it out. */
struct placing {
    int64_t start_ms;
    struct report_row *own, *coarser;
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

/* Call it after adding to a row. Finer sums are read first, so a row that has risen above zero stays there.
 */
static void count_row(struct reporter *reporter, struct report_row *row) {
    if (row->is_listed || !(row->spent.calls > 0 || row->spent.pico_usd > 0 ||
                            tally_in(&row->spent, UNIT_TOKENS) > 0 || row->unsettled_pico_usd))
        return;
    row->is_listed = true;
    reporter->scan.is_done |= ++reporter->listed_count > REPORT_MOST_ROWS;
}

/* A coarser sum includes the finer ones, so each of those is moved out of its coarser row. */
static bool add_tally(struct scan *scan, struct scanned_label *found, int64_t at_ms,
                      const struct tally *tally) {
    (void)at_ms;
    struct reporter *reporter = CONTAINER_OF(scan, struct reporter, scan);
    struct placing *placing = found->memo;
    if (!placing || placing->start_ms != reporter->start_ms) {
        if (!placing && !(placing = found->memo = arena_alloc(&scan->space, sizeof *placing)))
            return false;
        struct label coarser = found->label;
        bool is_plain = label_coarsen(&coarser) == DETAIL_PLAIN;
        *placing = (struct placing){reporter->start_ms, find_row(reporter, found->label, reporter->start_ms),
                                    is_plain ? NULL : find_row(reporter, coarser, reporter->start_ms)};
        found->is_skipped = !placing->own && !placing->coarser;
    }
    if (placing->own) {
        tally_add(&placing->own->spent, tally);
        count_row(reporter, placing->own);
    }
    if (placing->coarser)
        tally_add(&placing->coarser->spent,
                  &(struct tally){-tally->pico_usd, -tally->calls, -tally->input_tokens,
                                  -tally->output_tokens, -tally->cache_hits, -tally->saved_pico_usd});
    return !reporter->failed;
}

static bool add_orphan(struct scan *scan, struct scanned_label *found, const struct entry *hold) {
    struct reporter *reporter = CONTAINER_OF(scan, struct reporter, scan);
    const struct report *report = reporter->report;
    if (hold->at_ms < report->window.start_ms || hold->at_ms >= report->window.end_ms)
        return true;
    struct report_row *row =
        find_row(reporter, found->label, calendar_window(report->period, report->zone, hold->at_ms).start_ms);
    if (row) {
        row->unsettled_pico_usd += hold->held.in[UNIT_USD];
        count_row(reporter, row);
    }
    return !reporter->failed;
}

static void read_sums(struct reporter *reporter, struct window window) {
    const struct report *report = reporter->report;
    bool one_user = report->only.parts[LABEL_USER].at, one_tag = report->only.parts[LABEL_TAG].at;
    if (one_user || report->groups_by[LABEL_USER])
        scan_sums(&reporter->scan, window, DETAIL_USER);
    if (!one_user && (one_tag || report->groups_by[LABEL_TAG]))
        scan_sums(&reporter->scan, window, DETAIL_TAG);
    if (!one_user && !one_tag)
        scan_sums(&reporter->scan, window, DETAIL_PLAIN);
}

static void read_periods(struct reporter *reporter) {
    const struct report *report = reporter->report;
    struct window extent = reporter->scan.ledger->ops->extent(reporter->scan.ledger);
    for (int64_t at_ms = MAX(extent.start_ms, report->window.start_ms);
         !reporter->scan.is_done && at_ms < MIN(extent.end_ms, report->window.end_ms);) {
        struct window period = calendar_window(report->period, report->zone, at_ms);
        struct window part = {MAX(period.start_ms, report->window.start_ms),
                              MIN(period.end_ms, report->window.end_ms)};
        reporter->start_ms = period.start_ms;
        read_sums(reporter, part);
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
        if (!row || !row->is_listed)
            continue;
        report->rows.at[report->rows.count++] = row;
        tally_add(&report->total.spent, &row->spent);
        report->total.unsettled_pico_usd += row->unsettled_pico_usd;
    }
    qsort(report->rows.at, report->rows.count, sizeof(void *), compare_rows);
    return true;
}

static bool check_is_whole(const struct reporter *reporter, struct fault *fault) {
    if (reporter->scan.was_pruned)
        return FAIL(fault, FAULT_BAD_REQUEST,
                    "Spending by user from before %s is past retention, and is kept only by whole days in "
                    "UTC. Ask for days, weeks or months in UTC, or give a later \"from\".",
                    calendar_format(reporter->scan.ledger->pruned_ms).text);
    return reporter->listed_count <= REPORT_MOST_ROWS ||
           FAIL(fault, FAULT_BAD_REQUEST,
                "This report would have more than %d rows. Narrow it with \"from\" and \"to\" or a filter "
                "such as "
                "\"project\", or group it by less or by a longer period.",
                REPORT_MOST_ROWS);
}

bool report_make(struct report *report, struct ledger *ledger, struct fault *fault) {
    struct reporter reporter = {{ledger, add_tally, .entry = add_orphan}, .report = report};
    read_periods(&reporter);
    scan_orphans(&reporter.scan, 0);
    bool ok = scan_finish(&reporter.scan, fault) && check_is_whole(&reporter, fault) &&
              (list_rows(report, &reporter.rows) || FAIL_NO_MEMORY(fault));
    map_release(&reporter.rows);
    buf_release(&reporter.key);
    return ok;
}

void report_fini(struct report *report) {
    arena_release(&report->space);
}
