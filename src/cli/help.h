/* What is said about the commands. All of it is made from their own tables. */
#ifndef WEIR_CLI_HELP_H
#define WEIR_CLI_HELP_H

#include "cli/command.h"

#define HELP_TAGLINE "an LLM gateway with budgets that cannot be overspent"

enum shell {
    SHELL_BASH,
    SHELL_ZSH,
    SHELL_FISH,
};

/* Indexed by exit status. */
extern const char *const exit_meanings[EXIT_FOUND + 1];

/* What stands for an option's value, behind a space; empty for a flag. */
const char *help_placeholder(const struct setting *option);

/* The first line of a command's summary. */
struct str help_headline(const struct command *command);

/* A word that chooses what a command does. Each is a line of its summary: two spaces, the usage, two or more
 * spaces, and the meaning. */
struct help_action {
    struct str name, usage, meaning;
};

/* False for a line of prose. */
bool help_read_action(struct str line, struct help_action *action);

void help_write_command(struct buf *out, const struct command *command);

/* `all` is ended by NULL. */
void help_write_overview(struct buf *out, const struct command *const *all);
void help_write_manual(struct buf *out, const struct command *const *all);
void help_write_completions(struct buf *out, const struct command *const *all, enum shell shell);

#endif
