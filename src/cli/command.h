/* The subcommands. Their options are rows of a settings table, named as they are typed. */
#ifndef WEIR_CLI_COMMAND_H
#define WEIR_CLI_COMMAND_H

#include "config/setting.h"

enum {
    EXIT_USAGE = 2,
    EXIT_FOUND = 3, /* the command did its work, and found what it was asked to fail on */
};

/* The words that are not options. */
struct operands {
    char **at;
    size_t count;
};

struct command {
    const char *name, *synopsis, *summary, *examples; /* help.h tells how a summary lists actions */
    struct section options;
    size_t most_operands;
    bool (*run)(const void *options, struct operands operands, struct fault *fault);
    /* In place of `run`, for a command that can end with EXIT_FOUND. */
    bool (*search)(const void *options, struct operands operands, bool *has_found, struct fault *fault);
};

extern const struct command serve_command, check_command, mock_command, tokens_command, keys_command,
    spend_command, jobs_command, batch_command, review_command, cache_command, cluster_command;
extern const struct command bench_command, import_command, help_command;

/* All of them, ended by NULL. Help, the man page and the completions are made from these. */
extern const struct command *const commands[];

const struct command *command_find(const struct command *const *all, const char *name, struct fault *fault);

/* Parses the arguments after a command's name, runs it, and returns the exit status. */
int command_main(const struct command *command, int count, char **arguments);

/* Writes all of a buffer to standard output, and releases it. */
bool command_print(struct buf *text, struct fault *fault);

#define FAIL_TO_WRITE(fault, path) FAIL(fault, FAULT_SETUP, "cannot write %s: %s", path, strerror(errno))

/* Writes all of a buffer to `fd`, which is what opening `path` gave, syncs it, and releases the buffer. */
bool command_write(int fd, const char *path, struct buf *text, struct fault *fault);

/* Syncs the folder that `path` is in, so that its name outlasts a power cut too. */
bool command_sync_name(const char *path, struct fault *fault);

/* Replaces a file, whole or not at all, syncs it, and releases the buffer. */
bool command_save(const char *path, struct buf *text, struct fault *fault);

/* Appends `text` as one word of a command that a user may paste. */
void shell_quote(struct buf *out, struct str text);

#endif
