#include "dialect/carry.h"

#include <inttypes.h>
#include <sys/param.h>
#include <xxhash.h>

#include "base/base64.h"

#define SEAL_PREFIX STR("weir~")
#define LOAD_PREFIX STR("__weir_")

enum {
    LONGEST_PLAIN_ID = 40,
    LONGEST_RESPONSES_ID = 64,
    RECENT_MARKS = 64, /* among which a repeat is looked for */
};

void seal_write(struct buf *out, struct seal seal) {
    buf_append(out, SEAL_PREFIX);
    buf_append(out, (struct str){(char[]){(char)seal.kind, '~'}, 2});
    buf_append(out, str_find(seal.label, STR("~")) ? STR("") : seal.label);
    buf_append(out, STR("~"));
    buf_append(out, seal.signature);
}

bool seal_read(struct str text, struct seal *seal) {
    if (!str_take_prefix(&text, SEAL_PREFIX) || text.len < 2 || text.at[1] != '~')
        return false;
    *seal = (struct seal){(enum seal_kind)text.at[0], .signature = str_after(text, 2)};
    seal->label = str_take_until(&seal->signature, '~');
    return true;
}

enum dialect_id seal_maker(enum seal_kind kind) {
    switch (kind) {
    case SEAL_THINKING:
    case SEAL_REDACTED:
        return DIALECT_MESSAGES;
    case SEAL_ITEM:
        return DIALECT_RESPONSES;
    case SEAL_THOUGHT:
        return DIALECT_GEMINI;
    case SEAL_CHAT_THOUGHT:
    case SEAL_FIELD:
    case SEAL_DETAIL:
    case SEAL_ENCRYPTED_DETAIL:
        return DIALECT_CHAT;
    default:
        return DIALECT_COUNT;
    }
}

void call_id_write_cargo(struct buf *out, struct str cargo) {
    buf_append(out, LOAD_PREFIX);
    base64url_encode(out, cargo);
}

struct str call_id_load(struct str id) {
    const char *start = id.len > LONGEST_PLAIN_ID / 2 ? str_find(id, LOAD_PREFIX) : NULL;
    return start ? str_between(start, str_end(id)) : (struct str){0};
}

struct str call_id_bare(struct str id) {
    return (struct str){id.at, id.len - call_id_load(id).len};
}

bool load_unpack(struct str load, struct buf *cargo) {
    return str_take_prefix(&load, LOAD_PREFIX) && base64_decode(cargo, load);
}

static bool has_plain_letters(struct str id) {
    for (size_t i = 0; i < id.len; i++) {
        char byte = id.at[i], lower = (char)(byte | 0x20);
        if (!(lower >= 'a' && lower <= 'z') && !(byte >= '0' && byte <= '9') && byte != '_' && byte != '-')
            return false;
    }
    return true;
}

bool call_id_is_plain(struct str id) {
    return id.len && id.len <= LONGEST_PLAIN_ID && has_plain_letters(id);
}

bool call_id_suits(struct str id, enum dialect_id dialect) {
    return dialect == DIALECT_MESSAGES
               ? has_plain_letters(id)
               : id.len <= (dialect == DIALECT_CHAT ? LONGEST_PLAIN_ID : LONGEST_RESPONSES_ID);
}

void call_id_write(struct buf *out, struct str id) {
    id = call_id_bare(id);
    if (call_id_is_plain(id)) {
        buf_append(out, id);
        return;
    }
    XXH128_hash_t hash = XXH3_128bits(id.at, id.len);
    buf_printf(out, "call_%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
}

uint64_t mark_of(struct str text) {
    struct buf plain = {0};
    if (str_find(text, STR("\\")))
        json_unescape(&plain, text);
    uint64_t hash = plain.len ? XXH3_64bits(plain.at, plain.len) : XXH3_64bits(text.at, text.len);
    buf_release(&plain);
    return hash >> 1 | 1;
}

void marks_add(struct buf *marks, struct str text) {
    if (!marks || text.len == 0)
        return;
    uint64_t mark = mark_of(text);
    struct str recent = str_after(buf_str(marks), marks->len - MIN(marks->len, RECENT_MARKS * sizeof mark));
    if (!str_find(recent, BYTES_OF(mark)))
        buf_append(marks, BYTES_OF(mark));
}
