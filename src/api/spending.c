/* A project's own spending: its totals and budgets, and single calls. */
#include "api/spending.h"

#include "config/rules_json.h"

static const char *const scope_names[] = {"gateway", "project", "key"};

static void put_amount(struct buf *out, const char *name, enum unit unit, int128 amount) {
    char key[32];
    snprintf(key, sizeof key, "%s_%s", name, unit == UNIT_USD ? "usd" : "tokens");
    if (unit == UNIT_USD)
        json_put_usd(out, key, amount);
    else
        json_put_count(out, key, saturate(amount));
}

static void write_budgets(struct buf *out, const struct account *account, const struct standing *standing) {
    for (size_t i = 0; i < standing->budget_count; i++) {
        const struct budget_standing *each = &standing->budgets[i];
        const struct budget *budget = each->budget;
        json_open(out, NULL, '{');
        json_put_text(out, "scope", str_from(scope_names[account_scope(account)]));
        budget_write(out, budget);
        put_amount(out, "used", budget->unit, each->used);
        put_amount(out, "available", budget->unit, each->available);
        json_put_time(out, "refills_at", each->refills_at_ms);
        json_close(out, '}');
    }
}

void write_standing(struct buf *out, struct store *store, struct account *account, struct account *lowest) {
    struct standing standing;
    store_read_standing(store, account, &standing);
    json_put_usd(out, "spent_usd", standing.spent.pico_usd);
    json_put_usd(out, "held_usd", standing.held[UNIT_USD]);
    json_put_usd(out, "unsettled_usd", standing.unsettled[UNIT_USD]);
    json_put_count(out, "calls", standing.spent.calls);
    json_put_count(out, "input_tokens", standing.spent.input_tokens);
    json_put_count(out, "output_tokens", standing.spent.output_tokens);
    json_put_count(out, "cache_hits", standing.spent.cache_hits);
    json_put_usd(out, "saved_usd", standing.spent.saved_pico_usd);
    json_put_count(out, "in_flight", standing.in_flight);
    json_put_count(out, "waiting", standing.waiting);
    json_open(out, "budgets", '[');
    write_budgets(out, account, &standing);
    for (; lowest != account; lowest = lowest->parent) {
        store_read_standing(store, lowest, &standing);
        write_budgets(out, lowest, &standing);
    }
    json_close(out, ']');
}

const struct setting project_parameter[] = {{"project", SETTING_NAME, .at = 0}, {0}};

bool answer_usage(struct inquiry *inquiry, struct fault *fault) {
    struct gateway *gateway = inquiry->gateway;
    struct str name = {0};
    if (!inquiry_read_query(inquiry, project_parameter, &name, fault))
        return false;
    struct account *account = inquiry->key ? inquiry->key->parent : NULL;
    if (account && name.at && !str_equal(name, account->name))
        return FAIL(fault, FAULT_FORBIDDEN, "A project's key shows only that project's usage.");
    if (!account && !(account = store_find_account(gateway->store, name, STR(""))))
        return FAIL(fault, FAULT_NOT_FOUND, "There is no project \"%.*s\".", STR_SHOWN(name));

    json_open(&inquiry->out, NULL, '{');
    json_put_optional_text(&inquiry->out, "project", account->name);
    write_standing(&inquiry->out, gateway->store, account, inquiry->key ? inquiry->key : account);
    json_close(&inquiry->out, '}');
    return true;
}

static const struct {
    const char *status, *cause;
} endings[] = {
    [ENDING_NONE] = {"running", NULL},
    [ENDING_COMPLETE] = {"complete", NULL},
    [ENDING_CANCELLED] = {"cancelled", NULL},
    [ENDING_REJECTED] = {"failed", "rejected"},
    [ENDING_UNREACHABLE] = {"failed", "unreachable"},
    [ENDING_TIMED_OUT] = {"failed", "timed_out"},
    [ENDING_CUT] = {"failed", "cut"},
    [ENDING_INVALID] = {"failed", "invalid_reply"},
    [ENDING_STOPPED] = {"failed", "stopped"},
    [ENDING_CRASHED] = {"failed", "crashed"},
};

static void write_settlement(struct buf *out, const struct entry *entry) {
    const struct usage *usage = &entry->usage;
    json_put_optional_text(out, "cause", str_from(endings[entry->ending].cause));
    if (entry->http_status)
        json_put_count(out, "upstream_status", entry->http_status);
    json_put_count(out, "duration_ms", entry->duration_ms);
    json_put_usd(out, "cost_usd", entry->pico_usd);
    json_put_flag(out, "estimated", entry->flags & ENTRY_ESTIMATED);
    json_put_flag(out, "passed_hold", entry->flags & ENTRY_PASSED_HOLD);
    json_put_flag(out, "passed_guard", entry->flags & ENTRY_PASSED_GUARD);
    json_put_count(out, "input_tokens", usage_input(usage));
    json_put_count(out, "output_tokens", usage_output(usage));
    json_put_count(out, "cache_read_tokens", usage->tokens[BUCKET_CACHE_READ]);
    json_put_count(out, "cache_write_tokens", usage_between(usage, BUCKET_CACHE_WRITE, BUCKET_AUDIO_INPUT));
    json_put_count(out, "reasoning_tokens", usage->tokens[BUCKET_REASONING]);
}

struct str attempt_status(struct store *store, const struct entry *entry) {
    CHECK((size_t)entry->ending < COUNT_OF(endings));
    bool is_orphan = entry->ending == ENDING_NONE && store_is_orphan(store, entry->id);
    return is_orphan ? STR("unsettled") : str_from(endings[entry->ending].status);
}

void write_attempt(struct buf *out, struct store *store, const struct label *label,
                   const struct entry *entry) {
    json_put_text(out, "id", str_from(id_format(entry->id - entry->id % ID_ATTEMPTS).text));
    json_put_text(out, "status", attempt_status(store, entry));
    for (unsigned part = 0; part < LABEL_PARTS; part++)
        json_put_optional_text(out, label_part_names[part], label->parts[part]);
    json_put_time(out, "started_at", entry->at_ms);
    struct amount held = entry->flags & ENTRY_CACHED ? (struct amount){0} : entry->held;
    json_put_usd(out, "hold_usd", held.in[UNIT_USD]);
    json_put_count(out, "hold_tokens", held.in[UNIT_TOKENS]);
    if (entry->flags & ENTRY_CACHED) {
        json_put_text(out, "cache", entry_cache_name(entry->flags));
        json_put_usd(out, "saved_usd", entry->saved.in[UNIT_USD]);
        json_put_count(out, "saved_tokens", entry->saved.in[UNIT_TOKENS]);
    }
    if (entry->ending != ENDING_NONE)
        write_settlement(out, entry);
}

struct lookup {
    struct scan scan;
    const struct account *key;
    struct found_attempt attempts[ID_ATTEMPTS];
};

static bool keep_own_attempt(struct scan *scan, struct scanned_label *found, const struct entry *entry) {
    struct lookup *lookup = CONTAINER_OF(scan, struct lookup, scan);
    if (!lookup->key || str_equal(found->label.parts[LABEL_PROJECT], lookup->key->parent->name))
        lookup->attempts[entry->id % ID_ATTEMPTS] = (struct found_attempt){&found->label, *entry};
    return true;
}

/* A call stands as its latest attempt does; but one that runs, one that answered and the winner of a hedge
 * come first, and what the cache added to another's answer comes last. */
static int prominence(const struct entry *entry) {
    return entry->flags & ENTRY_CACHED        ? 0
           : entry->ending == ENDING_NONE     ? 3
           : entry->ending == ENDING_COMPLETE ? 2
                                              : entry->ending != ENDING_CANCELLED;
}

const struct found_attempt *chief_attempt(const struct found_attempt *attempts, size_t count) {
    const struct found_attempt *chief = NULL;
    for (const struct found_attempt *each = attempts; each < attempts + count; each++)
        if (each->label && (!chief || prominence(&each->entry) >= prominence(&chief->entry)))
            chief = each;
    return chief;
}

void write_call(struct buf *out, struct store *store, const struct found_attempt *attempts, size_t count) {
    const struct found_attempt *chief = chief_attempt(attempts, count), *end = attempts + count;
    if (!chief)
        return;
    int128 pico_usd = 0;
    for (const struct found_attempt *each = attempts; each < end; each++)
        pico_usd += each->entry.pico_usd;
    struct entry whole = chief->entry;
    whole.pico_usd = saturate(pico_usd);
    json_open(out, NULL, '{');
    write_attempt(out, store, chief->label, &whole);
    json_open(out, "attempts", '[');
    for (const struct found_attempt *each = attempts; each < end; each++) {
        if (!each->label)
            continue;
        json_open(out, NULL, '{');
        write_attempt(out, store, each->label, &each->entry);
        json_close(out, '}');
    }
    json_close(out, ']');
    json_close(out, '}');
}

bool answer_call(struct inquiry *inquiry, struct fault *fault) {
    int64_t id;
    if (id_parse(inquiry->names[0], &id) && id % ID_ATTEMPTS == 0) {
        struct lookup lookup = {
            {.ledger = store_ledger(inquiry->gateway->store, fault), .entry = keep_own_attempt},
            .key = inquiry->key};
        if (!lookup.scan.ledger)
            return false;
        scan_attempts(&lookup.scan, id, id + ID_ATTEMPTS);
        scan_holds(&lookup.scan, id, id + ID_ATTEMPTS);
        write_call(&inquiry->out, inquiry->gateway->store, lookup.attempts, ID_ATTEMPTS);
        if (!scan_finish(&lookup.scan, fault))
            return false;
    }
    return inquiry->out.len ||
           FAIL(fault, FAULT_NOT_FOUND,
                "There is no record of a call \"%.*s\". One that was refused before it was sent has none.",
                STR_SHOWN(inquiry->names[0]));
}
