/* For the dialects' own files: counting the tokens of a prompt's text. */
#ifndef WEIR_DIALECT_COUNTER_H
#define WEIR_DIALECT_COUNTER_H

#include "dialect/dialect.h"

/* How OpenAI lays a prompt out. */
enum {
    MESSAGE_TOKENS = 3,
    NAME_TOKENS = 1,
    REPLY_TOKENS = 3,
    TOOL_CALL_TOKENS = 8,
    TOOLS_TOKENS = 12,
    MOST_TOKENS_PER_VALUE = 4, /* that any layout adds */
};

struct counter {
    struct tokenizer *tokenizer;
    const struct attachment *attachment; /* the next to leave out */
    struct buf scratch;
    struct prompt_count sum;
    bool failed;
};

/* These return a count. */
int64_t count_text(struct counter *counter, struct str text);
int64_t count_value(struct counter *counter, const struct json *value);
int64_t count_function(struct counter *counter, const struct json *function, const struct json *schema);

/* These add to the sum. The first is for text that the model is shown as it is, but for names of kinds and of
 * calls. The second is for any other member of the body. */
void count_strings(struct counter *counter, const struct json *container);
void count_setting(struct counter *counter, const struct json *member);

bool counter_finish(struct counter *counter, struct prompt_count *count);

/* A count_prompt for the dialects whose layout is not published. */
bool count_any_prompt(const struct json *body, const struct attachment *attachments,
                      struct tokenizer *tokenizer, struct prompt_count *count);

#endif
