#include "cli/causes.h"

#include <inttypes.h>

enum {
    MOST_CAUSES = 10
};

struct cause {
    struct str message; /* escaped */
    struct str line;    /* "Line 3", or a custom_id as JSON */
    int64_t count;
};

/* A line that could not be read may have no custom_id, so its message begins with its number. */
static struct cause cause_of(const struct json *row) {
    const struct json *id = JSON_GET(row, "custom_id");
    struct cause cause = {json_escaped(JSON_GET(JSON_GET(row, "error"), "message")), id ? id->raw : STR("?"),
                          0};
    if (str_starts_with(cause.message, STR("Line "))) {
        cause.line = str_take_until(&cause.message, ':');
        cause.message = str_trim(cause.message);
    }
    return cause;
}

static void print_cause(FILE *to, const struct cause *cause) {
    fprintf(to, "  %.*s", STR_SHOWN(cause->line));
    if (cause->count > 1)
        fprintf(to, " and %" PRId64 " more", cause->count - 1);
    fputs(": ", to);
    for (size_t i = 0; i < cause->message.len; i++) {
        /* Other escapes stay, for a terminal's sake. */
        i += str_starts_with(str_after(cause->message, i), STR("\\\""));
        fputc(cause->message.at[i], to);
    }
    fputc('\n', to);
}

void causes_print(FILE *to, struct json_reader *json, struct str errors) {
    struct cause causes[MOST_CAUSES];
    size_t count = 0;
    int64_t others = 0;
    while (errors.len) {
        struct cause cause =
            cause_of(json_read(json, str_take_until(&errors, '\n'), JSON_REPLY_LIMITS, &(struct fault){0}));
        size_t i = 0;
        while (i < count && !str_equal(causes[i].message, cause.message))
            i++;
        if (i == count && count < MOST_CAUSES)
            causes[count++] = cause;
        *(i < count ? &causes[i].count : &others) += 1;
    }
    for (size_t i = 0; i < count; i++)
        print_cause(to, &causes[i]);
    if (others)
        fprintf(to, "  And %" PRId64 " for other causes.\n", others);
}
