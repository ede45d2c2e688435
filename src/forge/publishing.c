/* The second half of a trip, in order: wait out any doubt, list Weir's comments, post those that are due,
 * and then the summary. */
#include "forge/trip.h"

#include "dialect/reading.h"
#include "jobs/event.h"

enum {
    MOST_COMMENT_PAGES = 100
};

static void ask_for_comments(struct trip *trip);
static void post_next(struct trip *trip);

static const struct json *read_result(const struct trip *trip) {
    return json_read(trip->run->crew->json, buf_str(&trip->run->result), JSON_REPLY_LIMITS,
                     &(struct fault){0});
}

/* End. */

static void tell_members(struct run *run, struct str name, const struct json *object) {
    struct buf *out = run_open_event(run, name);
    JSON_EACH (member, object)
        json_put_member(out, member);
    event_close(out);
}

/* The job's readers were told to discard what the earlier run said. */
static void tell_again(struct trip *trip) {
    const struct json *result = read_result(trip);
    JSON_EACH (finding, JSON_GET(result, "findings"))
        tell_members(trip->run, STR("finding"), finding);
    struct buf *out = run_open_event(trip->run, STR("token"));
    json_put_escaped(out, "token", json_escaped(JSON_GET(result, "result")));
    event_close(out);
    tell_members(trip->run, STR("summary"), JSON_GET(result, "summary"));
}

static void on_summarised(struct trip *trip) {
    struct run *run = trip->run;
    if (trip->courier.status == 404 && trip->comments.summary_id) {
        trip_blame_forge(trip, RUN_BROKE, "no longer has the summary that it listed");
    } else if (trip_take_reply(trip, JSON_OBJECT)) {
        if (trip->is_resumed)
            tell_again(trip);
        run->http_status = trip->has_failed ? fault_class_of(&trip->fault)->status : 200;
        trip_leave(trip, run->reason.len ? RUN_FAILED : RUN_DONE);
    }
}

/* Write. */

/* After a stall, another run may already have waited this write out. */
static void send_write(struct trip *trip) {
    if (calendar_now_us() / 1000 > trip->turn_ms + trip->forge->timeout_ms / 2)
        trip_blame_forge(trip, RUN_BROKE, "was not written to, as Weir had missed its turn");
    else
        trip_ask(trip, trip->writing, trip->after_write);
}

static void await_turn(struct trip *trip) {
    trip_wait(trip, trip->turn_ms, send_write);
}

static void take_turn(struct trip *trip, struct keeper *keeper, struct job *job) {
    trip->turn_ms = push_begin_write(keeper, job->id, trip->forge);
}

/* It releases `text`. `anchor` is NULL for the summary. */
static void write_to(struct trip *trip, const struct endpoint *endpoint, struct buf *text,
                     const struct anchor *anchor, step *next) {
    struct buf *body = &trip->courier.body;
    json_open(body, NULL, '{');
    json_put_text(body, "body", buf_str(text));
    if (anchor)
        trip->api->write_anchor(&trip->pull, anchor, body);
    json_close(body, '}');
    body->failure = text->failure ? text->failure : body->failure;
    buf_release(text);
    trip->writing = endpoint;
    trip->after_write = next;
    trip_consult(trip, take_turn, await_turn);
}

/* A comment that the forge will never take must not cost the summary. Unless only its place was wrong, the
 * others would likely fare the same. */
static void on_posted(struct trip *trip) {
    struct comment *posted = &trip->comments.all.at[trip->comment_at];
    int status = trip->courier.status;
    if (status && !trip->courier.is_limited && (status == 422 || status == trip->api->bad_anchor_status)) {
        posted->state = COMMENT_IN_SUMMARY;
    } else if (trip_note_last_failure(trip, NULL)) {
        ARRAY_EACH (comment, trip->comments.all)
            if (comment->state == COMMENT_DUE)
                comment->state = COMMENT_IN_SUMMARY;
    } else if (trip_take_reply(trip, JSON_OBJECT)) {
        posted->state = COMMENT_INLINE;
    } else {
        return;
    }
    post_next(trip);
}

static void post_next(struct trip *trip) {
    const struct comments *comments = &trip->comments;
    const struct forge_api *api = trip->api;
    struct buf text = {0};
    for (; trip->comment_at < comments->all.count; trip->comment_at++) {
        const struct comment *comment = &comments->all.at[trip->comment_at];
        if (comment->state == COMMENT_DUE) {
            comment_write(comment, &text);
            write_to(trip, &api->post_comment, &text, &comment->anchor, on_posted);
            return;
        }
    }
    comments_write_summary(comments, &trip->push.head, job_id(&trip->run->job).text, &text);
    trip->courier.id = comments->summary_id;
    write_to(trip, comments->summary_id ? &api->edit_summary : &api->post_summary, &text, NULL,
             on_summarised);
}

/* List. Anyone can copy a mark, so only the comments of Weir's own account count. */

static void on_comments(struct trip *trip) {
    const struct forge_api *api = trip->api;
    const struct json *page = trip_take_reply(trip, JSON_ARRAY);
    struct courier *courier = &trip->courier;
    if (!page)
        return;
    JSON_EACH (comment, page)
        if (count_of(JSON_GET(json_member(comment, api->author), "id")) == trip->account_id)
            comments_notice(&trip->comments, count_of(JSON_GET(comment, "id")), JSON_GET(comment, "body"));
    if (!courier->has_next_page) {
        trip->listing++;
        courier->page = 0;
    }
    if (courier->page >= MOST_COMMENT_PAGES)
        trip_blame_forge(trip, RUN_FAILED, "has too many comments for Weir to find its own among them");
    else if (trip->listing < COUNT_OF(api->list_comments) && api->list_comments[trip->listing].method)
        ask_for_comments(trip);
    else if (comments_match(&trip->comments, trip->forge->max_comments))
        post_next(trip);
    else
        trip_run_out_of_memory(trip);
}

static void ask_for_comments(struct trip *trip) {
    trip->courier.page++;
    trip_ask(trip, &trip->api->list_comments[trip->listing], on_comments);
}

static void on_account(struct trip *trip) {
    const struct json *account = trip_take_reply(trip, JSON_OBJECT);
    if (!account)
        return;
    trip->account_id = count_of(JSON_GET(account, "id"));
    trip->courier.page = 0;
    if (!trip->account_id)
        trip_blame_forge(trip, RUN_FAILED, "does not say whose the token is");
    else if (trip->has_failed || comments_read(&trip->comments, read_result(trip), buf_str(&trip->places)))
        ask_for_comments(trip);
    else
        trip_run_out_of_memory(trip);
}

/* Wait. */

static void on_doubt_known(struct trip *trip) {
    static const struct endpoint get_account = {"GET", "/user"};
    int64_t settled_ms = trip->doubted_ms + trip->forge->timeout_ms;
    if (settled_ms > calendar_now_us() / 1000)
        trip_come_back(trip, settled_ms, "may still be making a comment whose reply never came");
    else
        trip_ask(trip, &get_account, on_account);
}

static void find_doubt(struct trip *trip, struct keeper *keeper, struct job *job) {
    trip->doubted_ms = push_doubted_ms(keeper, job->id);
}

static void on_head_checked(struct trip *trip) {
    trip_consult(trip, find_doubt, on_doubt_known);
}

void publishing_begin(struct trip *trip) {
    trip_check_head(trip, on_head_checked);
}
