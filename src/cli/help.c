#include "cli/help.h"

struct options {
    bool man;
    int shell;
};

static const char *const shell_names[] = {"bash", "zsh", "fish", NULL};

static const struct setting settings[] = {
    {"--man", SETTING_FLAG, offsetof(struct options, man), .preset = "false", .help = "Print the man page."},
    {"--completions", SETTING_CHOICE, offsetof(struct options, shell), .choices = shell_names,
     .help = "Print the completion script for bash, zsh or fish."},
    {0},
};

static bool run(const void *given, struct operands operands, struct fault *fault) {
    const struct options *options = given;
    bool has_shell = options->shell >= 0;
    if (operands.count + options->man + has_shell > 1)
        return FAIL(fault, FAULT_USAGE, "give only one of a command, --man and --completions");
    const struct command *command = operands.count ? command_find(commands, operands.at[0], fault) : NULL;
    if (operands.count && !command)
        return false;

    struct buf out = {0};
    if (command)
        help_write_command(&out, command);
    else if (options->man)
        help_write_manual(&out, commands);
    else if (has_shell)
        help_write_completions(&out, commands, (enum shell)options->shell);
    else
        help_write_overview(&out, commands);
    return command_print(&out, fault);
}

const struct command help_command = {
    .name = "help",
    .synopsis = "[COMMAND] [OPTIONS]",
    .summary = "Describe a command, or print the man page or a shell's completions.",
    .examples = "  weir help keys\n"
                "  weir help --man | man -l -\n"
                "  weir help --completions fish > ~/.config/fish/completions/weir.fish\n",
    .options = {settings, .size = sizeof(struct options)},
    .most_operands = 1,
    .run = run,
};
