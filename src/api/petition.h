/* A request that the keeper answers, at once or a page at a time. */
#ifndef WEIR_API_PETITION_H
#define WEIR_API_PETITION_H

#include "api/client.h"
#include "jobs/job.h"

struct petition {
    struct chore chore;
    struct client *client; /* NULL once it has gone */
    struct inquiry inquiry;
    answerer *answer;
    struct buf body;
    bool is_idle; /* its client is behind */
    bool is_admins_change;
};

/* A route's `start`, for its `answer`. */
bool petition_start(struct client *client, struct fault *fault);

/* `size` is that of a zeroed struct that starts with the petition. It must then be sent, refused or freed. */
void *petition_new(struct client *client, size_t size, struct fault *fault);
void petition_send(struct petition *petition, answerer *answer);
void petition_refuse(struct petition *petition, const struct fault *fault);
void petition_free(struct petition *petition);

void petition_resume(struct petition *petition);
void petition_abandon(struct petition *petition);

/* For a call that asks to be a job, or that names one. The second takes over the order's body. */
bool submission_is_wanted(const struct order *order);
bool submission_start(struct client *client, struct order *order, struct fault *fault);

/* What a request's head says of the job that it makes. The texts go in the petition's arena. */
bool submission_read_head(struct petition *petition, struct wishes *wishes, struct form *form,
                          struct fault *fault);

/* Whether a request has "Prefer: respond-async". Its "wait", if it has one, goes in `wait_s`. */
bool prefers_async(const struct http_reader *head, int64_t *wait_s);

bool start_review(struct client *client, struct fault *fault);
bool start_delivery(struct client *client, struct fault *fault);
bool start_upload(struct client *client, struct fault *fault);
bool start_batch(struct client *client, struct fault *fault);

/* For answers. */

enum {
    PAGE_BYTES = 256 * 1024
};

/* Whether the one who asks may see what a project has. */
bool inquiry_may_see(const struct inquiry *inquiry, int64_t project);

/* The project whose things are listed: 0 for all, and -1 for one that has none. */
int64_t inquiry_project(const struct inquiry *inquiry);

/* The job that a prefixed id names, if it is the asker's and of one of `kinds`, which has a bit for each. */
bool inquiry_find_job(struct inquiry *inquiry, struct str prefix, struct str id, unsigned kinds,
                      struct job *job, struct fault *fault);

void write_job(struct inquiry *inquiry, const struct job *job, bool has_result);

/* Streams a job's events after the inquiry's cursor. */
bool follow_job(struct inquiry *inquiry, const struct job *job, enum channel channel, struct fault *fault);

/* A page of a list, newest first. */
struct listing_query {
    int64_t limit;
    struct str after;
    int status;
    struct str purpose;
};

bool inquiry_read_listing(struct inquiry *inquiry, struct listing_query *query, struct fault *fault);

/* Zero it, and set the first two. */
struct page {
    struct inquiry *inquiry;
    int64_t room;
    void (*write_job)(struct inquiry *inquiry, const struct job *job);
    struct id_text first, last;
    bool has_more;
};

/* Returns whether there is room to write one more. */
bool page_add(struct page *page, struct id_text id);
void page_close(const struct page *page);

/* Lists the jobs of some kinds. */
bool list_jobs(struct inquiry *inquiry, unsigned kinds,
               void (*write)(struct inquiry *inquiry, const struct job *job), struct fault *fault);

#endif
