/* Completion scripts. An option's value is one of its choices or, if it is text, a file. A first operand is
 * one of the command's actions, if it has any. */
#include "cli/help.h"

#define OPTION_EACH(option, command) \
    for (const struct setting *(option) = (command)->options.settings; (option)->name; (option)++)

/* Takes lines off the summary until one is an action. */
static bool next_action(struct str *summary, struct help_action *action) {
    while (summary->len)
        if (help_read_action(str_take_until(summary, '\n'), action))
            return true;
    return false;
}

static bool has_actions(const struct command *command) {
    struct str summary = str_from(command->summary);
    return next_action(&summary, &(struct help_action){0});
}

static bool takes_files(const struct command *command) {
    return command->most_operands && strstr(command->synopsis, "FILE") &&
           (!has_actions(command) || command->most_operands > 1);
}

static void write_names(struct buf *out, const struct command *const *all) {
    for (; *all; all++)
        buf_printf(out, "%s%s", (*all)->name, all[1] ? " " : "");
}

static void write_first_operands(struct buf *out, const struct command *command,
                                 const struct command *const *all) {
    struct help_action action;
    const char *gap = "";
    for (struct str summary = str_from(command->summary); next_action(&summary, &action); gap = " ")
        buf_printf(out, "%s%.*s", gap, STR_SHOWN(action.name));
    if (strstr(command->synopsis, "COMMAND"))
        write_names(out, all);
}

static void write_choices(struct buf *out, const struct setting *option) {
    for (const char *const *choice = option->choices; choice && *choice; choice++)
        buf_printf(out, "%s%s", *choice, choice[1] ? " " : "");
}

/* Appends the first sentence, to stand within single quotes, with a backslash before each of `special`. */
static void write_description(struct buf *out, struct str text, const char *special, const char *quote) {
    const char *stop = str_find(text, STR(". "));
    text = stop ? str_between(text.at, stop) : text;
    text.len -= text.len && text.at[text.len - 1] == '.';
    for (const char *at = text.at; at < str_end(text); at++) {
        buf_append(out, strchr(special, *at) ? STR("\\") : STR(""));
        buf_append(out, *at == '\'' ? str_from(quote) : (struct str){at, 1});
    }
}

static void write_bash_command(struct buf *out, const struct command *command,
                               const struct command *const *all) {
    buf_printf(out, "    %s)\n        files=%s\n        firsts='", command->name,
               takes_files(command) ? "yes" : "");
    write_first_operands(out, command, all);
    buf_append(out, STR("'\n        options='--help"));
    OPTION_EACH (option, command)
        buf_printf(out, " %s", option->name);
    buf_append(out, STR("'\n        values=("));
    OPTION_EACH (option, command) {
        if (option->type == SETTING_FLAG)
            continue;
        buf_printf(out, " [%s]='%s", option->name, option->type == SETTING_TEXT ? "FILE" : "");
        write_choices(out, option);
        buf_append(out, STR("'"));
    }
    buf_append(out, STR(" )\n        ;;\n"));
}

static void write_bash(struct buf *out, const struct command *const *all) {
    buf_append(out, STR("# bash completion for weir\n_weir() {\n"
                        "    local word=${COMP_WORDS[COMP_CWORD]} options firsts files offers option i\n"
                        "    local -A values\n"
                        "    if ((COMP_CWORD == 1)); then\n"
                        "        mapfile -t COMPREPLY < <(compgen -W '--help --version "));
    write_names(out, all);
    buf_append(out, STR("' -- \"$word\")\n        return\n    fi\n    case ${COMP_WORDS[1]} in\n"));
    for (const struct command *const *command = all; *command; command++)
        write_bash_command(out, *command, all);
    buf_append(out, STR("    esac\n"
                        "    for ((i = 2; i < COMP_CWORD; i++)); do\n"
                        "        if [[ ${COMP_WORDS[i]} == = ]]; then continue\n"
                        "        elif [[ $option ]]; then option=\n"
                        "        elif [[ ${COMP_WORDS[i]} != -* ]]; then firsts=\n"
                        "        elif [[ ${values[${COMP_WORDS[i]}]+set} ]]; then option=${COMP_WORDS[i]}\n"
                        "        fi\n"
                        "    done\n"
                        "    [[ $word == = ]] && word=\n"
                        "    if [[ $option ]]; then offers=${values[$option]}\n"
                        "    elif [[ $word == -* ]]; then offers=$options\n"
                        "    else offers=${firsts:-${files:+FILE}}\n"
                        "    fi\n"
                        "    if [[ $offers == FILE ]]; then\n"
                        "        compopt -o filenames 2>/dev/null\n"
                        "        mapfile -t COMPREPLY < <(compgen -f -- \"$word\")\n"
                        "    else\n"
                        "        mapfile -t COMPREPLY < <(compgen -W \"$offers\" -- \"$word\")\n"
                        "    fi\n"
                        "}\ncomplete -F _weir weir\n"));
}

static void write_zsh_command(struct buf *out, const struct command *command,
                              const struct command *const *all) {
    buf_printf(out, "%s)\n    _arguments -S '--help[Describe this command]'", command->name);
    OPTION_EACH (option, command) {
        bool is_flag = option->type == SETTING_FLAG;
        buf_printf(out, " \\\n        '%s%s%s[", option->type == SETTING_LIST ? "*" : "", option->name,
                   is_flag ? "" : "=");
        write_description(out, str_from(option->help), "\\[]:", "'\\''");
        buf_append(out, is_flag ? STR("]") : STR("]:value:"));
        if (option->choices) {
            buf_append(out, STR("("));
            write_choices(out, option);
            buf_append(out, STR(")"));
        } else if (!is_flag) {
            buf_append(out, option->type == SETTING_TEXT ? STR("_files") : STR(" "));
        }
        buf_append(out, STR("'"));
    }
    if (has_actions(command) || strstr(command->synopsis, "COMMAND")) {
        buf_append(out, STR(" \\\n        '1:action:("));
        write_first_operands(out, command, all);
        buf_append(out, STR(")'"));
    }
    if (command->most_operands)
        buf_printf(out, " \\\n        '*:operand:%s'", takes_files(command) ? "_files" : " ");
    buf_append(out, STR("\n    ;;\n"));
}

static void write_zsh(struct buf *out, const struct command *const *all) {
    buf_append(out, STR("#compdef weir\nif ((CURRENT == 2)); then\n    local -a weir_commands=(\n"));
    for (const struct command *const *command = all; *command; command++) {
        buf_printf(out, "        '%s:", (*command)->name);
        write_description(out, help_headline(*command), "\\", "'\\''");
        buf_append(out, STR("'\n"));
    }
    buf_append(out, STR("    )\n    _describe command weir_commands\n    return\nfi\n"
                        "shift words\n((CURRENT--))\ncase $words[1] in\n"));
    for (const struct command *const *command = all; *command; command++)
        write_zsh_command(out, *command, all);
    buf_append(out, STR("esac\n"));
}

static void end_fish_line(struct buf *out, struct str description) {
    buf_append(out, STR(" -d '"));
    write_description(out, description, "\\", "\\'");
    buf_append(out, STR("'\n"));
}

static void write_fish_command(struct buf *out, const struct command *command,
                               const struct command *const *all) {
    const char *name = command->name;
    buf_printf(out, "\ncomplete -c weir -n __fish_use_subcommand -a %s", name);
    end_fish_line(out, help_headline(command));
    buf_printf(out, "complete -c weir -n '__weir_runs %s; and not __weir_has_operand' -a '", name);
    write_first_operands(out, command, all);
    buf_append(out, STR("'\n"));
    if (takes_files(command))
        buf_printf(out, "complete -c weir -n '__weir_runs %s%s' -F\n", name,
                   has_actions(command) ? "; and __weir_has_operand" : "");
    OPTION_EACH (option, command) {
        buf_printf(out, "complete -c weir -n '__weir_runs %s' -l %s", name, option->name + strlen("--"));
        if (option->type == SETTING_TEXT) {
            buf_append(out, STR(" -r -F"));
        } else if (option->type != SETTING_FLAG) {
            buf_append(out, STR(" -x -a '"));
            write_choices(out, option);
            buf_append(out, STR("'"));
        }
        end_fish_line(out, str_from(option->help));
    }
}

static void write_fish(struct buf *out, const struct command *const *all) {
    buf_append(out, STR("# fish completion for weir\n"
                        "function __weir_runs\n"
                        "    contains -- $argv[1] (commandline -opc)[2]\n"
                        "end\n"
                        "function __weir_has_operand\n"
                        "    string match -qv -- '-*' '-' (commandline -opc)[3]\n"
                        "end\n"
                        "complete -c weir -f\n"
                        "complete -c weir -l help -d 'Describe this command'\n"
                        "complete -c weir -n __fish_use_subcommand -l version -d 'Print the version'\n"));
    for (const struct command *const *command = all; *command; command++)
        write_fish_command(out, *command, all);
}

void help_write_completions(struct buf *out, const struct command *const *all, enum shell shell) {
    (shell == SHELL_BASH ? write_bash : shell == SHELL_ZSH ? write_zsh : write_fish)(out, all);
}
