#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "cli/command.h"
#include "cli/price_option.h"
#include "cli/terminal.h"
#include "import/litellm.h"

enum {
    MOST_FILE_BYTES = 4 << 20
};

struct options {
    struct str output, price;
    bool strict;
};

#define AT(field) offsetof(struct options, field)
static const struct setting settings[] = {
    {"--output", SETTING_TEXT, AT(output),
     .help = "A new file for the config, which only you can read, in place of standard output."},
    {"--price", SETTING_TEXT, AT(price),
     .help = "INPUT,OUTPUT in dollars per million tokens, for models whose price is unknown."},
    {"--strict", SETTING_FLAG, AT(strict), .preset = "false", .help = "Exit with 3 if anything is left out."},
    {0},
};

static bool read_source(const char *path, struct buf *text, struct fault *fault) {
    return (strcmp(path, "-") == 0 ? buf_read_fd(text, STDIN_FILENO) : buf_read_file(text, path)) ||
           FAIL(fault, FAULT_SETUP, "cannot read %s: %s", path, strerror(errno));
}

/* It never replaces a file, which might be the one that was read. */
static bool write_new_file(const char *path, struct buf *text, struct fault *fault) {
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool ok = command_write(fd, path, text, fault);
    if (fd >= 0)
        close(fd);
    if (fd >= 0 && !ok)
        unlink(path);
    return ok;
}

static bool search(const void *given, struct operands operands, bool *has_found, struct fault *fault) {
    const struct options *options = given;
    if (operands.count != 2 || strcmp(operands.at[0], "litellm") != 0)
        return FAIL(fault, FAULT_USAGE,
                    "name a format and a file, as in \"weir import litellm config.yaml\"");
    struct price price;
    if (options->price.len && !price_option_read(options->price, &price, fault))
        return false;

    struct buf text = {.ceiling = MOST_FILE_BYTES};
    struct litellm_import import = {.source = operands.at[1],
                                    .usual_price = options->price.len ? &price : NULL};
    bool ok = read_source(import.source, &text, fault);
    import.text = buf_str(&text);
    ok = ok && litellm_convert(&import, fault);
    for (struct str rest = buf_str(&import.notes); rest.len;)
        terminal_say("", str_take_until(&rest, '\n'));
    ok = ok && (options->output.len ? write_new_file(options->output.at, &import.yaml, fault)
                                    : command_print(&import.yaml, fault));
    *has_found = options->strict && import.left_out;
    buf_release(&import.yaml);
    buf_release(&import.notes);
    buf_release(&text);
    return ok;
}

const struct command import_command = {
    .name = "import",
    .synopsis = "FORMAT FILE [OPTIONS]",
    .summary = "Convert another gateway's config to Weir's.\n"
               "Whatever is left out, or changes its meaning, is listed on standard error.\n\n"
               "  litellm FILE    The config of LiteLLM's proxy. A FILE of - is standard input.",
    .examples = "  weir import litellm config.yaml --output weir.yaml\n"
                "  weir import litellm config.yaml --price 3,15 --strict > weir.yaml\n",
    .options = {settings, .size = sizeof(struct options)},
    .most_operands = 2,
    .search = search,
};
