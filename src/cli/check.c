#include "cli/command.h"
#include "config/config.h"

struct options {
    struct str config;
    bool reference, translations;
};

static const struct setting settings[] = {
    {"--config", SETTING_TEXT, offsetof(struct options, config), .help = "The file to check."},
    {"--reference", SETTING_FLAG, offsetof(struct options, reference), .preset = "false",
     .help = "Print every setting instead, as Markdown."},
    {"--translations", SETTING_FLAG, offsetof(struct options, translations), .preset = "false",
     .help = "Print what becomes of each field across dialects instead, as Markdown."},
    {0},
};

static const char reference_opening[] = "# Settings\n\n"
                                        "Every setting of the config file, as `weir check --reference` "
                                        "prints them. [Configuration](configuration.md)\n"
                                        "explains the file and the types.\n";

static const char translations_opening[] =
    "# Fields across dialects\n\n"
    "What becomes of each field of a request that is [translated](dialects.md), as `weir check "
    "--translations` prints it.\n"
    "One that is dropped is named in `x-weir-dropped`, as is any that is not listed here. One that is "
    "refused gets a 400\n"
    "that names it, as does any kind of content or tool that is not listed.\n";

static bool run(const void *given, struct operands operands, struct fault *fault) {
    const struct options *options = given;
    struct buf out = {0};
    if (options->translations) {
        buf_append(&out, str_from(translations_opening));
        translate_write_reference(&out);
        return command_print(&out, fault);
    }
    if (options->reference) {
        buf_append(&out, str_from(reference_opening));
        settings_write_reference(&out, &config_section);
        return command_print(&out, fault);
    }
    if ((options->config.len > 0) == (operands.count > 0))
        return FAIL(fault, FAULT_USAGE, "name one file to check, as in \"weir check --config weir.yaml\"");

    const char *path = operands.count ? operands.at[0] : options->config.at;
    struct config *config = config_load(path, fault);
    if (!config)
        return false;
    buf_printf(&out, "%s is valid. Upstreams: %zu, models: %zu, projects: %zu.\n", path,
               config->upstreams.count, config->models.count, config->projects.count);
    ARRAY_EACH (project, config->projects) {
        bool has_budget = config->rules.budgets.count || project->rules.budgets.count,
             keys_have_budgets = true;
        ARRAY_EACH (key, project->keys)
            keys_have_budgets &= key->rules.budgets.count > 0;
        if (!has_budget && !keys_have_budgets)
            buf_printf(&out, "The project \"%s\" has a key that no budget limits.\n", project->name.at);
    }
    config_free(config);
    return command_print(&out, fault);
}

const struct command check_command = {
    .name = "check",
    .synopsis = "[--config] FILE",
    .summary = "Check a config file without serving.",
    .examples = "  weir check --config weir.yaml\n",
    .options = {settings, .size = sizeof(struct options)},
    .most_operands = 1,
    .run = run,
};
