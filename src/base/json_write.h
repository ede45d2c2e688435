/* Writing JSON a value at a time. Commas are put in as needed. `key` needs no escapes, and is NULL
 * outside an object. */
#ifndef WEIR_BASE_JSON_WRITE_H
#define WEIR_BASE_JSON_WRITE_H

#include "base/json.h"
#include "base/money.h"

/* `bracket` is '{' or '[', and then '}' or ']'. */
void json_open(struct buf *out, const char *key, char bracket);
void json_close(struct buf *out, char bracket);

/* Appends `closing` or, if nothing has followed the last opening bracket, takes back all from `start`. */
void json_close_unless_empty(struct buf *out, size_t start, struct str closing);

/* `json` is a value that is already written. */
void json_put_raw(struct buf *out, const char *key, struct str json);

void json_put_text(struct buf *out, const char *key, struct str text);
void json_put_count(struct buf *out, const char *key, int64_t count);
void json_put_flag(struct buf *out, const char *key, bool flag);
void json_put_usd(struct buf *out, const char *key, int128 pico_usd);

/* As a decimal, such as 0.25. */
void json_put_share(struct buf *out, const char *key, int64_t millionths);

/* A string whose text is escaped already. */
void json_put_escaped(struct buf *out, const char *key, struct str escaped);

/* A member of another object, as it stands. */
void json_put_member(struct buf *out, const struct json *member);

/* Any name. Follow it with a value that has no `key`. */
void json_put_name(struct buf *out, struct str name);

/* Null if the text is empty. */
void json_put_optional_text(struct buf *out, const char *key, struct str text);

/* As RFC 3339, or null for INT64_MAX. */
void json_put_time(struct buf *out, const char *key, int64_t at_ms);

/* The same value with no line break in it. */
void json_put_on_one_line(struct buf *out, const char *key, struct str json);

#endif
