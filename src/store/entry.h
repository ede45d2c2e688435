/* The record of one attempt: first as a hold, then as its settlement. */
#ifndef WEIR_STORE_ENTRY_H
#define WEIR_STORE_ENTRY_H

#include "policy/account.h"
#include "policy/provenance.h"
#include "policy/usage.h"

/* An id is a time in microseconds, then a loop's number, then the attempt's number within its call. In a
 * cluster the loop's number is a seat, which takes the low bits of the time as well. */
enum {
    ID_ATTEMPT_BITS = 5,
    ID_LOOP_BITS = 6,
    ID_SEAT_BITS = 10,
    ID_TIME_SHIFT = ID_ATTEMPT_BITS + ID_LOOP_BITS,
    ID_ATTEMPTS = 1 << ID_ATTEMPT_BITS,
};

/* The first id that could be made at a time. */
static inline int64_t id_at(int64_t at_ms) {
    return at_ms * 1000 << ID_TIME_SHIFT;
}

static inline int64_t id_seat(int64_t id) {
    return id >> ID_ATTEMPT_BITS & ((1 << ID_SEAT_BITS) - 1);
}

struct id_text {
    char text[32];
};

/* As clients see it: a short prefix and 16 hexadecimal digits. */
struct id_text id_format_as(struct str prefix, int64_t id);
bool id_parse_as(struct str prefix, struct str text, int64_t *id);

static inline struct id_text id_format(int64_t id) {
    return id_format_as(STR("req_"), id);
}

static inline bool id_parse(struct str text, int64_t *id) {
    return id_parse_as(STR("req_"), text, id);
}

/* These numbers, the flags and the order of an entry's fields are stored. Add only at the ends. */
enum ending {
    ENDING_NONE, /* a hold; its cost and usage are a guess, for the case that it is never settled */
    ENDING_COMPLETE,
    ENDING_CANCELLED, /* by the client */
    ENDING_REJECTED,  /* by the provider, with an error */
    ENDING_UNREACHABLE,
    ENDING_TIMED_OUT,
    ENDING_CUT,
    ENDING_INVALID, /* the reply could not be read */
    ENDING_STOPPED, /* by Weir */
    ENDING_CRASHED, /* and an admin resolved its hold */
};

/* In place of an ending, for a record that is no attempt. */
enum {
    RECORD_OF_MARK = 100, /* its id is the mark of some state that one was given */
    RECORD_OF_VOID,       /* a cluster's hold that nobody waited for, and so was never used */
};

enum {
    ENTRY_ESTIMATED = 1,
    ENTRY_PASSED_HOLD = 2,
    ENTRY_PASSED_GUARD = 4,
    /* The cache gave the answer, or for embeddings some of it. Such an entry never had a hold. */
    ENTRY_HIT = 8,
    ENTRY_JOINED = 16,
    ENTRY_SEMANTIC = 32,
    ENTRY_CACHED = ENTRY_HIT | ENTRY_JOINED | ENTRY_SEMANTIC,
};

enum label_part {
    LABEL_PROJECT,
    LABEL_KEY,
    LABEL_MODEL,
    LABEL_UPSTREAM,
    LABEL_UPSTREAM_MODEL,
    LABEL_TAG, /* this and the next are the caller's own, and may be empty */
    LABEL_USER,
    LABEL_PARTS,
};

/* Indexed by part, and ended by NULL. */
extern const char *const label_part_names[];

enum {
    LABEL_PART_BYTES = 255
};

/* Whom and what an attempt was for. */
struct label {
    struct str parts[LABEL_PARTS];
};

static inline struct provenance label_provenance(const struct label *label) {
    return provenance_of(label->parts[LABEL_PROJECT], label->parts[LABEL_UPSTREAM],
                         label->parts[LABEL_UPSTREAM_MODEL]);
}

enum {
    ENTRY_FIELDS = 18
};

struct entry {
    union {
        struct {
            int64_t id;
            int64_t ending, flags;
            int64_t at_ms; /* of the hold */
            int64_t duration_ms;
            int64_t http_status; /* the provider's; 0 if it gave none */
            int64_t pico_usd;
            union {
                struct amount held;
                struct amount saved; /* if it is ENTRY_CACHED */
            };
            struct usage usage;
        };
        int64_t fields[ENTRY_FIELDS];
    };
};

/* As x-weir-cache says it. */
static inline struct str entry_cache_name(int64_t flags) {
    return flags & ENTRY_SEMANTIC ? STR("semantic")
           : flags & ENTRY_JOINED ? STR("joined")
           : flags & ENTRY_HIT    ? STR("hit")
                                  : STR("miss");
}

static inline struct entry entry_voiding(int64_t id, struct amount held) {
    return (struct entry){.id = id, .ending = RECORD_OF_VOID, .held = held};
}

struct tally entry_tally(const struct entry *entry);

void label_encode(struct buf *out, const struct label *label);
bool label_decode(struct str encoded, struct label *label);

#define RECORD_MOST_BYTES (2 + UINT16_MAX)

/* Appends a record of the journal. */
void record_encode(struct buf *out, const struct entry *entry, const struct label *label);

/* Takes the next record off a frame. Its first bytes, record_key, are its attempt's id. */
bool record_take(struct str *frame, struct str *record);
struct str record_key(struct str record);
bool record_is_hold(struct str record);
bool record_is_mark(struct str record);

/* The label is left encoded. */
bool record_decode(struct str record, struct entry *entry, struct str *label);

#endif
