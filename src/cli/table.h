/* Rows of cells, for a terminal or as CSV. Whatever is in a cell stays text: it can't move the cursor or be a
 * formula. */
#ifndef WEIR_CLI_TABLE_H
#define WEIR_CLI_TABLE_H

#include "base/json.h"

enum format {
    FORMAT_TABLE,
    FORMAT_JSON,
    FORMAT_CSV,
};

/* Indexed by format, and ended by NULL. */
extern const char *const format_names[];

enum {
    MOST_COLUMNS = 16
};

/* Zero it, and set `is_csv`. The first row is the headings. */
struct table {
    bool is_csv;
    struct buf text, scratch;
    size_t column, widths[MOST_COLUMNS];
    bool has_numbers[MOST_COLUMNS];
};

void table_add_text(struct table *table, struct str text);
/* A string, a number or a flag. Anything else leaves the cell empty. */
void table_add_value(struct table *table, const struct json *value);
void table_end_row(struct table *table);

/* Writes it to standard output, and releases it. */
bool table_print(struct table *table, struct fault *fault);

/* Writes a JSON value and a line end to standard output. */
bool print_json(const struct json *value, struct fault *fault);

#endif
