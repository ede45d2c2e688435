/* Writing JSON a value at a time. Commas are put in as needed. `key` is NULL outside an object. */
#ifndef WEIR_BASE_JSON_WRITE_H
#define WEIR_BASE_JSON_WRITE_H

#include "base/json.h"
#include "base/money.h"

/* `bracket` is '{' or '[', and then '}' or ']'. */
void json_open(struct buf *out, const char *key, char bracket);
void json_close(struct buf *out, char bracket);

/* `json` is a value that is already written. */
void json_put_raw(struct buf *out, const char *key, struct str json);

void json_put_text(struct buf *out, const char *key, struct str text);
void json_put_count(struct buf *out, const char *key, int64_t count);
void json_put_flag(struct buf *out, const char *key, bool flag);
void json_put_usd(struct buf *out, const char *key, int128 pico_usd);

/* Null if the text is empty. */
void json_put_optional_text(struct buf *out, const char *key, struct str text);

/* As RFC 3339, or null for INT64_MAX. */
void json_put_time(struct buf *out, const char *key, int64_t at_ms);

#endif
