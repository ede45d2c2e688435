#include "cache/flight.h"

#include <stdlib.h>

#include "cache/internal.h"

enum {
    UNREAD_BYTES = 1024 * 1024, /* a longer stream isn't kept for passengers who may never come */
    TAKEN_AT_ONCE = 32 * 1024,
};

struct flight {
    struct keyed keyed;
    enum flight_state state;
    enum stream_form form; /* FORM_PLAIN once its events are not kept */
    struct seat *pilot;    /* NULL once it is over */
    struct list passengers;
    struct buf events;
    struct memo *memo;
    bool is_similar, is_closed;
};

static void on_roused(struct task *task) {
    struct seat *seat = CONTAINER_OF(task, struct seat, task);
    seat->is_posted = false;
    seat->roused(seat);
}

void seat_rouse(struct seat *seat) {
    if (!atomic_exchange(&seat->is_posted, true))
        loop_post(seat->loop, &seat->task);
}

static bool follows_events(const struct seat *seat) {
    return seat->form != FORM_PLAIN && seat->form == seat->flight->form;
}

static struct flight *open_flight(struct cache *cache, const struct digest *key, struct seat *pilot) {
    struct flight *flight = malloc(sizeof *flight);
    if (!flight)
        return NULL;
    *flight = (struct flight){
        {.key = *key}, .form = pilot->form, .pilot = pilot, .events.quota = cache->flight_quota};
    list_init(&flight->passengers);
    if (digest_table_add(&cache->flights, &flight->keyed))
        return flight;
    free(flight);
    return NULL;
}

struct memo *flight_board(struct cache *cache, struct seat *seat, struct boarding boarding) {
    struct digest key = *boarding.key;
    memcpy(key.bytes + sizeof key - sizeof boarding.era, &boarding.era, sizeof boarding.era);
    pthread_mutex_lock(&cache->lock);
    struct memo *memo = boarding.takes_memo ? shelf_find(cache, boarding.key, boarding.freshness) : NULL;
    struct flight *flight = memo ? NULL : (struct flight *)digest_table_find(&cache->flights, &key);
    seat->task.run = on_roused;
    seat->cache = cache;
    seat->taken_bytes = 0;
    if (flight && boarding.may_join) {
        seat->flight = flight;
        list_append(&flight->passengers, &seat->link);
    } else if (!flight && !memo && boarding.may_pilot) {
        seat->is_pilot = (seat->flight = open_flight(cache, &key, seat));
    }
    pthread_mutex_unlock(&cache->lock);
    return memo;
}

static void close_to_newcomers(struct seat *pilot) {
    if (!pilot->flight->is_closed)
        digest_table_remove(&pilot->cache->flights, &pilot->flight->keyed);
    pilot->flight->is_closed = true;
}

static void give_up_seat(struct seat *seat, enum flight_state ending) {
    struct flight *flight = seat->flight;
    list_remove(&seat->link);
    if (seat->is_pilot) {
        close_to_newcomers(seat);
        flight->pilot = NULL;
        flight->state = ending;
        LIST_EACH (link, &flight->passengers)
            seat_rouse(CONTAINER_OF(link, struct seat, link));
    }
    seat->flight = NULL;
    seat->is_pilot = false;
    if (!list_is_empty(&flight->passengers))
        return;
    if (flight->pilot) {
        seat_rouse(flight->pilot);
        return;
    }
    buf_release(&flight->events);
    memo_drop(flight->memo);
    free(flight);
}

void flight_leave(struct seat *seat) {
    if (!seat->flight)
        return;
    pthread_mutex_lock(&seat->cache->lock);
    give_up_seat(seat, FLIGHT_LOST);
    pthread_mutex_unlock(&seat->cache->lock);
}

bool flight_relay(struct seat *seat, struct str events) {
    struct flight *flight = seat->flight;
    bool has_readers = false;
    pthread_mutex_lock(&seat->cache->lock);
    if (flight->form != FORM_PLAIN)
        buf_append(&flight->events, events);
    LIST_EACH (link, &flight->passengers) {
        struct seat *passenger = CONTAINER_OF(link, struct seat, link);
        if (follows_events(passenger)) {
            has_readers = true;
            seat_rouse(passenger);
        }
    }
    if (!has_readers && (flight->events.len > UNREAD_BYTES || flight->events.failure)) {
        flight->form = FORM_PLAIN;
        buf_release(&flight->events);
    }
    bool is_kept = flight->form != FORM_PLAIN && !flight->events.failure;
    if (flight->events.failure)
        give_up_seat(seat, FLIGHT_LOST);
    pthread_mutex_unlock(&seat->cache->lock);
    return is_kept;
}

void flight_land(struct seat *seat, struct memo *memo, bool is_similar) {
    pthread_mutex_lock(&seat->cache->lock);
    seat->flight->memo = memo_hold(memo);
    seat->flight->is_similar = is_similar;
    give_up_seat(seat, FLIGHT_LANDED);
    pthread_mutex_unlock(&seat->cache->lock);
}

bool flight_is_needed(struct seat *seat) {
    pthread_mutex_lock(&seat->cache->lock);
    bool is_needed = !list_is_empty(&seat->flight->passengers);
    if (!seat->flight->events.len)
        close_to_newcomers(seat);
    if (!is_needed)
        give_up_seat(seat, FLIGHT_LOST);
    pthread_mutex_unlock(&seat->cache->lock);
    return is_needed;
}

struct flight_news flight_look(struct seat *seat) {
    const struct flight *flight = seat->flight;
    pthread_mutex_lock(&seat->cache->lock);
    struct flight_news news = {flight->state, follows_events(seat) && seat->taken_bytes < flight->events.len,
                               flight->memo, flight->is_similar};
    pthread_mutex_unlock(&seat->cache->lock);
    return news;
}

void flight_take(struct seat *seat, struct buf *out) {
    pthread_mutex_lock(&seat->cache->lock);
    struct str rest = str_after(buf_str(&seat->flight->events), seat->taken_bytes);
    const char *gap = rest.len > TAKEN_AT_ONCE ? str_find(str_after(rest, TAKEN_AT_ONCE), STR("\n\n")) : NULL;
    rest = gap ? str_between(rest.at, gap + 2) : rest;
    buf_append(out, rest);
    seat->taken_bytes += rest.len;
    pthread_mutex_unlock(&seat->cache->lock);
}
