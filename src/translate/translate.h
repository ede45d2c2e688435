/* Putting a request into another dialect. It is decoded into one neutral form and encoded from that, so no
 * code is written for a pair. Each field is mapped, refused, or dropped and listed. No I/O. */
#ifndef WEIR_TRANSLATE_TRANSLATE_H
#define WEIR_TRANSLATE_TRANSLATE_H

#include "dialect/dialect.h"

/* How a provider departs from the plain form of its dialect. */
enum quirk {
    QUIRK_OPENAI_OPTIONS = 1 << 0,    /* takes verbosity, a cache key and a service tier */
    QUIRK_CACHE_MARKERS = 1 << 1,     /* takes Anthropic's in chat */
    QUIRK_NO_REASONING_BACK = 1 << 2, /* refuses another server's plain reasoning in a message */
    QUIRK_NO_USER_OR_SEED = 1 << 3,
    QUIRK_NINE_LETTER_CALL_IDS = 1 << 4,
    QUIRK_CHECKS_CALL_IDS = 1 << 5, /* refuses one that is long or has odd characters */
};

struct destination {
    const struct dialect *dialect;
    struct str model; /* the provider's name for it */
    unsigned quirks;
    bool sees, reasons;
};

enum tool_kind {
    TOOL_FUNCTION,
    TOOL_CUSTOM, /* takes free text, and goes as a function of one string */
    TOOL_SEARCH, /* the client's own search among its tools, which goes as a function */
};

/* A tool that the provider knows by another name or as another kind. Its text is escaped. */
struct alias {
    struct str wire_name;
    struct str namespace, name;
    enum tool_kind kind;
    struct alias *next;
};

/* What a translation leaves for the reply. It borrows nothing from the request. */
struct legend {
    struct alias *aliases;
    struct buf dropped; /* names, with ", " between; fit for a header */
    struct arena arena;
};

void legend_note_dropped(struct legend *legend, struct str prefix, struct str name);
void legend_release(struct legend *legend);

bool can_translate(const struct dialect *from, const struct dialect *to);

/* The request was read without fault, and holds no relic that the destination didn't make. The result names
 * no model. `spare` is not the reader that `body` lies in. */
bool translate_request(const struct dialect *from, const struct json *body, const struct request *request,
                       const struct destination *to, struct json_reader *spare, struct legend *legend,
                       struct buf *out, struct fault *fault);

/* Appends Markdown tables of what becomes of each field. */
void translate_write_reference(struct buf *out);

#endif
