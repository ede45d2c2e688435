/* A listening socket served by one loop on each of several threads, until a signal stops it. */
#ifndef WEIR_NET_SERVICE_H
#define WEIR_NET_SERVICE_H

#include "net/server.h"

enum {
    SERVICE_MOST_THREADS = 64
};

struct listener {
    int fd;
    char address[80]; /* as bound, such as "127.0.0.1:4000" */
};

/* `address` is "host:port", where port 0 asks for any free one. */
bool listener_open(struct listener *listener, const char *address, struct fault *fault);

/* The operator's socket, in a directory. Only the user who made it can connect. The first needs the directory
 * to itself, and returns a listening socket; the second returns a connected one. Both give -1 and errno. */
int control_listen(const char *directory);
int control_connect(const char *directory);
void control_remove(const char *directory);

/* The application on each loop. It lives in a zeroed struct that starts with its `struct server`. */
struct service_ops {
    size_t worker_size;
    /* On the main thread, before any loop runs. It must call server_init; `stop` follows even a failure. */
    bool (*start)(struct server *worker, struct loop *loop, size_t index, void *context, struct fault *fault);
    /* Whether work goes on that has no connection. May be NULL. */
    bool (*is_busy)(struct server *worker);
    /* Ends all work now, telling the clients. May be NULL. */
    void (*abort)(struct server *worker);
    /* Closes every handle that `start` opened. May be NULL. */
    void (*stop)(struct server *worker);
    /* The service is stopping, and lets work finish: ends what isn't worth the wait. May be NULL. */
    void (*drain)(struct server *worker);
};

struct service_plan {
    struct listener *listener; /* closed by service_run */
    const int *control;        /* from control_listen, and closed likewise; may be NULL */
    size_t threads;
    int64_t drain_delay_ms, drain_timeout_ms;
    atomic_bool *is_leaving; /* set at the first signal; may be NULL */
    const struct service_ops *ops;
    void *context;
    void (*ready)(void *ready_context); /* on the main thread, once connections are accepted */
    void *ready_context;
};

/* Serves until SIGTERM or SIGINT. After the drain delay it stops accepting, and lets work finish, until the
 * drain timeout or a second signal. */
bool service_run(const struct service_plan *plan, struct fault *fault);

#endif
