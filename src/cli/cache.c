#include "cli/admin.h"
#include "cli/command.h"
#include "cli/table.h"

struct options {
    struct admin_options admin;
    struct str project, model;
    bool all;
    int format;
};

#define AT(field) offsetof(struct options, field)
static const struct setting settings[] = {
    {"--project", SETTING_NAME, AT(project), .help = "Only this project's entries."},
    {"--model", SETTING_NAME, AT(model), .help = "Only this model's."},
    {"--all", SETTING_FLAG, AT(all), .preset = "false", .help = "Purge every entry."},
    {"--format", SETTING_CHOICE, AT(format), .choices = format_names, .preset = "table",
     .help = "table, json or csv."},
    ADMIN_OPTIONS,
    {0},
};

static const char *const census_columns[] = {"entries", "vectors", "bytes", NULL};
static const char *const model_columns[] = {"model", "lookups", NULL};
static const char *const threshold_columns[] = {"threshold", "hits", "wrong", "unchecked", "saved_usd", NULL};

/* With no row, the headings. */
static void add_cells(struct table *table, const struct json *row, const char *const *columns) {
    for (; *columns; columns++) {
        if (row)
            table_add_value(table, json_member(row, str_from(*columns)));
        else
            table_add_text(table, str_from(*columns));
    }
}

static void add_census(struct table *table, const struct json *reply) {
    add_cells(table, NULL, census_columns);
    table_end_row(table);
    add_cells(table, reply, census_columns);
    table_end_row(table);
}

static void add_threshold(struct table *table, const struct json *model, const struct json *threshold) {
    add_cells(table, model, model_columns);
    add_cells(table, threshold, threshold_columns);
    table_end_row(table);
}

static void add_shadow(struct table *table, const struct json *reply) {
    add_threshold(table, NULL, NULL);
    JSON_EACH (model, JSON_GET(reply, "shadow"))
        JSON_EACH (threshold, JSON_GET(model, "thresholds"))
            add_threshold(table, model, threshold);
}

static bool write_target(struct buf *target, const struct options *options, struct fault *fault) {
    buf_append(target, options->project.len ? STR("/admin/cache?project=") : STR("/admin/cache?"));
    url_encode(target, options->project);
    buf_append(target, options->model.len ? STR("&model=") : STR(""));
    url_encode(target, options->model);
    return !target->failure || FAIL_NO_MEMORY(fault);
}

static bool run(const void *given, struct operands operands, struct fault *fault) {
    const struct options *options = given;
    struct str action = operands.count ? str_from(operands.at[0]) : STR("show");
    bool purges = str_equal(action, STR("purge")), is_scoped = options->project.len || options->model.len;
    if (!str_is_among(action, "show shadow purge"))
        return FAIL(fault, FAULT_USAGE, "there is no \"weir cache %s\"; give show, shadow or purge",
                    action.at);
    if (purges && options->all == is_scoped)
        return FAIL(fault, FAULT_USAGE, "say what to purge: --project, --model or both, or else --all");

    struct admin admin = {options->admin, .needs_roster = true};
    struct buf target = {0};
    const struct json *reply =
        write_target(&target, options, fault)
            ? admin_ask(&admin, purges ? HTTP_DELETE : HTTP_GET, buf_str(&target), STR(""), fault)
            : NULL;
    admin_leave(&admin);
    struct table table = {.is_csv = options->format == FORMAT_CSV};
    if (reply && options->format != FORMAT_JSON)
        (str_equal(action, STR("shadow")) ? add_shadow : add_census)(&table, reply);
    bool ok =
        reply && (options->format == FORMAT_JSON ? print_json(reply, fault) : table_print(&table, fault));
    admin_close(&admin);
    buf_release(&target);
    return ok;
}

const struct command cache_command = {
    .name = "cache",
    .synopsis = "[ACTION] [OPTIONS]",
    .summary = "Show or purge the cache.\nWith --config, it works whether or not the server is running.\n\n"
               "  show         Count its entries. This is the default.\n"
               "  shadow       Show what each threshold would have done in shadow mode.\n"
               "  purge        Remove entries, from memory and from the disk, and count them.",
    .examples = "  weir cache shadow --config weir.yaml --model smart\n"
                "  weir cache purge --config weir.yaml --project demo\n",
    .options = {settings, .size = sizeof(struct options)},
    .most_operands = 1,
    .run = run,
};
