/* The admin's routes for spending: reports, anomalies, and the holds that a crash left. */
#include "api/route.h"
#include "api/spending.h"
#include "base/json_write.h"
#include "store/report.h"

struct spend_query {
    struct str by, from, to, zone;
    struct label only;
};

#define AT(field) offsetof(struct spend_query, field)
static const struct setting spend_parameters[] = {
    {"by", SETTING_TEXT, AT(by), .preset = "project"},
    {"from", SETTING_TEXT, .at = AT(from)},
    {"to", SETTING_TEXT, .at = AT(to)},
    {"timezone", SETTING_NAME, AT(zone), .preset = "UTC"},
    {"project", SETTING_TEXT, .at = AT(only.parts[LABEL_PROJECT])},
    {"key", SETTING_TEXT, .at = AT(only.parts[LABEL_KEY])},
    {"model", SETTING_TEXT, .at = AT(only.parts[LABEL_MODEL])},
    {"upstream", SETTING_TEXT, .at = AT(only.parts[LABEL_UPSTREAM])},
    {"tag", SETTING_TEXT, .at = AT(only.parts[LABEL_TAG])},
    {"user", SETTING_TEXT, .at = AT(only.parts[LABEL_USER])},
    {0},
};
#undef AT

static bool group_by(struct report *report, struct str word, struct fault *fault) {
    for (unsigned part = 0; part < LABEL_PARTS; part++) {
        if (str_equal_nocase(word, str_from(label_part_names[part]))) {
            report->groups_by[part] = true;
            report->groups_by[LABEL_PROJECT] |= part == LABEL_KEY; /* two projects' keys may share a name */
            return true;
        }
    }
    for (unsigned period = 0; period < PERIOD_TOTAL; period++) {
        if (str_equal_nocase(word, str_from(period_names[period])) && report->period == PERIOD_TOTAL) {
            report->period = period;
            return true;
        }
    }
    return FAIL_FIELD(
        fault, "by",
        "by: \"%.*s\" won't do; give any of project, key, model, upstream, upstream_model, tag and user, "
        "and at most one of hour, day, week and month",
        STR_SHOWN(word));
}

/* A date stands for its whole day, so as an end it is included. */
static bool read_bound(struct str text, const char *name, const char *zone, int64_t *at_ms,
                       struct fault *fault) {
    if (!text.len)
        return true;
    if (!calendar_parse(text, zone, at_ms))
        return FAIL_FIELD(
            fault, name,
            "%s: \"%.*s\" is not a date such as 2027-03-31, or a time such as 2027-03-31T18:00:00Z", name,
            STR_SHOWN(text));
    if (strcmp(name, "to") == 0 && !str_find(text, STR(":")))
        *at_ms = calendar_window(PERIOD_DAY, zone, *at_ms).end_ms;
    return *at_ms % CALENDAR_SLOT_MS == 0 ||
           FAIL_FIELD(fault, name,
                      "%s: spending is summed by the quarter hour, so give a time that is on one", name);
}

/* One that was removed is still known, for as long as it has spending. */
static bool check_project(const struct inquiry *inquiry, struct str name, struct fault *fault) {
    return store_find_account(inquiry->gateway->store, name, STR("")) ||
           FAIL(fault, FAULT_NOT_FOUND, "There is no project \"%.*s\"%s.", STR_SHOWN(name),
                inquiry->gateway->config ? "" : " in this data directory");
}

/* A key may be given as "project/key". */
static bool split_key(struct label *only, struct fault *fault) {
    struct str key = only->parts[LABEL_KEY];
    if (!key.len || !str_find(key, STR("/")))
        return true;
    struct str project = str_take_until(&key, '/');
    if (!project.len || !key.len)
        return FAIL_FIELD(fault, "key", "key: write this as KEY or PROJECT/KEY");
    if (only->parts[LABEL_PROJECT].len && !str_equal(project, only->parts[LABEL_PROJECT]))
        return FAIL_FIELD(fault, "key", "key: this is of another project than \"project\" names");
    only->parts[LABEL_PROJECT] = project;
    only->parts[LABEL_KEY] = key;
    return true;
}

static bool read_report(struct inquiry *inquiry, struct report *report, struct fault *fault) {
    struct spend_query query = {0};
    if (!inquiry_read_query(inquiry, spend_parameters, &query, fault) || !split_key(&query.only, fault) ||
        !check_project(inquiry, query.only.parts[LABEL_PROJECT], fault))
        return false;
    *report = (struct report){{0, NEVER}, query.only, .period = PERIOD_TOTAL, .zone = query.zone.at};
    if (!calendar_has_zone(report->zone))
        return FAIL_FIELD(fault, "timezone",
                          "timezone: the system has no zone \"%.*s\"; names are like Asia/Shanghai",
                          STR_SHOWN(query.zone));
    while (query.by.len)
        if (!group_by(report, str_trim(str_take_until(&query.by, ',')), fault))
            return false;
    return read_bound(query.from, "from", report->zone, &report->window.start_ms, fault) &&
           read_bound(query.to, "to", report->zone, &report->window.end_ms, fault) &&
           (report->window.start_ms < report->window.end_ms ||
            FAIL_FIELD(fault, "to", "to: this is not after \"from\""));
}

static void write_figures(struct buf *out, const struct report_row *row) {
    json_put_count(out, "calls", row->spent.calls);
    json_put_count(out, "input_tokens", row->spent.input_tokens);
    json_put_count(out, "output_tokens", row->spent.output_tokens);
    json_put_usd(out, "spent_usd", row->spent.pico_usd);
    json_put_usd(out, "unsettled_usd", row->unsettled_pico_usd);
    json_put_count(out, "cache_hits", row->spent.cache_hits);
    json_put_usd(out, "saved_usd", row->spent.saved_pico_usd);
}

static void write_report(struct buf *out, const struct report *report) {
    json_open(out, NULL, '{');
    json_open(out, "by", '[');
    if (report->period != PERIOD_TOTAL)
        json_put_text(out, NULL, str_from(period_names[report->period]));
    for (unsigned part = 0; part < LABEL_PARTS; part++)
        if (report->groups_by[part])
            json_put_text(out, NULL, str_from(label_part_names[part]));
    json_close(out, ']');

    json_open(out, "data", '[');
    struct time_text period = {""};
    for (size_t i = 0; i < report->rows.count; i++) {
        const struct report_row *row = report->rows.at[i];
        json_open(out, NULL, '{');
        if (i == 0 || row->start_ms != report->rows.at[i - 1]->start_ms)
            period = calendar_name(report->period, report->zone, row->start_ms);
        if (report->period != PERIOD_TOTAL)
            json_put_text(out, period_names[report->period], str_from(period.text));
        for (unsigned part = 0; part < LABEL_PARTS; part++)
            if (report->groups_by[part])
                json_put_optional_text(out, label_part_names[part], row->label.parts[part]);
        write_figures(out, row);
        json_close(out, '}');
    }
    json_close(out, ']');

    json_open(out, "total", '{');
    write_figures(out, &report->total);
    json_close(out, '}');
    json_close(out, '}');
}

static bool audit_spend(struct inquiry *inquiry, struct ledger *ledger, struct fault *fault) {
    struct report *report = inquiry->plan;
    bool ok = report_make(report, ledger, fault);
    if (ok)
        write_report(&inquiry->out, report);
    report_fini(report);
    return ok;
}

bool answer_spend(struct inquiry *inquiry, struct fault *fault) {
    struct report *report = inquiry->plan = arena_alloc(&inquiry->arena, sizeof *report);
    inquiry->audit = audit_spend;
    return (report || FAIL_NO_MEMORY(fault)) && read_report(inquiry, report, fault) &&
           store_ledger(inquiry->gateway->store, fault);
}

struct attempt_list {
    struct scan scan;
    struct inquiry *inquiry;
    struct str project, cursor;
    int64_t limit, cursor_id;
    bool has_more;
};

static bool list_attempt(struct scan *scan, struct scanned_label *found, const struct entry *entry) {
    struct attempt_list *list = CONTAINER_OF(scan, struct attempt_list, scan);
    if (list->project.len && !str_equal(list->project, found->label.parts[LABEL_PROJECT]))
        return true;
    if (list->limit-- == 0) {
        scan->is_done = list->has_more = true;
        return true;
    }
    json_open(&list->inquiry->out, NULL, '{');
    write_attempt(&list->inquiry->out, list->inquiry->gateway->store, &found->label, entry);
    json_close(&list->inquiry->out, '}');
    return true;
}

/* `cursor` is the name of the parameter that says where the last page ended. */
static bool plan_list(struct inquiry *inquiry, const char *cursor, struct fault *fault) {
#define AT(field) offsetof(struct attempt_list, field)
    const struct setting parameters[] = {
        {cursor, SETTING_TEXT, .at = AT(cursor)},
        {"project", SETTING_NAME, .at = AT(project)},
        {"limit", SETTING_COUNT, AT(limit), .preset = "100", .least = 1, .most = 100000},
        {0},
    };
#undef AT
    struct attempt_list *list = inquiry->plan = arena_alloc(&inquiry->arena, sizeof *list);
    if (!list)
        return FAIL_NO_MEMORY(fault);
    *list = (struct attempt_list){{.entry = list_attempt}, .inquiry = inquiry};
    if (!inquiry_read_query(inquiry, parameters, list, fault))
        return false;
    if (list->cursor.len && !id_parse(list->cursor, &list->cursor_id))
        return FAIL_FIELD(fault, cursor, "%s: this must be a call's id", cursor);
    return check_project(inquiry, list->project, fault) && store_ledger(inquiry->gateway->store, fault);
}

static struct attempt_list *open_list(struct inquiry *inquiry, struct ledger *ledger) {
    struct attempt_list *list = inquiry->plan;
    list->scan.ledger = ledger;
    json_open(&inquiry->out, NULL, '{');
    json_open(&inquiry->out, "data", '[');
    return list;
}

static bool close_list(struct attempt_list *list, struct fault *fault) {
    json_close(&list->inquiry->out, ']');
    json_put_flag(&list->inquiry->out, "has_more", list->has_more);
    json_close(&list->inquiry->out, '}');
    return scan_finish(&list->scan, fault);
}

static bool audit_anomalies(struct inquiry *inquiry, struct ledger *ledger, struct fault *fault) {
    struct attempt_list *list = open_list(inquiry, ledger);
    scan_anomalies(&list->scan, list->cursor.len ? list->cursor_id : INT64_MAX);
    return close_list(list, fault);
}

bool answer_anomalies(struct inquiry *inquiry, struct fault *fault) {
    inquiry->audit = audit_anomalies;
    return plan_list(inquiry, "before", fault);
}

static bool audit_unsettled(struct inquiry *inquiry, struct ledger *ledger, struct fault *fault) {
    struct attempt_list *list = open_list(inquiry, ledger);
    scan_orphans(&list->scan, list->cursor.len ? saturate((int128)list->cursor_id + ID_ATTEMPTS) : 0);
    return close_list(list, fault);
}

bool answer_unsettled(struct inquiry *inquiry, struct fault *fault) {
    inquiry->audit = audit_unsettled;
    return plan_list(inquiry, "after", fault);
}

static bool resolve(struct inquiry *inquiry, bool estimates, struct fault *fault) {
    struct store *store = inquiry->gateway->store;
    struct resolution resolution = {.estimates = estimates};
    if (str_trim(inquiry->body).len >
        strlen("{}")) /* lest a project named there be missed, and all be resolved */
        return FAIL(fault, FAULT_BAD_REQUEST,
                    "This takes no body. Name a project in the query, as ?project=NAME.");
    if (!inquiry_read_query(inquiry, project_parameter, &resolution.project, fault))
        return false;
    if (!check_project(inquiry, resolution.project, fault) ||
        !store_resolve_orphans(store, &resolution, fault))
        return false;
    json_open(&inquiry->out, NULL, '{');
    json_put_count(&inquiry->out, "holds", resolution.count);
    json_put_usd(&inquiry->out, "held_usd", resolution.held_pico_usd);
    json_put_usd(&inquiry->out, "charged_usd", resolution.charged_pico_usd);
    json_close(&inquiry->out, '}');
    return true;
}

bool void_unsettled(struct inquiry *inquiry, struct fault *fault) {
    return resolve(inquiry, false, fault);
}

bool estimate_unsettled(struct inquiry *inquiry, struct fault *fault) {
    return resolve(inquiry, true, fault);
}
