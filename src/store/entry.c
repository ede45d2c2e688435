/* A record is its length (2 bytes), the id (8 bytes), the other fields as base-128 numbers, and the label's
 * parts, each behind its length (1 byte). The low end of every number comes first. */
#include "store/entry.h"

#include <assert.h>
#include <endian.h>

#include "base/varint.h"

enum {
    LENGTH_BYTES = 2,
    ID_BYTES = 8,
    ID_DIGITS = 16,
};

static_assert(offsetof(struct entry, usage) + sizeof(struct usage) == sizeof(int64_t[ENTRY_FIELDS]),
              "every field of an entry is stored");

const char *const label_part_names[] = {"project",        "key", "model", "upstream",
                                        "upstream_model", "tag", "user",  NULL};

static const char hex_digits[] = "0123456789abcdef";

struct id_text id_format_as(struct str prefix, int64_t id) {
    struct id_text out = {""};
    memcpy(out.text, prefix.at, prefix.len);
    for (size_t i = 0; i < ID_DIGITS; i++)
        out.text[prefix.len + i] = hex_digits[id >> 4 * (ID_DIGITS - 1 - i) & 0xF];
    return out;
}

bool id_parse_as(struct str prefix, struct str text, int64_t *id) {
    if (!str_take_prefix(&text, prefix) || text.len != ID_DIGITS || text.at[0] > '6')
        return false;
    *id = 0;
    for (size_t i = 0; i < ID_DIGITS; i++) {
        const char *digit = memchr(hex_digits, text.at[i], ID_DIGITS);
        if (!digit)
            return false;
        *id = *id << 4 | (digit - hex_digits);
    }
    return true;
}

struct tally entry_tally(const struct entry *entry) {
    bool is_first = entry->id % ID_ATTEMPTS == 0, is_cached = entry->flags & ENTRY_CACHED;
    return (struct tally){
        .pico_usd = entry->pico_usd,
        .calls = is_first,
        .input_tokens = usage_input(&entry->usage),
        .output_tokens = usage_output(&entry->usage),
        .cache_hits = is_cached && is_first,
        .saved_pico_usd = is_cached ? entry->saved.in[UNIT_USD] : 0,
    };
}

void label_encode(struct buf *out, const struct label *label) {
    for (unsigned i = 0; i < LABEL_PARTS; i++) {
        CHECK(label->parts[i].len <= LABEL_PART_BYTES);
        unsigned char len = (unsigned char)label->parts[i].len;
        buf_append(out, BYTES_OF(len));
        buf_append(out, label->parts[i]);
    }
}

bool label_decode(struct str encoded, struct label *label) {
    for (unsigned i = 0; i < LABEL_PARTS; i++) {
        if (encoded.len == 0 || (unsigned char)encoded.at[0] >= encoded.len)
            return false;
        label->parts[i] = (struct str){encoded.at + 1, (unsigned char)encoded.at[0]};
        encoded = str_after(encoded, 1 + label->parts[i].len);
    }
    return encoded.len == 0;
}

void record_encode(struct buf *out, const struct entry *entry, const struct label *label) {
    if (!buf_reserve(out, LENGTH_BYTES + ID_BYTES + ENTRY_FIELDS * VARINT_MOST_BYTES))
        return;
    size_t start = out->len;
    uint64_t id = htole64((uint64_t)entry->id);
    char *at = mempcpy(out->at + start + LENGTH_BYTES, &id, ID_BYTES);
    for (size_t i = 1; i < ENTRY_FIELDS; i++)
        at = varint_put(at, entry->fields[i]);
    out->len = (size_t)(at - out->at);
    label_encode(out, label);

    uint16_t len = htole16((uint16_t)(out->len - start - LENGTH_BYTES));
    memcpy(out->at + start, &len, LENGTH_BYTES);
    if (out->failure)
        out->len = start;
}

bool record_take(struct str *frame, struct str *record) {
    uint16_t len;
    if (frame->len < LENGTH_BYTES)
        return false;
    memcpy(&len, frame->at, LENGTH_BYTES);
    *record = (struct str){frame->at + LENGTH_BYTES, le16toh(len)};
    if (record->len <= ID_BYTES || record->len > frame->len - LENGTH_BYTES)
        return false;
    *frame = str_after(*frame, LENGTH_BYTES + record->len);
    return true;
}

struct str record_key(struct str record) {
    return (struct str){record.at, ID_BYTES};
}

bool record_is_hold(struct str record) {
    return record.at[ID_BYTES] == ENDING_NONE;
}

bool record_is_mark(struct str record) {
    return record.at[ID_BYTES] == RECORD_OF_MARK;
}

bool record_decode(struct str record, struct entry *entry, struct str *label) {
    uint64_t id;
    memcpy(&id, record.at, ID_BYTES);
    entry->id = (int64_t)le64toh(id);
    *label = str_after(record, ID_BYTES);
    return varints_take(label, entry->fields + 1, ENTRY_FIELDS - 1);
}
