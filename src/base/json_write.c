#include "base/json_write.h"

#include "base/calendar.h"

static void separate(struct buf *out) {
    int last = out->len ? (unsigned char)out->at[out->len - 1] : '[';
    if (last != '{' && last != '[' && last != ':' && last != ' ')
        buf_append(out, STR(","));
}

static void put_key(struct buf *out, const char *key) {
    separate(out);
    if (key) {
        buf_append(out, STR("\""));
        buf_append(out, str_from(key));
        buf_append(out, STR("\":"));
    }
}

void json_put_name(struct buf *out, struct str name) {
    separate(out);
    json_write_string(out, name);
    buf_append(out, STR(":"));
}

void json_put_member(struct buf *out, const struct json *member) {
    json_put_raw(out, NULL, json_span(member));
}

void json_put_escaped(struct buf *out, const char *key, struct str escaped) {
    json_put_raw(out, key, STR("\""));
    buf_append(out, escaped);
    buf_append(out, STR("\""));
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

void json_put_share(struct buf *out, const char *key, int64_t millionths) {
    json_put_usd(out, key, (int128)millionths * 1000000);
}

void json_put_time(struct buf *out, const char *key, int64_t at_ms) {
    struct time_text time = at_ms == INT64_MAX ? (struct time_text){""} : calendar_format(at_ms);
    json_put_optional_text(out, key, str_from(time.text));
}

void json_close_unless_empty(struct buf *out, size_t start, struct str closing) {
    if (!out->failure && (out->at[out->len - 1] == '{' || out->at[out->len - 1] == '['))
        out->len = start;
    else
        buf_append(out, closing);
}

void json_put_on_one_line(struct buf *out, const char *key, struct str json) {
    size_t start = out->len;
    json_put_raw(out, key, json);
    for (size_t i = start; i < out->len; i++)
        if (out->at[i] == '\n' || out->at[i] == '\r')
            out->at[i] = ' ';
}
