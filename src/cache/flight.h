/* An answer on its way, which identical calls on any loop share. One call, the pilot, fetches it; the others
 * are passengers. */
#ifndef WEIR_CACHE_FLIGHT_H
#define WEIR_CACHE_FLIGHT_H

#include "cache/cache.h"
#include "net/loop.h"

struct flight;

/* Streams of one form are the same, byte for byte. */
enum stream_form {
    FORM_PLAIN,
    FORM_STREAM,
    FORM_STREAM_WITH_USAGE,
};

/* Zero it, and set the fields before `flight`. */
struct seat {
    struct loop *loop;
    enum stream_form form;
    /* There is news: a passenger should look, and a pilot's last passenger has left. It may come after the
     * seat is given up, so its memory must last for as long as seat_is_busy. */
    void (*roused)(struct seat *seat);

    struct flight *flight; /* NULL if it has none */
    bool is_pilot;
    struct cache *cache;
    struct list link;
    struct task task;
    size_t taken_bytes;
    atomic_bool is_posted;
};

struct boarding {
    const struct digest *key;
    struct freshness freshness;
    uint32_t era;
    bool takes_memo, may_join, may_pilot;
};

/* Returns a memo, held. Failing that it seats the call in a flight of that key, or in a new one as its pilot,
 * or leaves it with none. */
struct memo *flight_board(struct cache *cache, struct seat *seat, struct boarding boarding);

/* For a pilot, this ends the flight with no answer. It does nothing to a seat that has no flight. */
void flight_leave(struct seat *seat);

/* Has `roused` called soon. Safe from any thread. */
void seat_rouse(struct seat *seat);

static inline bool seat_is_busy(const struct seat *seat) {
    return seat->is_posted;
}

/* For the pilot. */

/* Adds whole events. Returns whether anyone may read them, in which case its own client must not slow them.
 */
bool flight_relay(struct seat *seat, struct str events);

/* Ends the flight, and gives up the seat. With no memo, the answer is only for those who have had its events.
 * `is_similar` says that the memo was made for another question. */
void flight_land(struct seat *seat, struct memo *memo, bool is_similar);

/* When its caller has gone: ends the flight and gives up the seat, unless it has passengers. Returns whether
 * it has. One that has had no events may be stuck, so it takes no more. */
bool flight_is_needed(struct seat *seat);

/* For a passenger. */

enum flight_state {
    FLIGHT_UNDER_WAY,
    FLIGHT_LANDED,
    FLIGHT_LOST,
};

struct flight_news {
    enum flight_state state;
    bool has_events;   /* that it has yet to take */
    struct memo *memo; /* once it has landed, if it has one; it lasts as long as the seat */
    bool is_similar;
};

struct flight_news flight_look(struct seat *seat);

/* Appends some of those events. */
void flight_take(struct seat *seat, struct buf *out);

#endif
