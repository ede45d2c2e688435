#include "api/history.h"

#include <stdlib.h>

enum {
    FIRST_STRETCH_MS = 1000,
    STRETCH_GROWTH = 8,
    MOST_IN_STRETCH = 16384,    /* attempts */
    LEAST_WALK_MS = 60000,      /* A walk heeds its deadline once it has read this much time, */
    LEAST_WALK_ATTEMPTS = 1000, /* or this many attempts. */
    CLOCK_SKEW_MS = 1000,       /* between a cluster's nodes */
};

static int64_t time_of(int64_t id) {
    return (id >> ID_TIME_SHIFT) / 1000;
}

static struct found_attempt *attempts_in(const struct buf *list) {
    return (void *)list->at;
}

static size_t count_in(const struct buf *list) {
    return list->len / sizeof(struct found_attempt);
}

/* Looks only at the parts before `end`. */
static bool label_fits(const struct label *label, const struct label *only, enum label_part end) {
    for (unsigned part = 0; part < end; part++)
        if (only->parts[part].len && !str_equal(only->parts[part], label->parts[part]))
            return false;
    return true;
}

/* Quiet times. */

static bool note_sum(struct scan *scan, struct scanned_label *found, int64_t at_ms,
                     const struct tally *tally) {
    (void)at_ms, (void)tally;
    struct history *history = CONTAINER_OF(scan, struct history, scan);
    found->is_skipped = !label_fits(&found->label, &history->only, LABEL_TAG);
    history->has_sums |= !found->is_skipped;
    return true;
}

static bool was_busy(struct history *history, int64_t first_slot, int64_t end_slot) {
    history->has_sums = false;
    history->scan.tally = note_sum;
    scan_sums(&history->scan, (struct window){first_slot * CALENDAR_SLOT_MS, end_slot * CALENDAR_SLOT_MS},
              DETAIL_PLAIN);
    return history->has_sums;
}

/* Moves `end_id` back over time in which no wanted attempt that is now settled can have got its id. */
static int64_t skip_quiet(struct history *history, int64_t first_id, int64_t end_id) {
    int64_t first_slot = MAX(time_of(first_id) - CLOCK_SKEW_MS, 0) / CALENDAR_SLOT_MS;
    int64_t quiet_from = MAX(time_of(end_id - 1) - CLOCK_SKEW_MS, 0) / CALENDAR_SLOT_MS;
    /* Sums go by the time of admission, which can be long after the id was made. */
    if (was_busy(history, quiet_from, (time_of(end_id) + LONGEST_ADMISSION_MS) / CALENDAR_SLOT_MS + 1))
        return end_id;
    if (!was_busy(history, first_slot, quiet_from))
        return first_id;
    for (int64_t busy_from = first_slot; quiet_from - busy_from > 1 && !history->scan.is_done;) {
        int64_t middle = busy_from + (quiet_from - busy_from) / 2;
        if (was_busy(history, middle, quiet_from))
            busy_from = middle;
        else
            quiet_from = middle;
    }
    return MIN(end_id, id_at(quiet_from * CALENDAR_SLOT_MS + CLOCK_SKEW_MS));
}

/* Stretches. */

static bool keep_hold(struct scan *scan, struct scanned_label *found, const struct entry *entry) {
    struct history *history = CONTAINER_OF(scan, struct history, scan);
    struct found_attempt hold = {&found->label, *entry};
    buf_append(&history->holds, BYTES_OF(hold));
    return !history->holds.failure;
}

void history_add_holds(struct history *history, int64_t end_id) {
    history->scan.entry = keep_hold;
    scan_holds(&history->scan, 0, end_id);
}

/* The end of the newest call that has a hold and is yet to be visited, or 0. */
static int64_t end_of_holds(const struct history *history) {
    size_t count = count_in(&history->holds);
    return count ? (attempts_in(&history->holds)[count - 1].entry.id / ID_ATTEMPTS + 1) * ID_ATTEMPTS : 0;
}

static bool keep_attempt(struct scan *scan, struct scanned_label *found, const struct entry *entry) {
    struct history *history = CONTAINER_OF(scan, struct history, scan);
    struct found_attempt attempt = {&found->label, *entry};
    buf_append(&history->stretch, BYTES_OF(attempt));
    if (count_in(&history->stretch) > MOST_IN_STRETCH)
        scan->is_done = history->is_crowded = true;
    return !history->stretch.failure;
}

/* By id, with a settlement after its own hold. */
static int compare_attempts(const void *first, const void *second) {
    const struct entry *a = &((const struct found_attempt *)first)->entry,
                       *b = &((const struct found_attempt *)second)->entry;
    return a->id != b->id ? (a->id > b->id) - (a->id < b->id)
                          : (a->ending != ENDING_NONE) - (b->ending != ENDING_NONE);
}

/* An attempt that ended since the holds were read is there twice, and its settlement is kept. */
static void merge_holds(struct history *history, int64_t first_id) {
    struct buf *stretch = &history->stretch;
    if (end_of_holds(history) <= first_id)
        return;
    while (end_of_holds(history) > first_id) {
        history->holds.len -= sizeof(struct found_attempt);
        buf_append(stretch, BYTES_OF(attempts_in(&history->holds)[count_in(&history->holds)]));
    }
    scan_insist(&history->scan, !stretch->failure, "out of memory");
    if (stretch->failure)
        return;
    struct found_attempt *attempts = attempts_in(stretch);
    size_t count = count_in(stretch), kept = 0;
    qsort(attempts, count, sizeof *attempts, compare_attempts);
    for (size_t i = 0; i < count; i++)
        if (i + 1 == count || attempts[i].entry.id != attempts[i + 1].entry.id)
            attempts[kept++] = attempts[i];
    stretch->len = kept * sizeof *attempts;
}

/* False if it has too many attempts to keep at once. */
static bool read_stretch(struct history *history, int64_t first_id, int64_t end_id) {
    history->stretch.len = 0;
    history->is_crowded = false;
    history->scan.entry = keep_attempt;
    scan_attempts(&history->scan, first_id, end_id);
    if (history->is_crowded)
        history->scan.is_done = history->scan.failure;
    else
        merge_holds(history, first_id);
    return !history->is_crowded;
}

/* Returns the id of the call at which the visitor stopped, or 0. */
static int64_t visit_stretch(struct history *history, bool *had_any) {
    const struct found_attempt *attempts = attempts_in(&history->stretch);
    *had_any = false;
    for (size_t end = count_in(&history->stretch), start = end; end && !history->scan.is_done; end = start) {
        int64_t call_id = attempts[end - 1].entry.id / ID_ATTEMPTS * ID_ATTEMPTS;
        bool fits = false;
        for (; start && attempts[start - 1].entry.id >= call_id; start--)
            fits |= label_fits(attempts[start - 1].label, &history->only, LABEL_PARTS);
        *had_any |= fits;
        if (fits && !history->visit(history, attempts + start, end - start))
            return call_id;
    }
    return 0;
}

int64_t history_walk(struct history *history, int64_t first_id, int64_t end_id, int64_t deadline_ms) {
    first_id = MAX(first_id, id_at(history->scan.ledger->pruned_ms));
    end_id = MIN(end_id, id_at(calendar_now_us() / 1000 + CLOCK_SKEW_MS));
    int64_t width = id_at(FIRST_STRETCH_MS), ids_read = 0;
    size_t attempts_read = 0;
    for (bool had_any = false; end_id > first_id && !history->scan.is_done;) {
        if (!had_any) {
            int64_t busy_until = skip_quiet(history, first_id, end_id);
            end_id = MAX(busy_until, MIN(end_of_holds(history), end_id));
        }
        if (end_id <= first_id)
            break;
        while (!read_stretch(history, MAX(end_id - width, first_id), end_id))
            width = roundup(width / STRETCH_GROWTH, ID_ATTEMPTS);
        int64_t stopped_at = visit_stretch(history, &had_any);
        if (stopped_at)
            return stopped_at;
        end_id -= width;
        ids_read += width;
        attempts_read += count_in(&history->stretch);
        bool has_made_way = time_of(ids_read) >= LEAST_WALK_MS || attempts_read >= LEAST_WALK_ATTEMPTS;
        if (end_id > first_id && has_made_way && steady_now_ms() >= deadline_ms)
            return end_id;
        if (count_in(&history->stretch) < MOST_IN_STRETCH / STRETCH_GROWTH / 2)
            width = MIN(width * STRETCH_GROWTH, id_at(LEDGER_HOUR_MS));
    }
    return 0;
}

bool history_finish(struct history *history, struct fault *fault) {
    buf_release(&history->holds);
    buf_release(&history->stretch);
    return scan_finish(&history->scan, fault);
}
