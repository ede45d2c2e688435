#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "store/frame.h"
#include "store/ledger.h"
#include "unit.h"

static void fill(struct sql_ledger *ledger, int64_t at_ms, bool holds, bool settles) {
    struct label label = {{STR("project"), STR("key")}};
    struct entry entry = {.id = id_at(at_ms), .at_ms = at_ms, .pico_usd = 1};
    struct buf frame = {0};
    frame_begin(&frame);
    if (holds)
        record_encode(&frame, &entry, &label);
    entry.ending = ENDING_COMPLETE;
    if (settles)
        record_encode(&frame, &entry, &label);
    frame_seal(&frame);
    assert_true(ledger_fill(ledger, buf_str(&frame), &(struct fault){0}));
    buf_release(&frame);
}

static int64_t ask(struct sql_ledger *ledger, const char *query) {
    return sql_run(&ledger->sql, sql_prepare(&ledger->sql, query));
}

TEST(a_journal_that_is_read_again_after_pruning_charges_nothing_twice) {
    char folder[] = "/tmp/weir-XXXXXX", path[64];
    struct sql_ledger ledger;
    struct fault fault;
    assert_true(mkdtemp(folder) && ledger_open(&ledger, folder, &fault));
    int64_t settled_ms = utc_ms("2027-01-01 00:00:00"), open_ms = settled_ms + 1;
    fill(&ledger, settled_ms, true, true);
    fill(&ledger, open_ms, true, false);
    assert_true(ledger_prune(&ledger, utc_ms("2027-02-01 00:00:00"), &fault));
    assert_int_equal(ask(&ledger, "SELECT count(*) FROM attempts"), 0);
    ledger_close(&ledger);

    assert_true(ledger_open(&ledger, folder, &fault));
    fill(&ledger, settled_ms, true, false);
    fill(&ledger, settled_ms, false, true);
    fill(&ledger, open_ms, true, true);
    assert_int_equal(ask(&ledger, "SELECT sum(pico_usd) FROM sums WHERE span_ms = 900000"), 2);
    assert_int_equal(ask(&ledger, "SELECT count(*) FROM holds"), 0);
    ledger_close(&ledger);
    snprintf(path, sizeof path, "%s/ledger.db", folder);
    assert_true(unlink(path) == 0 && rmdir(folder) == 0);
}
