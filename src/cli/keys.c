#include "base/json_write.h"
#include "cli/admin.h"
#include "cli/command.h"
#include "cli/rule_options.h"
#include "cli/table.h"

struct options {
    struct admin_options admin;
    struct rule_options rules;
    struct str grace;
    bool gateway;
    int format;
};

#define AT(field) offsetof(struct options, field)
static const struct setting settings[] = {
    {"--budget", SETTING_LIST, AT(rules.budgets), .of = &rule_word_section,
     .help = "10/day (dollars), 50/month@Asia/Shanghai, 200000tokens/24h or none. Repeat it for several; "
             "they replace the old ones."},
    {"--models", SETTING_TEXT, AT(rules.models),
     .help = "The only models to allow, such as smart,gpt-5*; or all."},
    {"--expires", SETTING_TEXT, AT(rules.expires),
     .help = "When a key stops: 30d, 2027-03-31, a time, now or never."},
    {"--set", SETTING_LIST, AT(rules.settings), .of = &rule_word_section,
     .help = "Any other rule, such as limits.parallel=8 or per_call.usd=none. It may be repeated."},
    {"--grace", SETTING_TEXT, AT(grace),
     .help = "How long a rotated key's old secret goes on working. Default: 0s."},
    {"--gateway", SETTING_FLAG, AT(gateway), .preset = "false",
     .help = "With set: the rules of all projects together."},
    {"--format", SETTING_CHOICE, AT(format), .choices = format_names, .preset = "table",
     .help = "table, json or csv."},
    ADMIN_OPTIONS,
    {0},
};

enum verb {
    LIST,
    CREATE_PROJECT,
    CREATE,
    SET,
    ROTATE,
    EXPIRE,
    REVOKE,
    REMOVE,
    VERBS,
};

static const struct deed {
    const char *name, *operand;
    enum scope least, most; /* that its operand may name */
    llhttp_method_t method;
    const char *suffix; /* of the path */
} actions[VERBS] = {
    [LIST] = {"list", "[PROJECT]", SCOPE_GATEWAY, SCOPE_PROJECT, HTTP_GET, ""},
    [CREATE_PROJECT] = {"create-project", "PROJECT", SCOPE_PROJECT, SCOPE_PROJECT, HTTP_POST,
                        "/admin/projects"},
    [CREATE] = {"create", "PROJECT[/KEY]", SCOPE_PROJECT, SCOPE_KEY, HTTP_POST, "/keys"},
    [SET] = {"set", "PROJECT[/KEY] or --gateway", SCOPE_PROJECT, SCOPE_KEY, HTTP_PATCH, ""},
    [ROTATE] = {"rotate", "PROJECT/KEY", SCOPE_KEY, SCOPE_KEY, HTTP_POST, "/rotate"},
    [EXPIRE] = {"expire", "PROJECT/KEY", SCOPE_KEY, SCOPE_KEY, HTTP_PATCH, ""},
    [REVOKE] = {"revoke", "PROJECT/KEY", SCOPE_KEY, SCOPE_KEY, HTTP_POST, "/revoke"},
    [REMOVE] = {"remove", "PROJECT[/KEY]", SCOPE_PROJECT, SCOPE_KEY, HTTP_DELETE, ""},
};

struct job {
    struct options options;
    enum verb verb;
    struct str project, key;
    struct admin admin;
    struct table table;
    struct buf target, text;
};

static bool read_operands(struct job *job, struct operands operands, struct fault *fault) {
    struct nearest nearest = {.word = str_from(operands.count ? operands.at[0] : "list")};
    for (; job->verb < VERBS && !str_equal(nearest.word, str_from(actions[job->verb].name)); job->verb++)
        nearest_consider(&nearest, str_from(actions[job->verb].name));
    if (job->verb == VERBS)
        return FAIL(fault, FAULT_USAGE, "there is no \"weir keys %s\"; did you mean \"%s\"?", operands.at[0],
                    nearest.best.at);

    const struct deed *action = &actions[job->verb];
    struct options *options = &job->options;
    struct str name = job->key = str_from(operands.count > 1 ? operands.at[1] : "");
    job->project = str_take_until(&job->key, '/');
    enum scope scope = job->key.len ? SCOPE_KEY : job->project.len ? SCOPE_PROJECT : SCOPE_GATEWAY;
    bool is_whole = name.len == 0 || (job->project.len && name.at[name.len - 1] != '/');
    if (!is_whole ||
        (options->gateway ? job->verb != SET || name.len : scope < action->least || scope > action->most))
        return FAIL(fault, FAULT_USAGE, "write this as: weir keys %s %s", action->name, action->operand);

    if (job->verb == EXPIRE && !options->rules.expires.len)
        options->rules.expires = STR("now");
    bool takes_rules = job->verb == CREATE_PROJECT || job->verb == CREATE || action->method == HTTP_PATCH;
    if (!takes_rules && rule_options_are_given(&options->rules))
        return FAIL(fault, FAULT_USAGE, "\"weir keys %s\" changes no rules; use \"weir keys set\"",
                    action->name);
    if (job->verb == SET && !rule_options_are_given(&options->rules))
        return FAIL(fault, FAULT_USAGE, "say what to set, with --budget, --models, --expires or --set");
    return job->verb == ROTATE || !options->grace.len ||
           FAIL(fault, FAULT_USAGE, "--grace is only for \"weir keys rotate\"");
}

static const struct json *ask(struct job *job, struct str project, struct str key, const char *suffix,
                              struct fault *fault) {
    struct buf *target = &job->target;
    target->len = 0;
    buf_append(target, project.len ? STR("/admin/projects/") : STR(""));
    url_encode(target, project);
    buf_append(target, key.len ? STR("/keys/") : STR(""));
    url_encode(target, key);
    buf_append(target, str_from(suffix));
    if (target->failure || job->text.failure) {
        (void)FAIL_NO_MEMORY(fault);
        return NULL;
    }
    llhttp_method_t method = actions[job->verb].method;
    return admin_ask(&job->admin, method, buf_str(target), method == HTTP_GET ? STR("") : buf_str(&job->text),
                     fault);
}

static void add_member(struct job *job, const struct json *member) {
    static const char *const headings[] = {"project", "key", "status", "source", "spent_usd", "rules"};
    struct table *table = &job->table;
    if (table->text.len == 0) {
        for (size_t i = 0; i < COUNT_OF(headings); i++)
            table_add_text(table, str_from(headings[i]));
        table_end_row(table);
    }
    const struct json *project = JSON_GET(member, "project"), *name = JSON_GET(member, "name");
    if (json_is_set(name))
        table_add_value(table, project ? project : name);
    else
        table_add_text(table, STR("(gateway)"));
    table_add_value(table, project ? name : NULL);
    table_add_value(table, JSON_GET(member, "status"));
    table_add_value(table, JSON_GET(member, "source"));
    table_add_value(table, JSON_GET(JSON_GET(member, "usage"), "spent_usd"));
    job->text.len = 0;
    rules_describe(&job->text, member);
    table_add_text(table, buf_str(&job->text));
    table_end_row(table);
}

/* The gateway, its projects and their keys; or one project and its keys. */
static bool list(struct job *job, struct fault *fault) {
    static const char *const names[] = {"gateway", "projects", "keys"};
    const char *const *suffixes = job->project.len
                                      ? (const char *[]){NULL, "", "/keys"}
                                      : (const char *[]){"/admin/gateway", "/admin/projects", "/admin/keys"};
    struct buf json = {0};
    json_open(&json, NULL, '{');
    for (size_t i = job->project.len > 0; i < COUNT_OF(names); i++) {
        const struct json *reply = ask(job, job->project, STR(""), suffixes[i], fault),
                          *data = JSON_GET(reply, "data");
        if (!reply) {
            buf_release(&json);
            return false;
        }
        json_put_raw(&json, data || i == 0 ? names[i] : "project", (data ? data : reply)->raw);
        if (!data)
            add_member(job, reply);
        JSON_EACH (member, data)
            add_member(job, member);
    }
    buf_append(&json, STR("}\n"));
    admin_leave(&job->admin);
    if (job->options.format == FORMAT_JSON)
        return command_print(&json, fault);
    buf_release(&json);
    return table_print(&job->table, fault);
}

static bool show(struct job *job, const struct json *reply, struct fault *fault) {
    struct str secret = json_escaped(JSON_GET(reply, "key"));
    if (job->options.format == FORMAT_JSON)
        return print_json(reply, fault);
    if (job->verb == REMOVE)
        return true;
    if (!secret.len) {
        add_member(job, reply);
        return table_print(&job->table, fault);
    }
    fprintf(stderr, "This is the key %.*s/%.*s. It is shown only once.\n", STR_SHOWN(job->project),
            STR_SHOWN(json_escaped(JSON_GET(reply, "name"))));
    job->text.len = 0;
    buf_printf(&job->text, "%.*s\n", STR_SHOWN(secret));
    return command_print(&job->text, fault);
}

static bool change(struct job *job, struct fault *fault) {
    struct str project = job->project, key = job->key;
    struct str *new_name = job->verb == CREATE_PROJECT ? &project : job->verb == CREATE ? &key : NULL;
    json_open(&job->text, NULL, '{');
    if (new_name) {
        json_put_optional_text(&job->text, "name", *new_name);
        new_name->len = 0;
    }
    if (job->options.grace.len)
        json_put_text(&job->text, "grace", job->options.grace);
    if (!rule_options_write(&job->text, &job->options.rules, fault))
        return false;
    json_close(&job->text, '}');
    const struct json *reply =
        ask(job, project, key, job->options.gateway ? "/admin/gateway" : actions[job->verb].suffix, fault);
    admin_leave(&job->admin);
    return reply && show(job, reply, fault);
}

static bool run(const void *given, struct operands operands, struct fault *fault) {
    const struct options *options = given;
    struct job job = {*options, .admin = {options->admin, .needs_roster = true},
                      .table.is_csv = options->format == FORMAT_CSV};
    bool ok = read_operands(&job, operands, fault) && (job.verb == LIST ? list : change)(&job, fault);
    admin_close(&job.admin);
    buf_release(&job.table.text);
    buf_release(&job.table.scratch);
    buf_release(&job.target);
    buf_release(&job.text);
    return ok;
}

const struct command keys_command = {
    .name = "keys",
    .synopsis = "[ACTION] [PROJECT[/KEY]] [OPTIONS]",
    .summary =
        "Manage projects, their keys and their budgets.\nIt works whether or not the server is running.\n\n"
        "  list [PROJECT]            Show them, with their rules and spending. This is the default.\n"
        "  create-project PROJECT    Make a project.\n"
        "  create PROJECT[/KEY]      Make a key, and print its secret.\n"
        "  set PROJECT[/KEY]         Change the rules that are named, and keep the rest.\n"
        "  rotate PROJECT/KEY        Give a key a new secret. Its rules and spending stay.\n"
        "  expire PROJECT/KEY        Stop a key now, or at --expires. That can be undone.\n"
        "  revoke PROJECT/KEY        Stop a key's secrets for good.\n"
        "  remove PROJECT[/KEY]      Revoke and unlist a key, or a project and all its keys.",
    .examples = "  weir keys create-project search --budget 500/month --set limits.requests_per_minute=600\n"
                "  weir keys create search/ci --budget 5/day --models 'gpt-5*' --expires 90d\n"
                "  weir keys rotate search/ci --grace 1h --config weir.yaml\n",
    .options = {settings, .size = sizeof(struct options)},
    .most_operands = 2,
    .run = run,
};
