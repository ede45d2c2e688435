/* One loop's dealings with the embedded store: one lock and one write for all the calls of a turn. */
#include <errno.h>
#include <stdlib.h>

#include "base/log.h"
#include "store/embedded.h"
#include "store/frame.h"

enum {
    MOST_RELEASES = 64,
    WAIT_CHECK_MS = 100,
    WRITE_RETRY_MS = 250,
    KEPT_FRAME_BYTES = 64 * 1024,
};

struct port {
    struct store *store;
    struct loop *loop;
    int64_t id_base, last_id_us;
    struct task turn;
    struct timer timer;
    bool timer_fired;

    struct list asked, answering;
    struct release releases[MOST_RELEASES];
    size_t release_count;
    size_t errand_count;

    struct lane lane;
    struct buf frame; /* settlements stay in it until they are written */
    bool failing;

    /* Under the books' lock, since any loop may decide a waiting claim. */
    struct list waiting, decided;
    struct task wake;
    bool wake_posted;
};

static struct claim *claim_of(struct list *link) {
    return CONTAINER_OF(link, struct claim, link);
}

static void move(struct claim *claim, struct list *to) {
    list_remove(&claim->link);
    list_append(to, &claim->link);
}

static void lock_books(struct port *port) {
    store_lock_books(port->store, store_now());
}

static void unlock_books(struct port *port) {
    pthread_mutex_unlock(&port->store->books_lock);
}

void port_on_decided(struct ticket *ticket, void *deciding_port) {
    struct claim *claim = CONTAINER_OF(ticket, struct claim, ticket);
    struct port *owner = claim->port;
    move(claim, &owner->decided);
    if (owner != deciding_port && !owner->wake_posted) {
        owner->wake_posted = true;
        loop_post(owner->loop, &owner->wake);
    }
}

static void apply_releases(struct port *port) {
    for (size_t i = 0; i < port->release_count; i++)
        release_apply(&port->releases[i], port->store->books.now);
    port->release_count = 0;
}

static void queue_release(struct port *port, const struct ticket *ticket, struct tally used) {
    if (port->release_count == MOST_RELEASES) {
        lock_books(port);
        apply_releases(port);
        unlock_books(port);
    }
    port->releases[port->release_count++] = release_of(ticket, used);
    loop_defer(port->loop, &port->turn);
}

static void refuse_for_store(struct claim *claim) {
    claim->ticket.verdict = VERDICT_REFUSED;
    claim->ticket.obstacle = (struct obstacle){.kind = OBSTACLE_STORE, .clears_in_ms = NEVER};
}

/* Moves every claim that can be decided to `answering`. Returns how soon to come back for the others. */
static int64_t decide(struct port *port) {
    struct books *books = &port->store->books;
    lock_books(port);
    apply_releases(port);
    books_wake(books, port);
    if (port->timer_fired) {
        LIST_EACH (link, &port->waiting) {
            books_expire(books, &claim_of(link)->ticket);
            if (claim_of(link)->ticket.verdict != VERDICT_WAIT)
                move(claim_of(link), &port->decided);
        }
    }
    LIST_EACH (link, &port->asked) {
        struct claim *claim = claim_of(link);
        books_ask(books, &claim->ticket);
        claim->state = CLAIM_WAITING;
        move(claim, claim->ticket.verdict == VERDICT_WAIT ? &port->waiting : &port->decided);
    }
    list_splice(&port->answering, &port->decided);
    int64_t due_in_ms =
        list_is_empty(&port->waiting) ? NEVER : MIN(books->wake_ms - books->now.steady_ms, WAIT_CHECK_MS);
    unlock_books(port);
    port->timer_fired = false;
    return due_in_ms;
}

static void add_record(struct port *port, const struct entry *entry, const struct label *label) {
    if (port->frame.len == 0)
        frame_begin(&port->frame);
    record_encode(&port->frame, entry, label);
}

static void add_marks(struct port *port, struct claim *claim) {
    struct label label = claim->label;
    label.parts[LABEL_TAG].len = label.parts[LABEL_USER].len = 0;
    struct provenance provenance = provenance_of(label.parts[LABEL_PROJECT], label.parts[LABEL_UPSTREAM],
                                                 label.parts[LABEL_UPSTREAM_MODEL]);
    for (size_t i = 0; i < claim->marks.len / sizeof(uint64_t); i++) {
        uint64_t mark = ((const uint64_t *)(void *)claim->marks.at)[i];
        add_record(
            port, &(struct entry){.id = (int64_t)mark, .ending = RECORD_OF_MARK, .at_ms = claim->entry.at_ms},
            &label);
        store_remember(port->store, mark, provenance, true);
    }
}

static void set_failing(struct port *port, bool failing) {
    if (failing == port->failing)
        return;
    port->failing = failing;
    port->store->failing_ports += failing ? 1 : -1;
    if (failing)
        LOG(LOG_ERROR, "refusing new calls: cannot write to %s: %s", port->store->journal.path,
            strerror(errno));
    else
        LOG(LOG_INFO, "the journal can be written again");
}

/* If this fails, the frame is cut back to its first `kept_len` bytes. */
static bool write_frame(struct port *port, size_t kept_len) {
    struct buf *frame = &port->frame;
    if (frame->len == 0 && !frame->failure && !port->failing)
        return true;
    if (frame->len == 0)
        frame_begin(frame); /* only to learn whether writing works again */
    if (!frame->failure)
        frame_seal(frame);
    errno = ENOMEM;
    bool written = !frame->failure && journal_append(&port->store->journal, &port->lane, buf_str(frame));
    set_failing(port, !written);
    frame->failure = BUF_OK;
    frame->len = written ? 0 : kept_len;
    if (written && frame->capacity > KEPT_FRAME_BYTES)
        buf_release(frame);
    return written;
}

static void record_holds(struct port *port) {
    bool refusing = port->store->refusing;
    size_t settlements_len = port->frame.len;
    LIST_EACH (link, &port->answering) {
        struct claim *claim = claim_of(link);
        claim->state = CLAIM_DECIDED;
        if (claim->ticket.verdict != VERDICT_GRANTED || refusing || claim->is_free)
            continue;
        claim->entry.ending = ENDING_NONE;
        claim->entry.at_ms = claim->ticket.at_ms;
        claim->entry.held = claim->ticket.held;
        add_record(port, &claim->entry, &claim->label);
    }
    bool recorded = write_frame(port, settlements_len) && !refusing;
    LIST_EACH (link, &port->answering) {
        struct claim *claim = claim_of(link);
        if (claim->ticket.verdict != VERDICT_GRANTED)
            continue;
        if (recorded) {
            claim->state = CLAIM_HELD;
        } else {
            queue_release(port, &claim->ticket, (struct tally){0});
            refuse_for_store(claim);
        }
    }
}

static void on_turn(struct task *task) {
    struct port *port = CONTAINER_OF(task, struct port, turn);
    int64_t due_in_ms = decide(port);
    record_holds(port);
    due_in_ms = port->failing ? MIN(due_in_ms, WRITE_RETRY_MS) : due_in_ms;
    if (due_in_ms != NEVER &&
        (!port->timer.due_ms || loop_now_ms(port->loop) + (uint64_t)due_in_ms < port->timer.due_ms))
        timer_set(&port->timer, MAX(due_in_ms, 1));

    for (struct list *link; (link = list_shift(&port->answering));) {
        struct claim *claim = claim_of(link);
        if (claim->state == CLAIM_DECIDED)
            claim->state = CLAIM_IDLE;
        claim->decided(claim);
    }
}

static void on_timer(struct timer *timer) {
    struct port *port = CONTAINER_OF(timer, struct port, timer);
    port->timer_fired = true;
    loop_defer(port->loop, &port->turn);
}

static void on_wake(struct task *task) {
    struct port *port = CONTAINER_OF(task, struct port, wake);
    lock_books(port);
    port->wake_posted = false;
    unlock_books(port);
    loop_defer(port->loop, &port->turn);
}

void port_hold(struct port *port, struct claim *claim) {
    CHECK(claim->state == CLAIM_IDLE);
    claim->state = CLAIM_ASKED;
    claim->port = port;
    list_append(&port->asked, &claim->link);
    loop_defer(port->loop, &port->turn);
}

/* Another loop may be granting it at this moment. */
static void withdraw(struct port *port, struct claim *claim) {
    lock_books(port);
    list_remove(&claim->link);
    if (claim->ticket.verdict == VERDICT_WAIT)
        books_withdraw(&claim->ticket);
    unlock_books(port);
    if (claim->ticket.verdict == VERDICT_GRANTED)
        queue_release(port, &claim->ticket, (struct tally){0});
    loop_defer(port->loop, &port->turn); /* for those who waited behind it */
}

void port_settle(struct claim *claim) {
    struct port *port = claim->port;
    if (claim->state == CLAIM_WAITING)
        withdraw(port, claim);
    list_remove(&claim->link);
    if (claim->state == CLAIM_HELD && claim->is_free) {
        queue_release(port, &claim->ticket, (struct tally){0});
    } else if (claim->state == CLAIM_HELD) {
        CHECK(claim->entry.ending != ENDING_NONE);
        add_record(port, &claim->entry, &claim->label);
        if (claim->marks.len)
            add_marks(port, claim);
        port->frame.failure = BUF_OK; /* without memory for the record, its hold stands: the safe side */
        queue_release(port, &claim->ticket, entry_tally(&claim->entry));
    }
    buf_release(&claim->marks);
    claim->state = CLAIM_IDLE;
}

void port_record(struct port *port, struct account *key, const struct entry *entry,
                 const struct label *label) {
    add_record(port, entry, label);
    port->frame.failure = BUF_OK;
    queue_release(port, &(struct ticket){key, .takes_no_slot = true, .at_ms = entry->at_ms},
                  entry_tally(entry));
}

int64_t port_new_id(struct port *port) {
    int64_t now_us = calendar_now_us();
    port->last_id_us = MAX(now_us, port->last_id_us + 1);
    return port->last_id_us << ID_TIME_SHIFT | port->id_base;
}

static void on_errand_returned(struct task *task) {
    struct errand *errand = CONTAINER_OF(task, struct errand, task);
    errand->port->errand_count--;
    errand->done(errand);
}

void port_send(struct port *port, struct errand *errand) {
    struct store *store = port->store;
    errand->port = port;
    errand->task.run = on_errand_returned;
    port->errand_count++;
    uv_mutex_lock(&store->desk_lock);
    list_append(&store->errands, &errand->task.link);
    uv_cond_signal(&store->clerk_bell);
    uv_mutex_unlock(&store->desk_lock);
}

void port_return(struct errand *errand) {
    loop_post(errand->port->loop, &errand->task);
}

struct port *port_open(struct store *store, struct loop *loop, size_t loop_index) {
    CHECK(loop_index < 1 << ID_LOOP_BITS);
    struct port *port = calloc(1, sizeof *port);
    if (!port)
        return NULL;
    port->store = store;
    port->loop = loop;
    port->id_base = (int64_t)loop_index << ID_ATTEMPT_BITS;
    port->last_id_us = store->last_old_id >> ID_TIME_SHIFT;
    port->turn.run = on_turn;
    port->wake.run = on_wake;
    list_init(&port->asked);
    list_init(&port->answering);
    list_init(&port->waiting);
    list_init(&port->decided);
    timer_init(&port->timer, loop, on_timer);
    return port;
}

bool port_is_busy(struct port *port) {
    lock_books(port);
    bool wake_posted = port->wake_posted;
    unlock_books(port);
    return wake_posted || port->errand_count || list_is_linked(&port->turn.link);
}

static void on_timer_closed(struct timer *timer) {
    free(CONTAINER_OF(timer, struct port, timer));
}

void port_close(struct port *port) {
    if (!port)
        return;
    if (port->frame.len && !write_frame(port, 0))
        LOG(LOG_ERROR, "some settlements could not be written; their holds will count as unsettled");
    journal_end_lane(&port->lane);
    buf_release(&port->frame);
    timer_close(&port->timer, on_timer_closed);
}
