/* One loop's dealings with its store: one lock and one record for all the calls of a turn. */
#include <stdlib.h>

#include "store/frame.h"
#include "store/internal.h"

enum {
    WAIT_CHECK_MS = 100,
    WRITE_RETRY_MS = 250,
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

void port_conclude(struct claim *claim, struct port *deciding_port) {
    struct port *owner = claim->port;
    move(claim, claim->ticket.verdict == VERDICT_WAIT ? &owner->waiting : &owner->decided);
    if (owner != deciding_port && !owner->wake_posted) {
        owner->wake_posted = true;
        loop_post(owner->loop, &owner->wake);
    }
}

void port_route(struct claim *claim, struct port *deciding_port) {
    const struct store_ops *ops = claim->port->store->ops;
    list_remove(&claim->link);
    if (!ops->refer || !ops->refer(claim))
        port_conclude(claim, deciding_port);
}

void port_on_decided(struct ticket *ticket, void *deciding_port) {
    port_route(CONTAINER_OF(ticket, struct claim, ticket), deciding_port);
}

/* Its record must be in the frame already, as a cluster takes the two together. */
static void queue_release(struct port *port, const struct ticket *ticket, struct tally used) {
    port->releases[port->release_count++] = release_of(ticket, used);
    if (port->release_count == MOST_RELEASES) {
        lock_books(port);
        port->store->ops->take_releases(port);
        unlock_books(port);
    }
    loop_defer(port->loop, &port->turn);
}

void claim_refuse_for_store(struct claim *claim) {
    claim->ticket.verdict = VERDICT_REFUSED;
    claim->ticket.obstacle = (struct obstacle){.kind = OBSTACLE_STORE, .clears_in_ms = NEVER};
}

void claim_write_hold(struct claim *claim, struct buf *out) {
    claim->entry.ending = ENDING_NONE;
    claim->entry.at_ms = claim->ticket.at_ms;
    claim->entry.held = claim->ticket.held;
    record_encode(out, &claim->entry, &claim->label);
}

/* Moves every claim that can be decided to `answering`. Returns how soon to come back for the others. */
static int64_t decide(struct port *port) {
    struct books *books = &port->store->books;
    lock_books(port);
    port->store->ops->take_releases(port);
    books_wake(books, port);
    if (port->timer_fired) {
        LIST_EACH (link, &port->waiting) {
            books_expire(books, &claim_of(link)->ticket);
            if (claim_of(link)->ticket.verdict != VERDICT_WAIT)
                port_route(claim_of(link), port);
        }
    }
    LIST_EACH (link, &port->asked) {
        struct claim *claim = claim_of(link);
        books_ask(books, &claim->ticket);
        claim->state = CLAIM_WAITING;
        port_route(claim, port);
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
    struct provenance provenance = label_provenance(&label);
    for (size_t i = 0; i < claim->marks.len / sizeof(uint64_t); i++) {
        uint64_t mark = ((const uint64_t *)(void *)claim->marks.at)[i];
        add_record(
            port, &(struct entry){.id = (int64_t)mark, .ending = RECORD_OF_MARK, .at_ms = claim->entry.at_ms},
            &label);
        store_remember(port->store, mark, provenance, true);
    }
}

static void record_holds(struct port *port) {
    bool recorded = port->store->ops->record(port);
    LIST_EACH (link, &port->answering) {
        struct claim *claim = claim_of(link);
        claim->state = CLAIM_DECIDED;
        if (claim->ticket.verdict != VERDICT_GRANTED)
            continue;
        if (recorded) {
            claim->state = CLAIM_HELD;
        } else {
            queue_release(port, &claim->ticket, (struct tally){0});
            claim_refuse_for_store(claim);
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
    claim->was_referred = false;
    list_append(&port->asked, &claim->link);
    loop_defer(port->loop, &port->turn);
}

/* Another loop may be granting it at this moment. */
static void withdraw(struct port *port, struct claim *claim) {
    const struct store_ops *ops = port->store->ops;
    lock_books(port);
    list_remove(&claim->link);
    bool is_referred = claim->referral.docket;
    if (is_referred)
        ops->withdraw(claim);
    else if (claim->ticket.verdict == VERDICT_WAIT)
        books_withdraw(&claim->ticket);
    unlock_books(port);
    if (!is_referred && claim->ticket.verdict == VERDICT_GRANTED) {
        struct entry voiding = entry_voiding(claim->entry.id, claim->ticket.held);
        if (ops->refer && !claim->is_free) /* its hold is on record */
            add_record(port, &voiding, &claim->label);
        port->frame.failure = BUF_OK;
        queue_release(port, &claim->ticket, (struct tally){0});
    }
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
        if (port->frame.failure) /* without memory for the record, its hold stands: the safe side */
            claim->ticket.held = (struct amount){0};
        if (claim->marks.len)
            add_marks(port, claim);
        port->frame.failure = BUF_OK;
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
    const struct store *store = port->store;
    int64_t now_us = calendar_now_us();
    port->last_id_us = MAX(now_us, port->last_id_us + store->id_step_us) & -store->id_step_us;
    return port->last_id_us << ID_TIME_SHIFT | (store->first_seat + port->index) << ID_ATTEMPT_BITS;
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
    port->index = (int64_t)loop_index;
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
    port->store->ops->close_port(port);
    buf_release(&port->frame);
    timer_close(&port->timer, on_timer_closed);
}
