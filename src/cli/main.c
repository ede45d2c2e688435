#include <stdio.h>
#include <stdlib.h>

#include "base/calendar.h"
#include "cli/command.h"

static const struct command *const commands[] = {
    &serve_command, &check_command, &mock_command,   &tokens_command, &keys_command,   &spend_command,
    &jobs_command,  &batch_command, &review_command, &cache_command,  &cluster_command};

static void print_usage(FILE *to) {
    fputs(
        "Weir is an LLM gateway with budgets that cannot be overspent.\n\nUsage: weir COMMAND [OPTIONS]\n\n",
        to);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(to, "  %-8s %.*s\n", commands[i]->name, (int)strcspn(commands[i]->summary, "\n"),
                commands[i]->summary);
    fputs("\n\"weir COMMAND --help\" describes one, and \"weir --version\" prints the version.\n", to);
}

int main(int count, char **arguments) {
    calendar_init();
    if (count < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    struct nearest nearest = {.word = str_from(arguments[1])};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (str_equal(nearest.word, str_from(commands[i]->name)))
            return command_main(commands[i], count - 2, arguments + 2);
        nearest_consider(&nearest, str_from(commands[i]->name));
    }
    if (str_equal(nearest.word, STR("--version"))) {
        puts("weir " WEIR_VERSION);
    } else if (str_equal(nearest.word, STR("--help")) || str_equal(nearest.word, STR("-h")) ||
               str_equal(nearest.word, STR("help"))) {
        print_usage(stdout);
    } else {
        fprintf(stderr, "weir: there is no command \"%s\"; did you mean \"%s\"?\n", arguments[1],
                nearest.best.at);
        return EXIT_USAGE;
    }
    return EXIT_SUCCESS;
}
