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

static bool read_report(struct inquiry *inquiry, struct report *report, struct fault *fault) {
    struct spend_query query = {0};
    if (!inquiry_read_query(inquiry, spend_parameters, &query, fault))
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

bool answer_spend(struct inquiry *inquiry, struct fault *fault) {
    struct report report = {0};
    bool ok = read_report(inquiry, &report, fault) && report_make(&report, inquiry->gateway->store, fault);
    if (ok)
        write_report(&inquiry->out, &report);
    report_fini(&report);
    return ok;
}

struct attempt_list {
    struct scan scan;
    struct inquiry *inquiry;
    struct str project, before;
    int64_t limit;
};

static bool list_attempt(struct scan *scan, struct scanned_label *found, const struct entry *entry) {
    struct attempt_list *list = CONTAINER_OF(scan, struct attempt_list, scan);
    if (list->project.len && !str_equal(list->project, found->label.parts[LABEL_PROJECT]))
        return true;
    json_open(&list->inquiry->out, NULL, '{');
    write_attempt(&list->inquiry->out, list->inquiry->gateway->store, &found->label, entry);
    json_close(&list->inquiry->out, '}');
    scan->is_done = --list->limit == 0;
    return true;
}

static bool open_list(struct attempt_list *list, struct inquiry *inquiry, const struct setting *parameters,
                      struct fault *fault) {
    *list = (struct attempt_list){{.entry = list_attempt}, .inquiry = inquiry};
    json_open(&inquiry->out, NULL, '{');
    json_open(&inquiry->out, "data", '[');
    return inquiry_read_query(inquiry, parameters, list, fault) &&
           (list->scan.ledger = store_ledger(inquiry->gateway->store, fault));
}

static bool close_list(struct attempt_list *list, struct fault *fault) {
    json_close(&list->inquiry->out, ']');
    json_put_flag(&list->inquiry->out, "has_more", list->scan.has_more);
    json_close(&list->inquiry->out, '}');
    return scan_finish(&list->scan, fault);
}

#define AT(field) offsetof(struct attempt_list, field)
static const struct setting list_parameters[] = {
    {"before", SETTING_TEXT, .at = AT(before)},
    {"project", SETTING_NAME, .at = AT(project)},
    {"limit", SETTING_COUNT, AT(limit), .preset = "100", .least = 1, .most = 100000},
    {0},
};
#undef AT

bool answer_anomalies(struct inquiry *inquiry, struct fault *fault) {
    struct attempt_list list;
    int64_t end_id = INT64_MAX;
    if (!open_list(&list, inquiry, list_parameters, fault))
        return false;
    if (list.before.len && !id_parse(list.before, &end_id))
        return FAIL_FIELD(fault, "before", "before: this must be a call's id");
    scan_anomalies(&list.scan, end_id);
    return close_list(&list, fault);
}

bool answer_unsettled(struct inquiry *inquiry, struct fault *fault) {
    struct attempt_list list;
    if (!open_list(&list, inquiry, list_parameters + 1, fault))
        return false;
    store_scan_orphans(inquiry->gateway->store, &list.scan);
    return close_list(&list, fault);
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
    if (!store_find_account(store, resolution.project, STR("")))
        return FAIL(fault, FAULT_NOT_FOUND, "There is no project \"%.*s\".", STR_SHOWN(resolution.project));
    if (!store_resolve_orphans(store, &resolution, fault))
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
