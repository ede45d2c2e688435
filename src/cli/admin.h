/* A command's way to the admin API: a server's URL, or a data directory. In a directory it asks the server
 * that runs there or, if none does, answers for itself. */
#ifndef WEIR_CLI_ADMIN_H
#define WEIR_CLI_ADMIN_H

#include "base/json.h"
#include "cli/fetch_live.h"
#include "gateway/gateway.h"

struct admin_options {
    struct str config, data_dir, url, ca_file;
};

/* The rows of a command's table, for a struct that starts with its admin_options. */
#define ADMIN_OPTIONS                                                                       \
    {"--config", SETTING_TEXT, offsetof(struct admin_options, config),                      \
     .help = "The server's config file, which names its data directory."},                  \
        {"--data-dir", SETTING_TEXT, offsetof(struct admin_options, data_dir),              \
         .help = "The data directory, in place of the file's or of " DEFAULT_DATA_DIR "."}, \
        {"--url", SETTING_TEXT, offsetof(struct admin_options, url),                        \
         .help = "A server elsewhere. Its admin key is read from WEIR_ADMIN_KEY."},         \
    {                                                                                       \
        "--ca-file", SETTING_TEXT, offsetof(struct admin_options, ca_file),                 \
            .help = "Certificate authorities to trust for --url, as PEM."                   \
    }

/* Which key goes to a URL. */
enum admin_key {
    USES_ADMIN_KEY,
    USES_PROJECT_KEY,
    USES_EITHER_KEY, /* the admin's, if there is one */
};

struct question {
    llhttp_method_t method;
    struct str target, body;
    struct str content_type;    /* JSON, if it is empty */
    struct str idempotency_key; /* may be empty */
    struct str before, after; /* sent around the body, which need not be copied for that; only to a server */
    struct hearer *hearer;    /* takes the body of a 200, in place of `reply`; may be NULL */
    int64_t silence_ms;       /* after which a server at a URL counts as away; ten minutes, if it is 0 */
};

/* Zero it, and set the first four as needed. admin_close must follow. */
struct admin {
    struct admin_options options;
    bool needs_roster; /* and so, if no server runs, the config file */
    enum admin_key key;
    struct str own_key; /* a project's, if the server in the directory is this command's own */

    int status; /* of a server's last reply; 0 if no whole one came */
    struct buf reply;
    struct json_reader *json;
    struct arena arena;
    struct gateway gateway; /* it has a store only while we answer for ourselves */
};

/* The reply, whose text is its `raw`, lasts until the next call. An error from the server is a fault. */
const struct json *admin_ask(struct admin *admin, llhttp_method_t method, struct str target, struct str body,
                             struct fault *fault);

/* The two halves of admin_ask. The first leaves the reply, whatever its form, in `reply`. */
bool admin_fetch(struct admin *admin, const struct question *question, struct fault *fault);
const struct json *admin_read(struct admin *admin, struct fault *fault);

/* Whether the last question failed for want of a server, or of one behind a proxy. */
static inline bool admin_server_is_away(const struct admin *admin) {
    return !admin->status || (admin->status >= 502 && admin->status <= 504);
}

/* Gives up the data directory, if we have it, so that a slow reader of our output keeps nobody waiting. */
void admin_leave(struct admin *admin);

/* After a failure to open a store: if another process has it, pauses and says whether to try again. `tries`
 * starts at 0. */
bool wait_for_directory(int *tries, const struct fault *fault);

void admin_close(struct admin *admin);

#endif
