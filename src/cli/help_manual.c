/* The man page, in roff. */
#include "cli/help.h"

/* Of the page's last revision. A build's own date would make two builds differ. */
#define MANUAL_DATE "2027-01-04"

static const struct {
    const char *name, *meaning;
} variables[] = {
    {"WEIR_KEY", "A project's key, for commands that call models."},
    {"WEIR_ADMIN_KEY", "The admin key, for commands that are given --url."},
    {"OPENAI_API_KEY, ANTHROPIC_API_KEY, ...", "Providers' keys, which Weir finds when it has no config."},
    {"HTTPS_PROXY, NO_PROXY", "A proxy for https URLs, and the hosts that are reached without it."},
};

/* Left alone, roff would make some of these typographic, and a command could not be pasted. */
static void write_text(struct buf *out, struct str text) {
    static const char *const escapes[128] = {
        ['\\'] = "\\e",  ['-'] = "\\-",   ['\''] = "\\(aq", ['"'] = "\\(dq",
        ['`'] = "\\(ga", ['~'] = "\\(ti", ['^'] = "\\(ha"};
    if (str_starts_with(text, STR(".")))
        buf_append(out, STR("\\&"));
    for (struct rune rune; text.len; text = str_after(text, rune.len)) {
        rune = utf8_decode(text);
        if (rune.code >= COUNT_OF(escapes))
            buf_printf(out, "\\[u%04X]", rune.code);
        else
            buf_append(out, escapes[rune.code] ? str_from(escapes[rune.code]) : (struct str){text.at, 1});
    }
}

static void write_line(struct buf *out, struct str text) {
    write_text(out, text);
    buf_append(out, STR("\n"));
}

static void write_entry(struct buf *out, struct str term, const char *placeholder, struct str meaning) {
    buf_append(out, STR(".TP\n\\fB"));
    write_text(out, term);
    buf_printf(out, "\\fI%s\\fR\n", placeholder);
    write_line(out, meaning);
}

static void write_summary(struct buf *out, struct str summary) {
    for (bool needs_paragraph = true; summary.len;) {
        struct str line = str_take_until(&summary, '\n');
        struct help_action action;
        bool is_action = help_read_action(line, &action);
        if (is_action) {
            write_entry(out, action.usage, "", action.meaning);
        } else if (line.len) {
            buf_append(out, needs_paragraph ? STR(".PP\n") : STR(""));
            write_line(out, str_trim(line));
        }
        needs_paragraph = is_action || !line.len;
    }
}

static void write_command(struct buf *out, const struct command *command) {
    buf_printf(out, ".SS weir %s\n.B weir %s\n", command->name, command->name);
    write_line(out, str_from(command->synopsis));
    write_summary(out, str_from(command->summary));
    for (const struct setting *option = command->options.settings; option->name; option++) {
        write_entry(out, str_from(option->name), help_placeholder(option), str_from(option->help));
        if (option->preset && option->type != SETTING_FLAG) {
            buf_append(out, STR("Default: "));
            write_text(out, str_from(option->preset));
            buf_append(out, STR(".\n"));
        }
    }
    /* Each is a paragraph, and not a display, so that a long one wraps. */
    buf_append(out, STR(".PP\nExamples:\n"));
    for (struct str rest = str_from(command->examples); rest.len;) {
        buf_append(out, STR(".IP $ 2\n"));
        write_line(out, str_trim(str_take_until(&rest, '\n')));
    }
}

void help_write_manual(struct buf *out, const struct command *const *all) {
    buf_append(out, STR(".TH WEIR 1 " MANUAL_DATE " \"Weir " WEIR_VERSION "\" \"User Commands\"\n"
                        ".nh\n.ad l\n"
                        ".SH NAME\nweir \\- " HELP_TAGLINE "\n"
                        ".SH SYNOPSIS\n.B weir\n.I COMMAND\n.RI [ OPTIONS ]\n.br\n.B weir \\-\\-version\n"
                        ".SH DESCRIPTION\n"
                        "Weir stands between a team's software and its LLM providers.\n"
                        "It routes, limits and accounts for calls, runs them as jobs, and reviews code.\n"
                        ".PP\nEvery command takes \\fB\\-\\-help\\fR.\n"
                        "A \\fITIME\\fR has its unit, as in 500ms, 30s, 5m, 24h or 7d.\n"
                        "\\fBweir check \\-\\-reference\\fR prints every setting of the config file.\n"
                        ".SH COMMANDS\n"));
    for (; *all; all++)
        write_command(out, *all);
    buf_append(out, STR(".SH ENVIRONMENT\n"));
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        write_entry(out, str_from(variables[i].name), "", str_from(variables[i].meaning));
    buf_append(out, STR(".SH EXIT STATUS\n"));
    for (size_t status = 0; status < COUNT_OF(exit_meanings); status++)
        buf_printf(out, ".TP\n.B %zu\n%s\n", status, exit_meanings[status]);
}
