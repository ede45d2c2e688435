#include "cli/table.h"

#include <locale.h>
#include <sys/param.h>
#include <wchar.h>

#include "base/utf8.h"
#include "cli/command.h"
#include "cli/terminal.h"

const char *const format_names[] = {"table", "json", "csv", NULL};

static size_t width_of(struct str text) {
    size_t width = 0;
    for (struct rune rune; text.len; text = str_after(text, rune.len)) {
        rune = utf8_decode(text);
        int own = rune.code < 0x80 ? 1 : wcwidth((wchar_t)rune.code);
        width += own < 0 ? 1 : (size_t)own;
    }
    return width;
}

/* Until it is printed, a table's cells end in tabs. */
static void add_cell(struct table *table, struct str text, bool is_number) {
    CHECK(table->column < MOST_COLUMNS);
    struct buf *out = &table->text;
    size_t column = table->column++, start = out->len;
    if (table->is_csv)
        buf_append(out, column ? STR(",") : STR(""));
    bool is_formula = table->is_csv && !is_number && text.len && strchr("=+-@", text.at[0]);
    bool is_quoted = table->is_csv && (is_formula || str_find(text, STR(",")) || str_find(text, STR("\"")) ||
                                       str_find(text, STR(";")));
    buf_append(out, is_formula ? STR("\"'") : is_quoted ? STR("\"") : STR(""));
    if (is_number) { /* most cells are, and have nothing to escape */
        buf_append(out, text);
        text.len = 0;
    }
    for (struct rune rune; text.len; text = str_after(text, rune.len)) {
        rune = utf8_decode(text);
        terminal_write(out, is_quoted && rune.code == '"' ? STR("\"\"") : (struct str){text.at, rune.len});
    }
    if (table->is_csv) {
        buf_append(out, is_quoted ? STR("\"") : STR(""));
        return;
    }
    size_t width = width_of(str_after(buf_str(out), start));
    table->widths[column] = MAX(table->widths[column], width);
    table->has_numbers[column] |= is_number;
    buf_append(out, STR("\t"));
}

void table_add_text(struct table *table, struct str text) {
    if (table->text.len == 0)
        setlocale(LC_CTYPE, "C.UTF-8"); /* for wcwidth */
    add_cell(table, text, false);
}

void table_add_value(struct table *table, const struct json *value) {
    if (json_is_set(value) && value->type < JSON_STRING)
        add_cell(table, value->raw, value->type == JSON_NUMBER);
    else
        add_cell(table, json_text(value, &table->scratch), false);
}

void table_end_row(struct table *table) {
    buf_append(&table->text, table->is_csv ? STR("\r\n") : STR("\n"));
    table->column = 0;
}

static void align_row(const struct table *table, struct str row, struct buf *out) {
    for (size_t column = 0, gap = 0; row.len; column++) {
        struct str cell = str_take_until(&row, '\t');
        size_t room = table->widths[column] - width_of(cell), before = table->has_numbers[column] ? room : 0;
        if (cell.len && gap + before && buf_reserve(out, gap + before)) {
            memset(out->at + out->len, ' ', gap + before);
            out->len += gap + before;
        }
        buf_append(out, cell);
        gap = (cell.len ? room - before : gap + room) + 2;
    }
    buf_append(out, STR("\n"));
}

bool table_print(struct table *table, struct fault *fault) {
    table->text.failure = table->scratch.failure ? table->scratch.failure : table->text.failure;
    buf_release(&table->scratch);
    if (table->is_csv || table->text.failure)
        return command_print(&table->text, fault);
    struct buf out = {0};
    for (struct str rest = buf_str(&table->text); rest.len;)
        align_row(table, str_take_until(&rest, '\n'), &out);
    buf_release(&table->text);
    return command_print(&out, fault);
}

bool print_json(const struct json *value, struct fault *fault) {
    struct buf out = {0};
    buf_append(&out, value->raw);
    buf_append(&out, STR("\n"));
    return command_print(&out, fault);
}
