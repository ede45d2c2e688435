#include "cli/terminal.h"

#include <stdio.h>

#include "base/utf8.h"

static void write_safely(struct buf *out, struct str text, bool keeps_lines) {
    for (struct rune rune; text.len; text = str_after(text, rune.len)) {
        rune = utf8_decode(text);
        if (rune_is_control(rune.code) && !(keeps_lines && rune.code == '\n'))
            buf_printf(out, "\\u%04x", rune.code);
        else
            utf8_append(out, rune.code);
    }
}

void terminal_write(struct buf *out, struct str text) {
    write_safely(out, text, false);
}

void terminal_write_lines(struct buf *out, struct str text) {
    write_safely(out, text, true);
}

void terminal_say(const char *before, struct str text) {
    struct buf safe = {0};
    terminal_write(&safe, text);
    fprintf(stderr, "%s%.*s\n", before, (int)safe.len, safe.len ? safe.at : "");
    buf_release(&safe);
}
