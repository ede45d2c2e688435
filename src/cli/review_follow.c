#include "cli/review_follow.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <time.h>

#include "base/json_write.h"
#include "cli/patience.h"
#include "cli/review_gateway.h"
#include "cli/terminal.h"
#include "review/findings.h"
#include "wire/sse.h"

enum {
    QUIET_MS = 3000, /* with no event, after which the review may be waiting, or the connection dead */
    PAUSE_MS = 250,
    MOST_ORDER_TRIES = 3,
    ORDER_SILENCE_MS = 60000, /* the server plans a review before it answers */
    ANSWER_SILENCE_MS = 10000,
    ECHO_MS = 1000, /* within which a second signal is only the first again */
};

struct follower {
    struct hearer hearer;
    struct admin *admin;
    struct buf id; /* encoded for a path */
    struct sse_reader stream;
    int64_t last_event, heard_ms;
    struct progress progress;
    int64_t files_done, files, finding_count;
    struct money_text spent;
    struct buf findings, markdown; /* so far; the first is the inside of a JSON list */
    struct buf job;                /* as last seen */
};

/* Signals. */

static volatile sig_atomic_t stop_signal;

static void die_by(int number) {
    signal(number, SIG_DFL);
    raise(number);
}

/* One stop often comes twice: timeout(1) signals its child and then the group, and wrappers pass on the
 * Ctrl-C that the terminal also sent. To die of the echo would leave the review running. */
static void on_signal(int number) {
    static _Atomic int64_t first_ms;
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    int64_t now_ms = (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
    if (!stop_signal) {
        first_ms = now_ms;
        stop_signal = number;
    } else if (now_ms - first_ms >= ECHO_MS) {
        die_by(number);
    }
}

static void catch_signals(void) {
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        struct sigaction before, action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
        if (sigaction(numbers[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
}

void review_heed_signal(void) {
    if (stop_signal)
        die_by(stop_signal);
}

/* Events. */

static struct str field_of(struct str block, struct str prefix) {
    while (block.len) {
        struct str line = str_take_until(&block, '\n');
        if (str_take_prefix(&line, prefix))
            return str_trim(line);
    }
    return STR("");
}

static void draw(struct follower *follower) {
    char line[sizeof follower->progress.line];
    snprintf(line, sizeof line, "%" PRId64 "/%" PRId64 " files, %" PRId64 " finding%s, $%s spent",
             follower->files_done, follower->files, follower->finding_count,
             follower->finding_count == 1 ? "" : "s", follower->spent.text);
    progress_draw(&follower->progress, follower->files_done, MAX(follower->files, 1), line, false);
}

static void take_event(struct follower *follower, struct str name, const struct json *data) {
    if (str_equal(name, STR("restart"))) {
        follower->findings.len = follower->markdown.len = 0;
        follower->finding_count = 0;
    } else if (str_equal(name, STR("token"))) {
        json_unescape(&follower->markdown, json_escaped(JSON_GET(data, "token")));
    } else if (str_equal(name, STR("finding"))) {
        buf_append(&follower->findings, follower->finding_count++ ? STR(",") : STR(""));
        buf_append(&follower->findings, data->raw);
        draw(follower);
    } else if (str_equal(name, STR("progress")) && json_to_count(JSON_GET(data, "files"), &follower->files)) {
        const struct json *cost = JSON_GET(data, "cost_usd");
        json_to_count(JSON_GET(data, "files_done"), &follower->files_done);
        snprintf(follower->spent.text, sizeof follower->spent.text, "%.*s",
                 STR_SHOWN(json_is(cost, JSON_NUMBER) ? cost->raw : STR("0")));
        draw(follower);
    }
}

static void hear(struct hearer *hearer, struct str bytes) {
    struct follower *follower = CONTAINER_OF(hearer, struct follower, hearer);
    for (struct sse_block block; sse_read(&follower->stream, &bytes, &block) == SSE_BLOCK;) {
        if (block.is_comment || !block.data.len)
            continue;
        follower->heard_ms = steady_now_ms();
        str_to_count(field_of(block.raw, STR("id:")), &follower->last_event);
        const struct json *data =
            json_read(follower->admin->json, block.data, JSON_REPLY_LIMITS, &(struct fault){0});
        if (data)
            take_event(follower, field_of(block.raw, STR("event:")), data);
    }
}

static bool has_had_enough(struct hearer *hearer) {
    return stop_signal ||
           steady_now_ms() - CONTAINER_OF(hearer, struct follower, hearer)->heard_ms >= QUIET_MS;
}

/* However the stream ends, the review itself is asked what comes next, so a failure here needs no handling.
 */
static void listen_for_a_while(struct follower *follower) {
    char target[200];
    snprintf(target, sizeof target, "/reviews/stream/%.*s?after=%" PRId64, STR_SHOWN(buf_str(&follower->id)),
             follower->last_event);
    follower->heard_ms = steady_now_ms();
    sse_reader_init(&follower->stream, SIZE_MAX, NULL);
    admin_fetch(follower->admin, &(struct question){HTTP_GET, str_from(target), .hearer = &follower->hearer},
                &(struct fault){0});
    sse_reader_fini(&follower->stream);
}

/* The job. */

static const struct json *ask_about(struct follower *follower, const struct question *question,
                                    struct fault *fault) {
    const struct json *job =
        admin_fetch(follower->admin, question, fault) ? admin_read(follower->admin, fault) : NULL;
    if (job && !json_escaped(JSON_GET(job, "job_id")).len) {
        fault_set(fault, FAULT_SETUP, NULL, "the server did not answer as Weir would");
        return NULL;
    }
    if (job) {
        follower->job.len = 0;
        buf_append(&follower->job, job->raw);
    }
    return job;
}

static const struct json *ask_by_id(struct follower *follower, llhttp_method_t method, const char *before,
                                    const char *after, struct fault *fault) {
    char target[200];
    snprintf(target, sizeof target, "%s%.*s%s", before, STR_SHOWN(buf_str(&follower->id)), after);
    return ask_about(follower,
                     &(struct question){method, .target = str_from(target), .silence_ms = ANSWER_SILENCE_MS},
                     fault);
}

/* An order whose answer was lost may have been taken, so it is sent again under the same idempotency key. */
static bool place_order(struct follower *follower, struct str order, struct fault *fault) {
    struct secret_text key;
    if (!secret_generate(&key))
        return FAIL(fault, FAULT_SETUP, "cannot make a key: %s", strerror(errno));
    struct question question = {HTTP_POST, STR("/reviews"), order, .idempotency_key = str_from(key.text),
                                .silence_ms = ORDER_SILENCE_MS};
    const struct json *job;
    for (int tries = 1; !(job = ask_about(follower, &question, fault)); tries++) {
        if (fault->kind == FAULT_USAGE || !admin_server_is_away(follower->admin) || tries == MOST_ORDER_TRIES)
            return false;
        uv_sleep(PAUSE_MS);
    }
    url_encode(&follower->id, json_escaped(JSON_GET(job, "job_id")));
    return !follower->id.failure || FAIL_NO_MEMORY(fault);
}

static bool fail_as(const struct json *why, struct fault *fault) {
    struct buf scratch = {0};
    struct str message = json_text(why, &scratch);
    message = message.len ? message : STR("the review failed");
    fault_set(fault, FAULT_SETUP, NULL, "%.*s", (int)message.len, message.at);
    buf_release(&scratch);
    return false;
}

/* `fault` says why already. */
static bool give_up(struct follower *follower, struct fault *fault) {
    struct fault cause;
    progress_break(&follower->progress);
    if (!ask_by_id(follower, HTTP_POST, "/v1/jobs/", "/cancel", &cause) && !follower->admin->own_key.len) {
        fprintf(stderr, "The review may still be running; \"weir jobs cancel %.*s\" stops it. ",
                STR_SHOWN(buf_str(&follower->id)));
        terminal_say("It could not be cancelled: ", str_from(cause.message));
    }
    fault->kind = FAULT_SETUP;
    return false;
}

/* The words of the budget that a review waits for, queued or running; or NULL. */
static const struct json *spent_budget(const struct json *job) {
    const struct json *reason = JSON_GET(job, "reason");
    if (JSON_SAYS(JSON_GET(reason, "code"), "budget_exceeded"))
        return JSON_GET(reason, "message");
    return JSON_SAYS(JSON_GET(job, "waiting_code"), "budget_exceeded") ? JSON_GET(job, "waiting") : NULL;
}

static void show_wait(struct follower *follower, const struct json *job) {
    struct str why = json_escaped(JSON_GET(JSON_GET(job, "reason"), "message"));
    why = why.len ? why : json_escaped(JSON_GET(job, "waiting"));
    if (!why.len && JSON_SAYS(JSON_GET(job, "status"), "queued"))
        why = STR("The review is in the server's queue.");
    else if (!why.len && !follower->files)
        why = STR("The model has yet to answer.");
    progress_show_wait(&follower->progress, why);
}

/* A budget may not refill for a month, which is no wait for a command. */
static bool await_end(struct follower *follower, struct fault *fault) {
    struct admin *admin = follower->admin;
    for (int64_t away_ms = 0; !stop_signal;) {
        listen_for_a_while(follower);
        if (stop_signal)
            break;
        const struct json *job = ask_by_id(follower, HTTP_GET, "/reviews/", "", fault);
        if (!job && (admin->own_key.len || !wait_for_server(admin, &away_ms, &follower->progress, fault)))
            return give_up(follower, fault);
        if (!job)
            continue;
        away_ms = 0;
        const struct json *status = JSON_GET(job, "status"), *budget = spent_budget(job);
        if (!str_is_among(json_escaped(status), "queued running"))
            return JSON_SAYS(status, "done") || fail_as(JSON_GET(JSON_GET(job, "error"), "message"), fault);
        if (budget) {
            fail_as(budget, fault);
            return give_up(follower, fault);
        }
        show_wait(follower, job);
        if (!has_had_enough(&follower->hearer))
            uv_sleep(PAUSE_MS);
    }
    fault_set(fault, FAULT_SETUP, NULL, "the review was interrupted");
    return give_up(follower, fault);
}

/* What stands for a review that has no result. */

static void write_stand_in(const struct follower *follower, const struct json *job, const struct fault *fault,
                           struct buf *out) {
    struct buf text = {0}, markdown = {0};
    buf_printf(&text, "%s%s", fault ? "This review is incomplete: " : "There is no change to review.",
               fault ? fault->message : "");
    buf_append(&markdown, buf_str(&follower->markdown));
    buf_append(&markdown, markdown.len ? STR("\n") : STR(""));
    markdown_write_text(&markdown, buf_str(&text));
    buf_append(&markdown, STR("\n"));

    json_open(out, NULL, '{');
    JSON_EACH (member, job)
        if (!str_is_among(member->key, "status error waiting waiting_code result findings files summary"))
            json_put_member(out, member);
    json_put_text(out, "status",
                  !fault                                            ? STR("done")
                  : JSON_SAYS(JSON_GET(job, "status"), "cancelled") ? STR("cancelled")
                                                                    : STR("failed"));
    if (fault) {
        json_open(out, "error", '{');
        json_put_text(out, "code", STR("review_incomplete"));
        json_put_text(out, "message", str_from(fault->message));
        json_close(out, '}');
    }
    json_put_text(out, "result", buf_str(&markdown));
    json_open(out, "findings", '[');
    buf_append(out, buf_str(&follower->findings));
    json_close(out, ']');
    json_put_raw(out, "files", STR("[]"));
    json_open(out, "summary", '{');
    json_put_text(out, "text", buf_str(&text));
    json_put_flag(out, "complete", !fault);
    json_close(out, '}');
    json_close(out, '}');
    if (text.failure || markdown.failure || follower->findings.failure || follower->markdown.failure)
        out->failure = BUF_NO_MEMORY;
    buf_release(&text);
    buf_release(&markdown);
}

void review_write_unordered(struct buf *review, const struct fault *fault) {
    write_stand_in(&(struct follower){0}, NULL, fault, review);
}

bool review_follow(struct admin *admin, struct str order, struct buf *review, struct fault *fault) {
    struct follower follower = {{hear, has_had_enough}, admin, .spent = {"0"}};
    catch_signals();
    bool ok = place_order(&follower, order, fault);
    if (!ok)
        own_gateway_name_models(admin, fault);
    ok = ok && await_end(&follower, fault);
    progress_break(&follower.progress);

    const struct json *job = follower.job.len ? json_read(admin->json, buf_str(&follower.job),
                                                          JSON_REPLY_LIMITS, &(struct fault){0})
                                              : NULL;
    if (job && json_is(JSON_GET(job, "summary"), JSON_OBJECT)) {
        buf_append(review, job->raw);
    } else {
        ok = ok && FAIL(fault, FAULT_SETUP, "the server gave no result");
        write_stand_in(&follower, job, fault, review);
    }
    buf_release(&follower.id);
    buf_release(&follower.findings);
    buf_release(&follower.markdown);
    buf_release(&follower.job);
    return ok;
}
