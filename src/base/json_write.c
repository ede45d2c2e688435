#include "base/json_write.h"

#include "base/calendar.h"

static void put_key(struct buf *out, const char *key) {
    if (out->len && out->at[out->len - 1] != '{' && out->at[out->len - 1] != '[')
        buf_append(out, STR(","));
    if (key) {
        json_write_string(out, str_from(key));
        buf_append(out, STR(":"));
    }
}

void json_put_raw(struct buf *out, const char *key, struct str json) {
    put_key(out, key);
    buf_append(out, json);
}

void json_open(struct buf *out, const char *key, char bracket) {
    json_put_raw(out, key, BYTES_OF(bracket));
}

void json_close(struct buf *out, char bracket) {
    buf_append(out, BYTES_OF(bracket));
}

void json_put_text(struct buf *out, const char *key, struct str text) {
    put_key(out, key);
    json_write_string(out, text);
}

void json_put_optional_text(struct buf *out, const char *key, struct str text) {
    if (text.len)
        json_put_text(out, key, text);
    else
        json_put_raw(out, key, STR("null"));
}

void json_put_count(struct buf *out, const char *key, int64_t count) {
    CHECK(count >= 0);
    put_key(out, key);
    buf_append_decimal(out, (uint64_t)count);
}

void json_put_flag(struct buf *out, const char *key, bool flag) {
    json_put_raw(out, key, flag ? STR("true") : STR("false"));
}

void json_put_usd(struct buf *out, const char *key, int128 pico_usd) {
    struct money_text dollars = money_format(pico_usd);
    json_put_raw(out, key, str_from(dollars.text));
}

void json_put_time(struct buf *out, const char *key, int64_t at_ms) {
    struct time_text time = at_ms == INT64_MAX ? (struct time_text){""} : calendar_format(at_ms);
    json_put_optional_text(out, key, str_from(time.text));
}
