/* The admin's list of calls, newest first. */
#include "api/history.h"

/* Reports run one at a time, so a search that finds little gives way, and says where to go on. */
enum {
    SEARCH_MS = 250
};

static const char *const statuses[] = {"any",    "running",   "complete", "cancelled",
                                       "failed", "unsettled", NULL};

struct call_list {
    struct history history;
    struct inquiry *inquiry;
    struct str before, search;
    int64_t limit, end_id;
    int status;
    int64_t last_id; /* that was listed */
    bool is_full;    /* there was a call that it had no room for */
};

#define AT(field) offsetof(struct call_list, field)
static const struct setting parameters[] = {
    {"before", SETTING_TEXT, .at = AT(before)},
    {"limit", SETTING_COUNT, AT(limit), .preset = "100", .least = 1, .most = 1000},
    {"status", SETTING_CHOICE, AT(status), .preset = "any", .choices = statuses},
    {"search", SETTING_TEXT, .at = AT(search)},
    {"project", SETTING_TEXT, .at = AT(history.only.parts[LABEL_PROJECT])},
    {"key", SETTING_TEXT, .at = AT(history.only.parts[LABEL_KEY])},
    {"model", SETTING_TEXT, .at = AT(history.only.parts[LABEL_MODEL])},
    {"upstream", SETTING_TEXT, .at = AT(history.only.parts[LABEL_UPSTREAM])},
    {"tag", SETTING_TEXT, .at = AT(history.only.parts[LABEL_TAG])},
    {"user", SETTING_TEXT, .at = AT(history.only.parts[LABEL_USER])},
    {0},
};
#undef AT

static bool contains_nocase(struct str text, struct str word) {
    for (size_t i = 0; i + word.len <= text.len; i++)
        if (str_equal_nocase((struct str){text.at + i, word.len}, word))
            return true;
    return false;
}

static bool mentions(const struct found_attempt *attempts, size_t count, struct str word) {
    for (size_t i = 0; i < count; i++)
        for (unsigned part = 0; part < LABEL_PARTS; part++)
            if (contains_nocase(attempts[i].label->parts[part], word))
                return true;
    return false;
}

static bool is_wanted(const struct call_list *list, const struct found_attempt *attempts, size_t count) {
    for (struct str words = list->search; words.len;) {
        struct str word = str_take_until(&words, ' ');
        if (word.len && !mentions(attempts, count, word))
            return false;
    }
    return !list->status ||
           str_equal(attempt_status(list->inquiry->gateway->store, &chief_attempt(attempts, count)->entry),
                     str_from(statuses[list->status]));
}

static bool list_call(struct history *history, const struct found_attempt *attempts, size_t count) {
    struct call_list *list = CONTAINER_OF(history, struct call_list, history);
    if (!is_wanted(list, attempts, count))
        return true;
    list->is_full = list->limit-- == 0;
    if (list->is_full)
        return false;
    write_call(&list->inquiry->out, list->inquiry->gateway->store, attempts, count);
    list->last_id = attempts->entry.id / ID_ATTEMPTS * ID_ATTEMPTS;
    return true;
}

static bool audit_calls(struct inquiry *inquiry, struct ledger *ledger, struct fault *fault) {
    struct call_list *list = inquiry->plan;
    struct buf *out = &inquiry->out;
    list->history.scan.ledger = ledger;
    json_open(out, NULL, '{');
    json_open(out, "data", '[');
    history_add_holds(&list->history, list->end_id);
    int64_t next_id = history_walk(&list->history, 0, list->end_id, steady_now_ms() + SEARCH_MS);
    next_id = list->is_full ? list->last_id : next_id;
    json_close(out, ']');
    json_put_flag(out, "has_more", next_id);
    json_put_optional_text(out, "next", next_id ? str_from(id_format(next_id).text) : STR(""));
    json_put_time(out, "searched_to", next_id ? (next_id >> ID_TIME_SHIFT) / 1000 : NEVER);
    json_close(out, '}');
    return history_finish(&list->history, fault);
}

bool answer_calls(struct inquiry *inquiry, struct fault *fault) {
    struct call_list *list = inquiry->plan = arena_alloc(&inquiry->arena, sizeof *list);
    if (!list)
        return FAIL_NO_MEMORY(fault);
    *list = (struct call_list){.history.visit = list_call, .inquiry = inquiry, .end_id = INT64_MAX};
    inquiry->audit = audit_calls;
    if (!inquiry_read_query(inquiry, parameters, list, fault))
        return false;
    if (list->search.len > LABEL_PART_BYTES)
        return FAIL_FIELD(fault, "search", "search: this may have at most %d bytes", LABEL_PART_BYTES);
    if (list->before.len && !(id_parse(list->before, &list->end_id) && list->end_id % ID_ATTEMPTS == 0))
        return FAIL_FIELD(fault, "before", "before: this must be a call's id, or a page's \"next\"");
    return store_ledger(inquiry->gateway->store, fault);
}
