#include <stdio.h>
#include <stdlib.h>

#include "base/calendar.h"
#include "cli/help.h"
#include "cli/terminal.h"

const struct command *const commands[] = {
    &serve_command,   &check_command, &mock_command,   &tokens_command, &keys_command,
    &spend_command,   &jobs_command,  &batch_command,  &review_command, &cache_command,
    &cluster_command, &bench_command, &import_command, &help_command,   NULL};

int main(int count, char **arguments) {
    calendar_init();
    if (count < 2) {
        struct buf overview = {0};
        help_write_overview(&overview, commands);
        fprintf(stderr, "%.*s", (int)overview.len, overview.at);
        buf_release(&overview);
        return EXIT_USAGE;
    }
    if (strcmp(arguments[1], "--version") == 0) {
        puts("weir " WEIR_VERSION);
        return EXIT_SUCCESS;
    }
    struct fault fault;
    const struct command *command = str_is_among(str_from(arguments[1]), "--help -h")
                                        ? &help_command
                                        : command_find(commands, arguments[1], &fault);
    if (!command) {
        terminal_say("weir: ", str_from(fault.message));
        return EXIT_USAGE;
    }
    return command_main(command, count - 2, arguments + 2);
}
