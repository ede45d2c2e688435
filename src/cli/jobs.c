#include "cli/admin.h"
#include "cli/command.h"
#include "cli/table.h"

struct options {
    struct admin_options admin;
    struct str status, after;
    int64_t limit;
    int format;
};

#define AT(field) offsetof(struct options, field)
static const struct setting settings[] = {
    {"--status", SETTING_TEXT, AT(status),
     .help = "List only those that are queued, running, done, failed, dead_letter or cancelled."},
    {"--limit", SETTING_COUNT, AT(limit), .preset = "100", .least = 1, .most = 10000,
     .help = "The most to list."},
    {"--after", SETTING_TEXT, AT(after), .help = "List only those that are older than this job."},
    {"--format", SETTING_CHOICE, AT(format), .choices = format_names, .preset = "table",
     .help = "table, json or csv."},
    ADMIN_OPTIONS,
    {0},
};

static const struct deed {
    const char *name;
    llhttp_method_t method;
    const char *suffix; /* of the path, after an id; NULL if it takes none */
} deeds[] = {
    {"list", HTTP_GET, NULL},
    {"show", HTTP_GET, ""},
    {"cancel", HTTP_POST, "/cancel"},
    {"retry", HTTP_POST, "/retry"},
};

static const struct deed *find_deed(const char *word, struct fault *fault) {
    struct nearest nearest = {.word = str_from(word)};
    for (size_t i = 0; i < COUNT_OF(deeds); i++) {
        if (strcmp(word, deeds[i].name) == 0)
            return &deeds[i];
        nearest_consider(&nearest, str_from(deeds[i].name));
    }
    fault_set(fault, FAULT_USAGE, NULL, "there is no \"weir jobs %s\"; did you mean \"%s\"?", word,
              nearest.best.at);
    return NULL;
}

static void add_parameter(struct buf *target, const char *name, struct str value) {
    if (value.len) {
        buf_printf(target, "&%s=", name);
        url_encode(target, value);
    }
}

static bool write_target(struct buf *target, const struct deed *deed, struct str id,
                         const struct options *options, struct fault *fault) {
    if (deed->suffix ? !id.len || options->status.len || options->after.len : id.len)
        return FAIL(fault, FAULT_USAGE, "write this as: weir jobs %s %s", deed->name,
                    deed->suffix ? "ID" : "[--status STATUS]");
    if (deed->suffix) {
        buf_append(target, STR("/v1/jobs/"));
        url_encode(target, id);
        buf_append(target, str_from(deed->suffix));
    } else {
        buf_printf(target, "/v1/jobs?limit=%lld", (long long)options->limit);
        add_parameter(target, "status", options->status);
        add_parameter(target, "after", options->after);
    }
    return !target->failure || FAIL_NO_MEMORY(fault);
}

static const char *const columns[] = {"id",       "status",     "project",  "key",       "model",
                                      "progress", "deliveries", "cost_usd", "created_at"};

static void add_job(struct table *table, const struct json *job) {
    const struct json *error = JSON_GET(job, "error");
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        table_add_value(table, json_member(job, str_from(columns[i])));
    table_add_value(table, JSON_GET(json_is_set(error) ? error : JSON_GET(job, "reason"), "message"));
    table_end_row(table);
}

static bool show(const struct json *reply, int format, struct fault *fault) {
    if (format == FORMAT_JSON)
        return print_json(reply, fault);
    const struct json *jobs = JSON_GET(reply, "data");
    struct table table = {.is_csv = format == FORMAT_CSV};
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        table_add_text(&table, str_from(columns[i]));
    table_add_text(&table, STR("why"));
    table_end_row(&table);
    if (!jobs)
        add_job(&table, reply);
    JSON_EACH (job, jobs)
        add_job(&table, job);
    bool ok = table_print(&table, fault);
    if (ok && json_is(JSON_GET(reply, "has_more"), JSON_TRUE))
        fprintf(stderr, "There are more: add --after %.*s\n",
                STR_SHOWN(json_escaped(JSON_GET(reply, "last_id"))));
    return ok;
}

static bool run(const void *given, struct operands operands, struct fault *fault) {
    const struct options *options = given;
    const struct deed *deed = find_deed(operands.count ? operands.at[0] : "list", fault);
    struct admin admin = {options->admin, .key = USES_EITHER_KEY};
    struct buf target = {0};
    const struct json *reply = NULL;
    if (deed &&
        write_target(&target, deed, str_from(operands.count > 1 ? operands.at[1] : ""), options, fault))
        reply = admin_ask(&admin, deed->method, buf_str(&target), STR(""), fault);
    bool ok = reply && show(reply, options->format, fault);
    admin_close(&admin);
    buf_release(&target);
    return ok;
}

const struct command jobs_command = {
    .name = "jobs",
    .synopsis = "[ACTION] [ID] [OPTIONS]",
    .summary = "List, cancel and retry a running server's jobs and batches.\n"
               "With --url and no WEIR_ADMIN_KEY, a project's key in WEIR_KEY reaches that project's own.\n\n"
               "  list         Show them, newest first. This is the default.\n"
               "  show ID      Show one. With --format json, that includes its result.\n"
               "  cancel ID    End one.\n"
               "  retry ID     Queue a failed or cancelled call again.",
    .examples = "  weir jobs list --status dead_letter --config weir.yaml\n"
                "  weir jobs show \"$JOB\" --format json --url http://127.0.0.1:4000\n",
    .options = {settings, .size = sizeof(struct options)},
    .most_operands = 2,
    .run = run,
};
