#include "base/log.h"
#include "cli/admin.h"
#include "cli/command.h"
#include "cli/table.h"

enum parameter {
    PROJECT, /* the only one that goes with every request */
    BY,
    FROM,
    TO,
    TIMEZONE,
    KEY,
    MODEL,
    UPSTREAM,
    TAG,
    USER,
    PARAMETERS,
};

struct options {
    struct admin_options admin;
    struct str parameters[PARAMETERS];
    int format, resolve;
    bool anomalies, unsettled;
};

static const char *const resolutions[] = {"void", "estimate", NULL};

#define AT(field) offsetof(struct options, field)
/* The first rows are the API's parameters, in their order and under their names. */
static const struct setting settings[] = {
    {"--project", SETTING_TEXT, AT(parameters[PROJECT]), .help = "Only this project's."},
    {"--by", SETTING_TEXT, AT(parameters[BY]),
     .help = "Any of project (the default), key, model, upstream, upstream_model, tag and user, and one of "
             "hour, day, week and month."},
    {"--from", SETTING_TEXT, AT(parameters[FROM]), .help = "The first day, as 2027-03-01, or a time."},
    {"--to", SETTING_TEXT, AT(parameters[TO]), .help = "The last day, or a time to stop before."},
    {"--timezone", SETTING_TEXT, AT(parameters[TIMEZONE]), .help = "Whose days those are. Default: UTC."},
    {"--key", SETTING_TEXT, AT(parameters[KEY]),
     .help = "Only that of PROJECT/KEY, or of all keys of this name."},
    {"--model", SETTING_TEXT, AT(parameters[MODEL]), .help = "Only this model's."},
    {"--upstream", SETTING_TEXT, AT(parameters[UPSTREAM]), .help = "Only this upstream's."},
    {"--tag", SETTING_TEXT, AT(parameters[TAG]), .help = "Only that of calls with this x-weir-tag."},
    {"--user", SETTING_TEXT, AT(parameters[USER]), .help = "Only that of calls for this user."},
    {"--format", SETTING_CHOICE, AT(format), .choices = format_names, .preset = "table",
     .help = "table, json or csv."},
    {"--anomalies", SETTING_FLAG, AT(anomalies), .preset = "false",
     .help = "List the calls that passed their hold, or cost over twice their guard."},
    {"--unsettled", SETTING_FLAG, AT(unsettled), .preset = "false",
     .help = "List the holds that a crash left."},
    {"--resolve", SETTING_CHOICE, AT(resolve), .choices = resolutions,
     .help = "Settle those holds: \"void\" at nothing, or \"estimate\" at their likely cost."},
    ADMIN_OPTIONS,
    {0},
};

static void add_row(struct table *table, const struct json *row, const struct str *columns, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (row)
            table_add_value(table, json_member(row, columns[i]));
        else
            table_add_text(table, columns[i]);
    }
    table_end_row(table);
}

static void add_rows(struct table *table, const struct json *reply, const struct str *columns, size_t count) {
    add_row(table, NULL, columns, count);
    JSON_EACH (row, JSON_GET(reply, "data"))
        add_row(table, row, columns, count);
}

static void add_report(struct table *table, const struct json *reply) {
    const struct json *total = JSON_GET(reply, "total");
    struct str columns[MOST_COLUMNS];
    size_t count = 0;
    JSON_EACH (name, JSON_GET(reply, "by"))
        if (count < MOST_COLUMNS)
            columns[count++] = json_escaped(name);
    JSON_EACH (figure, total) {
        bool is_idle = str_is_among(figure->key, "unsettled_usd cache_hits saved_usd") &&
                       str_equal(figure->raw, STR("0"));
        if (count < MOST_COLUMNS && (table->is_csv || !is_idle))
            columns[count++] = figure->key;
    }
    add_rows(table, reply, columns, count);
    if (!table->is_csv && count) {
        table_add_text(table, STR("total"));
        add_row(table, total, columns + 1, count - 1);
    }
}

static bool show(const struct options *options, const struct json *reply, struct fault *fault) {
    static const struct str resolved[] = {STR_INIT("holds"), STR_INIT("held_usd"), STR_INIT("charged_usd")};
    static const struct str attempt[] = {
        STR_INIT("id"),       STR_INIT("started_at"),  STR_INIT("project"),
        STR_INIT("key"),      STR_INIT("model"),       STR_INIT("hold_usd"),
        STR_INIT("cost_usd"), STR_INIT("passed_hold"), STR_INIT("passed_guard")};
    enum {
        HOLD_COLUMNS = 6
    };
    if (json_is(JSON_GET(reply, "has_more"), JSON_TRUE))
        LOG(LOG_WARN, "there are more than these; name a --project to see fewer");
    if (options->format == FORMAT_JSON)
        return print_json(reply, fault);
    struct table table = {.is_csv = options->format == FORMAT_CSV};
    if (options->resolve != UNSET) {
        add_row(&table, NULL, resolved, COUNT_OF(resolved));
        add_row(&table, reply, resolved, COUNT_OF(resolved));
    } else if (options->anomalies || options->unsettled) {
        add_rows(&table, reply, attempt, options->anomalies ? COUNT_OF(attempt) : HOLD_COLUMNS);
    } else {
        add_report(&table, reply);
    }
    return table_print(&table, fault);
}

static bool run(const void *given, struct operands operands, struct fault *fault) {
    (void)operands;
    const struct options *options = given;
    int modes = options->anomalies + options->unsettled + (options->resolve != UNSET);
    if (modes > 1)
        return FAIL(fault, FAULT_USAGE, "give only one of --anomalies, --unsettled and --resolve");
    for (unsigned i = BY; modes && i < PARAMETERS; i++)
        if (options->parameters[i].len)
            return FAIL(fault, FAULT_USAGE, "%s is only for reports", settings[i].name);

    struct buf target = {0};
    if (options->resolve != UNSET)
        buf_printf(&target, "/admin/unsettled/%s?", resolutions[options->resolve]);
    else if (modes)
        buf_printf(&target, "/admin/%s?limit=100000", options->anomalies ? "anomalies" : "unsettled");
    else
        buf_append(&target, STR("/admin/spend?"));
    for (unsigned i = 0; i < PARAMETERS; i++) {
        if (options->parameters[i].len)
            buf_printf(&target, "&%s=", settings[i].name + strlen("--"));
        url_encode(&target, options->parameters[i]);
    }

    struct admin admin = {.options = options->admin};
    llhttp_method_t method = options->resolve != UNSET ? HTTP_POST : HTTP_GET;
    const struct json *reply = !target.failure || FAIL_NO_MEMORY(fault)
                                   ? admin_ask(&admin, method, buf_str(&target), STR(""), fault)
                                   : NULL;
    admin_leave(&admin);
    bool ok = reply && show(options, reply, fault);
    admin_close(&admin);
    buf_release(&target);
    return ok;
}

const struct command spend_command = {
    .name = "spend",
    .synopsis = "[OPTIONS]",
    .summary = "Report what has been spent.\nIt works whether or not the server is running.",
    .examples = "  weir spend --by day,model --from 2027-03-01\n"
                "  weir spend --config weir.yaml --project demo --by user --format csv\n"
                "  weir spend --resolve estimate\n",
    .options = {settings, .size = sizeof(struct options)},
    .run = run,
};
