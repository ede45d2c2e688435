/* Help for a terminal. */
#include "cli/help.h"

enum {
    OPTION_COLUMNS = 28
};

const char *const exit_meanings[] = {
    "It did its work.",
    "It failed, and standard error says why.",
    "The command line is mistaken.",
    "It did its work, and found what it was asked to fail on.",
};

const char *help_placeholder(const struct setting *option) {
    switch (option->type) {
    case SETTING_FLAG:
        return "";
    case SETTING_DURATION:
        return " TIME";
    case SETTING_COUNT:
        return " N";
    default:
        return " VALUE";
    }
}

struct str help_headline(const struct command *command) {
    struct str summary = str_from(command->summary);
    return str_take_until(&summary, '\n');
}

bool help_read_action(struct str line, struct help_action *action) {
    const char *gap = str_take_prefix(&line, STR("  ")) ? str_find(line, STR("  ")) : NULL;
    if (!gap)
        return false;
    action->usage = str_between(line.at, gap);
    action->meaning = str_trim(str_between(gap, str_end(line)));
    action->name = str_take_until(&line, ' ');
    return true;
}

static void write_statuses(struct buf *out, int last) {
    buf_append(out, STR("\nExit status:\n"));
    for (int status = 0; status <= last; status++)
        buf_printf(out, "  %d  %s\n", status, exit_meanings[status]);
}

void help_write_command(struct buf *out, const struct command *command) {
    buf_printf(out, "Usage: weir %s %s\n\n%s\n\nOptions:\n", command->name, command->synopsis,
               command->summary);
    for (const struct setting *option = command->options.settings; option->name; option++) {
        size_t start = out->len;
        buf_printf(out, "  %s%s", option->name, help_placeholder(option));
        int width = (int)(out->len - start);
        buf_printf(out, "%*s%s", MAX(OPTION_COLUMNS - width, 1), "", option->help);
        if (option->preset && option->type != SETTING_FLAG)
            buf_printf(out, " Default: %s.", option->preset);
        buf_append(out, STR("\n"));
    }
    buf_printf(out, "\nExamples:\n%s", command->examples);
    write_statuses(out, command->search ? EXIT_FOUND : EXIT_USAGE);
}

void help_write_overview(struct buf *out, const struct command *const *all) {
    buf_append(out, STR("Weir is " HELP_TAGLINE ".\n\nUsage: weir COMMAND [OPTIONS]\n\n"));
    for (; *all; all++)
        buf_printf(out, "  %-8s %.*s\n", (*all)->name, STR_SHOWN(help_headline(*all)));
    buf_append(out, STR("\nExamples:\n  weir serve\n  weir keys --help\n  weir --version\n"));
    write_statuses(out, EXIT_FOUND);
}
