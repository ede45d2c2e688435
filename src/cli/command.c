#include "cli/command.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/help.h"
#include "cli/terminal.h"

const struct command *command_find(const struct command *const *all, const char *name, struct fault *fault) {
    struct nearest nearest = {.word = str_from(name)};
    for (; *all; all++) {
        if (strcmp(name, (*all)->name) == 0)
            return *all;
        nearest_consider(&nearest, str_from((*all)->name));
    }
    fault_set(fault, FAULT_USAGE, NULL, "there is no command \"%.*s\"; did you mean \"%.*s\"?",
              STR_SHOWN(nearest.word), STR_SHOWN(nearest.best));
    return NULL;
}

static int print_help(const struct command *command) {
    struct buf help = {0};
    struct fault fault;
    help_write_command(&help, command);
    if (command_print(&help, &fault))
        return EXIT_SUCCESS;
    terminal_say("weir: ", str_from(fault.message));
    return EXIT_FAILURE;
}

static const struct setting *find_option(const struct command *command, struct str name) {
    for (const struct setting *option = command->options.settings; option->name; option++)
        if (str_equal(name, str_from(option->name)))
            return option;
    return NULL;
}

/* An option that is a list may be repeated. */
static bool add_option(struct arena *arena, struct node *options, struct str name, const char *value,
                       bool is_list) {
    name = arena_copy(arena, name);
    struct node *node = arena_alloc(arena, 2 * sizeof *node), *parent = options;
    if (!node || !name.at)
        return false;
    if (is_list && !(parent = (struct node *)node_member(options, name.at))) {
        parent = node + 1;
        *parent = (struct node){.kind = NODE_LIST, .key = name, .next = options->first};
        options->first = parent;
    }
    *node = (struct node){.kind = value ? NODE_SCALAR : NODE_EMPTY, .key = name, .text = str_from(value)};
    struct node **end = &parent->first;
    while (*end)
        end = &(*end)->next;
    *end = node;
    return true;
}

/* Moves the operands to the front of `arguments`. */
static bool parse(const struct command *command, int count, char **arguments, struct settings_reader *reader,
                  void *options, struct operands *operands) {
    struct node given = {.kind = NODE_MAP};
    bool only_operands = false;
    for (int i = 0; i < count; i++) {
        char *word = arguments[i];
        if (only_operands || word[0] != '-' || word[1] == '\0') {
            if (operands->count == command->most_operands)
                return settings_fail(reader, NULL, NULL, "\"%s\" is not expected here", word);
            arguments[operands->count++] = word;
        } else if (strcmp(word, "--") == 0) {
            only_operands = true;
        } else {
            struct str rest = str_from(word), name = str_take_until(&rest, '=');
            const struct setting *option = find_option(command, name);
            const char *value = word[name.len]                            ? rest.at
                                : !option || option->type == SETTING_FLAG ? "true"
                                : i + 1 < count                           ? arguments[++i]
                                                                          : NULL;
            if (!add_option(reader->arena, &given, name, value, option && option->type == SETTING_LIST))
                return FAIL_NO_MEMORY(reader->fault);
            if (!option)
                break; /* its value would only be mistaken for an operand */
        }
    }
    return settings_read(reader, &command->options, &given, options);
}

int command_main(const struct command *command, int count, char **arguments) {
    for (int i = 0; i < count && strcmp(arguments[i], "--") != 0; i++) {
        if (strcmp(arguments[i], "--help") == 0 || strcmp(arguments[i], "-h") == 0)
            return print_help(command);
    }
    char source[40];
    snprintf(source, sizeof source, "weir %s", command->name);
    struct arena arena = {0};
    struct fault fault = {.message = "out of memory"};
    struct settings_reader reader = {.source = source, .arena = &arena, .fault = &fault};
    struct operands operands = {arguments, 0};
    void *options = arena_alloc(&arena, command->options.size);

    int status = EXIT_SUCCESS;
    bool has_found = false;
    if (!options || !parse(command, count, arguments, &reader, options, &operands)) {
        fprintf(stderr, "%s\nTry \"%s --help\".\n", fault.message, source);
        status = EXIT_USAGE;
    } else if (!(command->run ? command->run(options, operands, &fault)
                              : command->search(options, operands, &has_found, &fault))) {
        terminal_say("weir: ", str_from(fault.message));
        status = fault.kind == FAULT_USAGE ? EXIT_USAGE : EXIT_FAILURE;
    } else if (has_found) {
        status = EXIT_FOUND;
    }
    arena_release(&arena);
    return status;
}

bool command_print(struct buf *text, struct fault *fault) {
    bool ok = text->failure
                  ? FAIL_NO_MEMORY(fault)
                  : ((!text->len || fwrite(text->at, text->len, 1, stdout)) && fflush(stdout) == 0) ||
                        FAIL(fault, FAULT_SETUP, "cannot write the output: %s", strerror(errno));
    buf_release(text);
    return ok;
}

bool command_write(int fd, const char *path, struct buf *text, struct fault *fault) {
    struct str rest = buf_str(text);
    for (ssize_t len; fd >= 0 && rest.len && (len = write(fd, rest.at, rest.len)) > 0;)
        rest = str_after(rest, (size_t)len);
    bool ok = text->failure ? FAIL_NO_MEMORY(fault)
                            : (fd >= 0 && !rest.len && fsync(fd) == 0) || FAIL_TO_WRITE(fault, path);
    buf_release(text);
    return ok;
}

/* A folder that we may write but not read cannot be synced, nor can any on some file systems. */
bool command_sync_name(const char *path, struct fault *fault) {
    char folder[PATH_MAX + 8];
    const char *slash = strrchr(path, '/');
    snprintf(folder, sizeof folder, "%.*s.", slash ? (int)(slash + 1 - path) : 0, path);
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool ok = (fd < 0 ? errno == EACCES : fsync(fd) == 0 || errno == EINVAL) || FAIL_TO_WRITE(fault, path);
    if (fd >= 0)
        close(fd);
    return ok;
}

bool command_save(const char *path, struct buf *text, struct fault *fault) {
    char draft[PATH_MAX + 8];
    snprintf(draft, sizeof draft, "%s.XXXXXX", path);
    int fd = mkostemp(draft, O_CLOEXEC);
    bool ok =
        command_write(fd, path, text, fault) && (rename(draft, path) == 0 || FAIL_TO_WRITE(fault, path));
    if (fd >= 0)
        close(fd);
    if (!ok && fd >= 0)
        unlink(draft);
    return ok && command_sync_name(path, fault);
}

void shell_quote(struct buf *out, struct str text) {
    buf_append(out, STR("'"));
    buf_append_replacing(out, text, STR("'"), STR("'\\''"));
    buf_append(out, STR("'"));
}
