/* The keeper is the one thread that uses the queue. It works in rounds: it does every chore that has come,
 * starts what jobs it may, commits all that with one sync, and only then tells anyone. So nothing is ever
 * seen that a crash could take back.
 *
 * Each loop has a crew, which sends it chores and runs jobs under a lease. */
#ifndef WEIR_JOBS_KEEPER_H
#define WEIR_JOBS_KEEPER_H

#include "jobs/lane.h"
#include "jobs/lease.h"
#include "net/service.h"

enum {
    JOB_CHAINS = 4096
};

struct keeper;
struct run;

struct crew {
    struct keeper *keeper;
    struct station *station;
    struct json_reader *json;
    struct list outbox;
    struct task post;
    struct list runs, unlogged; /* the second have events to send */
    struct timer log_timer;
    struct lease lease;
    atomic_size_t pending; /* chores and runs */
};

/* Zero it, and set the first five as needed. */
struct chore {
    /* On the keeper's thread. It is run again after keeper_await, or if it insists. */
    bool (*run)(struct chore *chore, struct keeper *keeper, struct fault *fault);
    void (*done)(struct chore *chore);
    bool insists;                  /* on being run until its round is committed, unless Weir stops */
    const struct account *project; /* or a key of it: whose jobs it is about, if that is known */
    int64_t job_id;                /* likewise */

    bool is_repeated; /* a round that it was run in has failed, and in a cluster may have been stored even so
                       */
    bool ok;
    struct fault fault;
    int64_t patient_until_ms; /* by the steady clock */
    atomic_bool is_abandoned;

    struct crew *crew;
    struct task task;
    struct list chain, awaiting;
};

/* What a layer above does in each round. */
struct keeper_ops {
    void (*line_moved)(struct keeper *keeper, struct job *line, struct str *result);
    bool (*feed)(struct keeper *keeper); /* returns whether it has more to do at once */
    void (*prune)(struct keeper *keeper, int64_t before_ms);
    void (*end_round)(struct keeper *keeper, bool is_committed);
};

struct keeper {
    struct gateway *gateway;
    const struct keeper_ops *ops;
    void (*start_review)(struct run *run); /* on a loop; set it before there are crews */
    char files_dir[PATH_MAX];
    struct crew *crews[SERVICE_MOST_THREADS];
    _Atomic size_t crew_count; /* 0 until they may be given jobs */
    atomic_bool is_draining, is_quiet;

    uv_mutex_t lock;
    uv_cond_t bell;
    struct list inbox;
    struct buf news; /* from other nodes */
    bool has_missed_news;
    bool is_closing;
    pthread_t thread;
    bool has_thread;

    /* The rest is the thread's. */
    struct config *config;
    struct queue *queue;
    struct lanes lanes;
    struct json_reader *json;
    int64_t now_ms;      /* by the calendar */
    struct chore *chore; /* in hand */
    struct list to_do, done, awaiting;
    struct list starting, taken_back; /* runs, until the commit */
    struct list awaiting_chains[JOB_CHAINS], run_chains[JOB_CHAINS];
    int64_t running, running_bytes; /* a job that is cancelled counts until its run ends */
    int64_t tick_ms, prune_ms, renew_ms, gauge_ms;
    struct buf removed_files; /* ids, until the commit */
    size_t next_crew;
    uint64_t random;
    bool wants_another_round, is_failing, owes_announcement;
    /* The round after one that failed takes nothing new, which a full Redis would refuse along with the
     * results. */
    bool only_finishes;
};

/* As the clerk. It puts the jobs that a crash cut off back in the queue. */
struct keeper *keeper_open(struct gateway *gateway, const struct keeper_ops *ops, struct fault *fault);
bool keeper_start(struct keeper *keeper, struct fault *fault);

/* Starts no more jobs, and ends every wait. Safe from any thread. */
void keeper_drain(struct keeper *keeper);

/* Every crew must be closed. It does nothing to NULL. */
void keeper_close(struct keeper *keeper);

/* In a chore that did not know its project. Each turns to the project of an account, or of a job or a file,
 * and the first returns its lane; or NULL if the queue has failed. */
struct lane *keeper_enter(struct keeper *keeper, const struct account *account);
void keeper_locate(struct keeper *keeper, int64_t id, bool is_file);

/* Whether it could start another job. */
bool keeper_has_room(const struct keeper *keeper);

/* Removes some of what has expired, and says whether there may be more. */
bool keeper_prune(struct keeper *keeper);

/* In a chore: has it run again when a job changes, or its patience ends. False if that has ended. */
bool keeper_await(struct keeper *keeper, int64_t job_id);
void keeper_announce(struct keeper *keeper, int64_t job_id);
void keeper_announce_all(struct keeper *keeper);

/* crew_close must follow, even after a failure, once it isn't busy. */
bool crew_open(struct crew *crew, struct keeper *keeper, struct station *station, size_t index,
               struct fault *fault);
bool crew_is_busy(const struct crew *crew);
void crew_close(struct crew *crew);

/* It leaves after this turn's journal has been written, and can't be cancelled. */
void crew_send(struct crew *crew, struct chore *chore);

#endif
