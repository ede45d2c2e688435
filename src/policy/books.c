#include "policy/books.h"

/* For this long, small calls may pass a large one that waits for holds to settle. Then they queue behind it.
 */
enum {
    PATIENCE_MS = 5000,
    MOST_PASSED = 8, /* of one key's, which bounds the work of a round */
};

void books_init(struct books *books, int64_t max_wait_ms, int64_t max_waiting,
                void (*decided)(struct ticket *ticket, void *context)) {
    *books = (struct books){.max_wait_ms = max_wait_ms,
                            .max_waiting = max_waiting,
                            .decided = decided,
                            .round = 1,
                            .wake_ms = NEVER};
    account_init(&books->gateway, STR(""), NULL);
}

void books_set_time(struct books *books, struct moment now) {
    books->now.wall_ms = MAX(books->now.wall_ms, now.wall_ms);
    books->now.steady_ms = MAX(books->now.steady_ms, now.steady_ms);
}

static int64_t patience_left_ms(const struct books *books, const struct ticket *ticket) {
    const struct obstacle *obstacle = &ticket->obstacle;
    int64_t allowed_ms = obstacle->kind == OBSTACLE_BUDGET_HELD
                             ? books->max_wait_ms
                             : obstacle->account->rules->limits.max_wait_ms;
    return allowed_ms - (books->now.steady_ms - ticket->asked_ms);
}

static enum verdict judge(struct books *books, struct ticket *ticket) {
    enum verdict verdict = admit(ticket, books->now, books->round);
    if (verdict != VERDICT_WAIT)
        return verdict;

    const struct obstacle *obstacle = &ticket->obstacle;
    int64_t left_ms = patience_left_ms(books, ticket);
    /* Requests are never given back, so a wait for them that is too long is known to be. */
    bool hopeless = obstacle->kind == OBSTACLE_RATE && obstacle->flow == FLOW_REQUESTS &&
                    obstacle->clears_in_ms > left_ms;
    if (left_ms <= 0 || hopeless)
        return VERDICT_REFUSED;

    books->wake_ms = MIN(books->wake_ms, books->now.steady_ms + MIN(left_ms, obstacle->clears_in_ms));
    if (obstacle->kind == OBSTACLE_BUDGET_HELD && books->now.steady_ms - ticket->asked_ms >= PATIENCE_MS)
        obstacle->account->yields_in = books->round;
    return VERDICT_WAIT;
}

/* Or smaller calls would drain the bucket as fast as it fills. */
static void promise_tokens(const struct books *books, const struct ticket *ticket) {
    const struct obstacle *obstacle = &ticket->obstacle;
    struct account *account = obstacle->account;
    if (obstacle->kind != OBSTACLE_RATE || obstacle->flow != FLOW_TOKENS ||
        account->promised.round == books->round)
        return;
    account->promised.round = books->round;
    account->promised.ticket = ticket;
    account->promised.tokens = obstacle->needed;
}

static void enqueue(struct ticket *ticket) {
    list_append(&ticket->key->waiting, &ticket->queue);
    ACCOUNT_EACH (account, ticket->key) {
        account->waiting_count++;
        if (account->parent && !list_is_linked(&account->turn))
            list_append(&account->parent->waiting, &account->turn);
    }
}

/* An account that was served goes to the back of its parent's line. */
static void dequeue(struct ticket *ticket) {
    list_remove(&ticket->queue);
    ACCOUNT_EACH (account, ticket->key) {
        if (--account->waiting_count == 0 || ticket->verdict == VERDICT_GRANTED)
            list_remove(&account->turn);
        if (account->waiting_count && account->parent && !list_is_linked(&account->turn))
            list_append(&account->parent->waiting, &account->turn);
    }
}

static bool serve_key(struct books *books, struct account *key, void *context) {
    int looked_at = 0;
    LIST_EACH (link, &key->waiting) {
        struct ticket *ticket = CONTAINER_OF(link, struct ticket, queue);
        ticket->verdict = judge(books, ticket);
        if (ticket->verdict != VERDICT_WAIT) {
            dequeue(ticket);
            books->decided(ticket, context);
            return true;
        }
        promise_tokens(books, ticket);
        if (ticket->obstacle.kind != OBSTACLE_BUDGET_HELD || ++looked_at == MOST_PASSED)
            break;
    }
    return false;
}

/* Decides one of a project's tickets, if any can be. */
static bool serve_project(struct books *books, struct account *project, void *context) {
    LIST_EACH (turn, &project->waiting)
        if (serve_key(books, CONTAINER_OF(turn, struct account, turn), context))
            return true;
    return false;
}

void books_wake(struct books *books, void *context) {
    books->round++;
    books->wake_ms = NEVER;

    /* Nothing is freed during a round, so a project that can't be served now is set aside until its end. */
    struct list *line = &books->gateway.waiting, stuck;
    list_init(&stuck);
    while (!list_is_empty(line)) {
        struct account *project = CONTAINER_OF(line->next, struct account, turn);
        if (!serve_project(books, project, context))
            list_append(&stuck, list_shift(line));
    }
    list_splice(line, &stuck);
}

void books_ask(struct books *books, struct ticket *ticket) {
    ticket->asked_ms = books->now.steady_ms;
    books_ask_again(books, ticket);
}

void books_ask_again(struct books *books, struct ticket *ticket) {
    ticket->verdict = judge(books, ticket);
    const struct obstacle *obstacle = &ticket->obstacle;
    bool lacks_tokens = (obstacle->kind == OBSTACLE_RATE || obstacle->kind == OBSTACLE_BURST) &&
                        obstacle->flow == FLOW_TOKENS;
    if (ticket->verdict == VERDICT_WAIT
            ? ticket->bound_is_loose || ticket->guess_is_rough
            : ticket->verdict == VERDICT_REFUSED && lacks_tokens && ticket->guess_is_rough)
        ticket->verdict = VERDICT_COUNT_FIRST;
    if (ticket->verdict == VERDICT_WAIT &&
        (ticket->is_background || ticket->key->parent->waiting_count >= books->max_waiting))
        ticket->verdict = VERDICT_REFUSED;
    if (ticket->verdict == VERDICT_WAIT) {
        promise_tokens(books, ticket);
        enqueue(ticket);
    }
}

void books_expire(struct books *books, struct ticket *ticket) {
    if (patience_left_ms(books, ticket) > 0)
        return;
    ticket->verdict = judge(books, ticket);
    if (ticket->verdict != VERDICT_WAIT)
        dequeue(ticket);
}

void books_withdraw(struct ticket *ticket) {
    dequeue(ticket);
}
