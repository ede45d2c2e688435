/* The server runs the batch, so all that this must remember is which one it is. That is in a state file
 * beside the output, which gains three lines: the input's digest and the order for the batch, before that is
 * sent; and then the batch's id. The order's digest is its idempotency key, so sending it again starts
 * nothing. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/route.h"
#include "base/json_write.h"
#include "batch/batch.h"
#include "cli/admin.h"
#include "cli/causes.h"
#include "cli/command.h"
#include "cli/patience.h"

enum {
    FIRST_POLL_MS = 10,
    LONGEST_POLL_MS = 500,
    SPARE_BYTES = 1 << 20, /* that reading needs */
};

struct options {
    struct admin_options admin;
    struct str output;
    int64_t concurrency;
    bool estimate_only, yes;
};

#define AT(field) offsetof(struct options, field)
static const struct setting settings[] = {
    {"--output", SETTING_TEXT, AT(output),
     .help = "Where the results go. For in.jsonl, the default is in.results.jsonl."},
    {"--concurrency", SETTING_COUNT, AT(concurrency), .least = 1, .most = MOST_BATCH_CONCURRENCY,
     .help = "How many lines run at once, in place of the server's jobs.batch_concurrency."},
    {"--estimate-only", SETTING_FLAG, AT(estimate_only), .preset = "false",
     .help = "Print the cost, and run nothing."},
    {"--yes", SETTING_FLAG, AT(yes), .preset = "false",
     .help = "Do not ask before running. Only a terminal is ever asked."},
    {"--url", SETTING_TEXT, AT(admin.url), .preset = "http://127.0.0.1:4000", .help = "The server."},
    {"--ca-file", SETTING_TEXT, AT(admin.ca_file),
     .help = "Certificate authorities to trust for --url, as PEM."},
    {0},
};

struct purchase {
    const struct options *options;
    const char *input_path;
    char output_path[PATH_MAX], state_path[PATH_MAX + 8];
    int state_fd;
    bool is_remembered; /* the state file names a batch whose output we have yet to save */
    bool has_met_server;
    struct buf input, state, order;
    struct digest_text digest;
    struct str endpoint, file_id, batch_id;
    struct admin admin;
    struct progress progress;
};

/* Asking. */

/* Once the server has answered, this waits out its restarts. */
static bool fetch(struct purchase *purchase, const struct question *question, struct fault *fault) {
    struct admin *admin = &purchase->admin;
    for (int64_t since_ms = 0; !admin_fetch(admin, question, fault);)
        if (!purchase->has_met_server || !wait_for_server(admin, &since_ms, &purchase->progress, fault))
            return false;
    purchase->has_met_server = true;
    return true;
}

static bool fetch_by_id(struct purchase *purchase, llhttp_method_t method, const char *collection,
                        struct str id, const char *suffix, struct fault *fault) {
    struct buf target = {0};
    buf_printf(&target, "/v1/%s/", collection);
    url_encode(&target, id);
    buf_append(&target, str_from(suffix));
    bool ok = target.failure ? FAIL_NO_MEMORY(fault)
                             : fetch(purchase, &(struct question){method, .target = buf_str(&target)}, fault);
    buf_release(&target);
    return ok;
}

static bool download(struct purchase *purchase, struct str id, struct buf *content, struct fault *fault) {
    if (!id.len)
        return true;
    bool ok = fetch_by_id(purchase, HTTP_GET, "files", id, "/content", fault);
    *content = buf_take(&purchase->admin.reply);
    return ok;
}

static bool keep_text(struct purchase *purchase, const struct json *value, struct str *text,
                      struct fault *fault) {
    *text = json_escaped(value);
    return !text->len || (*text = arena_copy(&purchase->admin.arena, *text)).at || FAIL_NO_MEMORY(fault);
}

static bool create(struct purchase *purchase, const struct question *question, struct str *id,
                   struct fault *fault) {
    const struct json *reply = fetch(purchase, question, fault) ? admin_read(&purchase->admin, fault) : NULL;
    return reply && keep_text(purchase, JSON_GET(reply, "id"), id, fault) &&
           (id->len || FAIL(fault, FAULT_SETUP, "the server did not answer as Weir would"));
}

static bool write_order(struct purchase *purchase, bool is_estimate, struct fault *fault) {
    struct buf *order = &purchase->order;
    order->len = 0;
    json_open(order, NULL, '{');
    json_put_text(order, "input_file_id", purchase->file_id);
    json_put_text(order, "endpoint", purchase->endpoint);
    json_put_flag(order, "estimate", is_estimate);
    if (!is_estimate && purchase->options->concurrency > 0)
        json_put_count(order, "concurrency", purchase->options->concurrency);
    json_close(order, '}');
    return !order->failure || FAIL_NO_MEMORY(fault);
}

static bool send_order(struct purchase *purchase, struct str *id, struct fault *fault) {
    struct digest digest = digest_of(buf_str(&purchase->order));
    struct digest_text key = digest_format(&digest);
    return create(purchase,
                  &(struct question){HTTP_POST, STR("/v1/batches"), buf_str(&purchase->order),
                                     .idempotency_key = str_from(key.text)},
                  id, fault);
}

/* Returns the batch once it has ended. It lasts until the next question. */
static const struct json *await_end(struct purchase *purchase, struct str id, bool shows_progress,
                                    struct fault *fault) {
    for (unsigned pause_ms = FIRST_POLL_MS;; pause_ms = MIN(2 * pause_ms, LONGEST_POLL_MS)) {
        const struct json *batch = fetch_by_id(purchase, HTTP_GET, "batches", id, "", fault)
                                       ? admin_read(&purchase->admin, fault)
                                       : NULL;
        if (!batch)
            return NULL;
        bool has_ended = !str_is_among(json_escaped(JSON_GET(batch, "status")), "in_progress cancelling");
        if (shows_progress || json_is_set(JSON_GET(batch, "reason")))
            progress_show(&purchase->progress, batch, has_ended);
        if (has_ended)
            return batch;
        uv_sleep(pause_ms);
    }
}

static bool check_completed(const struct json *batch, struct fault *fault) {
    const struct json *status = JSON_GET(batch, "status");
    struct str why =
        json_escaped(JSON_GET(json_first(JSON_GET(JSON_GET(batch, "errors"), "data")), "message"));
    return JSON_SAYS(status, "completed") ||
           FAIL(fault, FAULT_SETUP, "the batch ended as %.*s%s%.*s", STR_SHOWN(json_escaped(status)),
                why.len ? ": " : "", (int)why.len, why.len ? why.at : "");
}

/* The input. */

static bool read_input(struct purchase *purchase, struct fault *fault) {
    struct stat facts;
    purchase->input.ceiling = MOST_FILE_BYTES + SPARE_BYTES;
    if (stat(purchase->input_path, &facts) == 0) /* since growing may copy */
        buf_reserve(&purchase->input, (size_t)facts.st_size + SPARE_BYTES);
    if (!buf_read_file(&purchase->input, purchase->input_path))
        return purchase->input.failure == BUF_TOO_BIG
                   ? FAIL(fault, FAULT_USAGE, "%s is larger than the limit of %d bytes", purchase->input_path,
                          MOST_FILE_BYTES)
                   : FAIL(fault, FAULT_USAGE, "cannot read %s: %s", purchase->input_path, strerror(errno));
    struct digest digest = digest_of(buf_str(&purchase->input));
    purchase->digest = digest_format(&digest);
    return true;
}

/* That of the first good line that names one. */
static bool find_endpoint(struct purchase *purchase, struct fault *fault) {
    struct buf scratch = {0};
    struct fault ignored;
    struct str url = {0};
    bool is_found = false;
    for (struct str rest = str_skip_bom(buf_str(&purchase->input)); rest.len && !is_found;) {
        struct str text = str_trim(str_take_until(&rest, '\n'));
        const struct json *line =
            text.len ? json_read(purchase->admin.json, text, JSON_REPLY_LIMITS, &ignored) : NULL;
        url = json_text(JSON_GET(line, "url"), &scratch);
        const struct route *route = url.len ? route_find(HTTP_POST, url, &ignored) : NULL;
        is_found = route && route->dialect && route->dialect != &gemini_dialect &&
                   json_escaped(JSON_GET(line, "custom_id")).len &&
                   json_is(JSON_GET(line, "body"), JSON_OBJECT);
    }
    purchase->endpoint = is_found ? arena_copy(&purchase->admin.arena, url) : STR("/v1/chat/completions");
    buf_release(&scratch);
    return purchase->endpoint.at || FAIL_NO_MEMORY(fault);
}

/* The form's boundary is the file's digest, which the file cannot contain. */
static bool upload(struct purchase *purchase, struct fault *fault) {
    const char *boundary = purchase->digest.text;
    char type[sizeof purchase->digest.text + 32], ending[sizeof type];
    snprintf(type, sizeof type, "multipart/form-data; boundary=%s", boundary);
    snprintf(ending, sizeof ending, "\r\n--%s--\r\n", boundary);
    struct buf form = {0};
    buf_printf(&form,
               "--%s\r\ncontent-disposition: form-data; name=\"purpose\"\r\n\r\nbatch\r\n"
               "--%s\r\ncontent-disposition: form-data; name=\"file\"; filename=\"batch.jsonl\"\r\n\r\n",
               boundary, boundary);
    struct question question = {HTTP_POST,
                                STR("/v1/files"),
                                buf_str(&purchase->input),
                                .content_type = str_from(type),
                                .before = buf_str(&form),
                                .after = str_from(ending)};
    bool ok = form.failure ? FAIL_NO_MEMORY(fault) : create(purchase, &question, &purchase->file_id, fault);
    buf_release(&form);
    return ok;
}

static bool explain_failures(struct purchase *purchase, const struct json *batch, FILE *to,
                             struct fault *fault) {
    struct str id;
    struct buf errors = {0};
    bool ok = keep_text(purchase, JSON_GET(batch, "error_file_id"), &id, fault) &&
              download(purchase, id, &errors, fault);
    if (ok)
        causes_print(to, purchase->admin.json, buf_str(&errors));
    buf_release(&errors);
    return ok;
}

static bool estimate(struct purchase *purchase, FILE *to, struct fault *fault) {
    struct str id;
    if (!upload(purchase, fault) || !find_endpoint(purchase, fault) || !write_order(purchase, true, fault) ||
        !send_order(purchase, &id, fault))
        return false;
    const struct json *batch = await_end(purchase, id, false, fault);
    if (!batch || !check_completed(batch, fault))
        return false;
    const struct json *likely = JSON_GET(batch, "likely_usd"), *most = JSON_GET(batch, "most_usd");
    if (!likely || !most)
        return FAIL(fault, FAULT_SETUP, "the server gave no estimate");
    struct line_counts lines = line_counts_of(batch);
    progress_break(&purchase->progress);
    fprintf(to, "%" PRId64 " line%s will probably cost $%.*s, and at most $%.*s.\n", lines.completed,
            lines.completed == 1 ? "" : "s", STR_SHOWN(likely->raw), STR_SHOWN(most->raw));
    if (lines.failed)
        fprintf(to, "%" PRId64 " more cannot run:\n", lines.failed);
    if (!explain_failures(purchase, batch, to, fault))
        return false;
    return !purchase->options->estimate_only || !lines.failed ||
           FAIL(fault, FAULT_SETUP, "%" PRId64 " of %" PRId64 " lines would fail", lines.failed, lines.total);
}

static bool confirm(const struct purchase *purchase, struct fault *fault) {
    char answer[16];
    if (purchase->options->yes || !isatty(STDIN_FILENO))
        return true;
    fputs("Run it? [y/N] ", stderr);
    return (fgets(answer, sizeof answer, stdin) &&
            str_is_among(str_trim(str_from(answer)), "y Y yes Yes YES")) ||
           FAIL(fault, FAULT_SETUP, "nothing was run");
}

/* The state file. */

static bool name_files(struct purchase *purchase, struct fault *fault) {
    const char *input = purchase->input_path, *dot = strrchr(input, '.');
    size_t stem = dot && strcmp(dot, ".jsonl") == 0 ? (size_t)(dot - input) : strlen(input);
    int len = purchase->options->output.len
                  ? snprintf(purchase->output_path, PATH_MAX, "%s", purchase->options->output.at)
                  : snprintf(purchase->output_path, PATH_MAX, "%.*s.results.jsonl", (int)stem, input);
    snprintf(purchase->state_path, sizeof purchase->state_path, "%s.state", purchase->output_path);
    if (str_equal(purchase->options->output, STR("-")))
        return FAIL(fault, FAULT_USAGE, "--output must name a file");
    return len < PATH_MAX || FAIL(fault, FAULT_USAGE, "the output's name is too long");
}

/* Holding its lock keeps a second command from buying the same output. */
static bool open_state(struct purchase *purchase, struct fault *fault) {
    const char *path = purchase->state_path;
    int fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (fd < 0)
        return FAIL_TO_WRITE(fault, path);
    if (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
        close(fd);
        return FAIL(fault, FAULT_SETUP, "another \"weir batch\" is making %s", purchase->output_path);
    }
    purchase->state_fd = fd;
    bool is_read = buf_read_fd(&purchase->state, fd);
    purchase->is_remembered = !is_read || purchase->state.len;
    if (!is_read)
        return FAIL(fault, FAULT_SETUP, "cannot read %s: %s", path, strerror(errno));
    return access(purchase->output_path, F_OK) != 0 ||
           FAIL(fault, FAULT_USAGE, "%s exists; %s", purchase->output_path,
                purchase->is_remembered ? "move it away to resume its batch"
                                        : "to pay for another run, remove it or give --output");
}

static bool recall(struct purchase *purchase, struct fault *fault) {
    struct str rest = buf_str(&purchase->state), digest = str_take_until(&rest, '\n');
    buf_append(&purchase->order, str_take_until(&rest, '\n'));
    if (str_find(rest, STR("\n")))
        purchase->batch_id = str_take_until(&rest, '\n');
    else if (ftruncate(purchase->state_fd, (off_t)(purchase->state.len - rest.len)) != 0) /* half an id */
        return FAIL_TO_WRITE(fault, purchase->state_path);
    if (!str_equal(digest, str_from(purchase->digest.text)))
        return FAIL(fault, FAULT_USAGE,
                    "%s is for a batch with other input; restore that, or remove it to pay for a new run",
                    purchase->state_path);
    fprintf(stderr, "Resuming from %s.\n", purchase->state_path);
    return true;
}

static bool remember_order(struct purchase *purchase, struct fault *fault) {
    struct buf text = {0};
    buf_printf(&text, "%s\n%.*s\n", purchase->digest.text, (int)purchase->order.len, purchase->order.at);
    purchase->is_remembered = command_write(purchase->state_fd, purchase->state_path, &text, fault) &&
                              command_sync_name(purchase->state_path, fault);
    return purchase->is_remembered;
}

static bool begin(struct purchase *purchase, struct fault *fault) {
    if (!send_order(purchase, &purchase->batch_id, fault)) {
        /* After any other failure the batch may exist. */
        if (!purchase->state.len && purchase->admin.status == 400)
            purchase->is_remembered = false;
        return false;
    }
    struct buf text = {0};
    buf_printf(&text, "%.*s\n", STR_SHOWN(purchase->batch_id));
    return command_write(purchase->state_fd, purchase->state_path, &text, fault);
}

/* The output. */

/* Each line begins with its id, and those have one length and rise in input order. The results first move up
 * by the errors' size, so that writing from the front never overtakes reading. */
static void merge(struct buf *results, struct str errors) {
    if (!errors.len || !buf_reserve(results, errors.len))
        return;
    struct str rest = {memmove(results->at + errors.len, results->at, results->len), results->len};
    for (results->len = 0; rest.len || errors.len;) {
        struct str *first = !errors.len || (rest.len && str_compare(rest, errors) < 0) ? &rest : &errors;
        const char *end = memchr(first->at, '\n', first->len);
        size_t len = end ? (size_t)(end + 1 - first->at) : first->len;
        memmove(results->at + results->len, first->at, len);
        results->len += len;
        *first = str_after(*first, len);
    }
}

static bool save_output(struct purchase *purchase, const struct json *batch, struct fault *fault) {
    struct str results_id, errors_id;
    struct buf results = {0}, errors = {0};
    bool ok = keep_text(purchase, JSON_GET(batch, "input_file_id"), &purchase->file_id, fault) &&
              keep_text(purchase, JSON_GET(batch, "output_file_id"), &results_id, fault) &&
              keep_text(purchase, JSON_GET(batch, "error_file_id"), &errors_id, fault) &&
              download(purchase, results_id, &results, fault) &&
              download(purchase, errors_id, &errors, fault);
    if (ok)
        merge(&results, buf_str(&errors));
    ok = ok && command_save(purchase->output_path, &results, fault);
    buf_release(&results);
    buf_release(&errors);
    return ok;
}

static bool finish(struct purchase *purchase, struct fault *fault) {
    fprintf(stderr, "This is %.*s. It runs on if you interrupt this, until \"weir jobs cancel\".\n",
            STR_SHOWN(purchase->batch_id));
    const struct json *batch = await_end(purchase, purchase->batch_id, true, fault);
    if (!batch)
        return false;
    struct line_counts lines = line_counts_of(batch);
    bool is_completed = check_completed(batch, fault);
    struct fault verdict = *fault;
    if (!save_output(purchase, batch, fault))
        return false;
    purchase->is_remembered = false;
    fprintf(stderr, "The results are in %s.\n", purchase->output_path);
    *fault = verdict;
    return is_completed &&
           (!lines.failed ||
            FAIL(fault, FAULT_SETUP, "%" PRId64 " of %" PRId64 " lines failed", lines.failed, lines.total));
}

static bool carry_out(struct purchase *purchase, struct fault *fault) {
    if (!name_files(purchase, fault) || !open_state(purchase, fault))
        return false;
    bool ok = purchase->is_remembered
                  ? recall(purchase, fault)
                  : estimate(purchase, stderr, fault) && confirm(purchase, fault) &&
                        write_order(purchase, false, fault) && remember_order(purchase, fault);
    buf_release(&purchase->input);
    ok = ok && (purchase->batch_id.len || begin(purchase, fault)) && finish(purchase, fault);
    progress_break(&purchase->progress);
    if (purchase->is_remembered && purchase->order.len && fault->kind != FAULT_USAGE)
        fprintf(stderr,
                "The same command resumes this batch. To give it up, stop it with \"weir jobs cancel\" and "
                "remove %s.\n",
                purchase->state_path);
    return ok;
}

static void tidy_up(struct purchase *purchase) {
    if (purchase->state_fd >= 0) {
        if (!purchase->is_remembered)
            unlink(purchase->state_path);
        close(purchase->state_fd);
    }
    purchase->has_met_server = false; /* an upload expires by itself, so it is not worth a wait */
    if (purchase->file_id.len && !purchase->is_remembered)
        fetch_by_id(purchase, HTTP_DELETE, "files", purchase->file_id, "", &(struct fault){0});
    admin_close(&purchase->admin);
    buf_release(&purchase->input);
    buf_release(&purchase->state);
    buf_release(&purchase->order);
}

static bool run(const void *given, struct operands operands, struct fault *fault) {
    const struct options *options = given;
    if (!operands.count || !options->admin.url.len)
        return FAIL(fault, FAULT_USAGE, "write this as: weir batch FILE [--url URL]");
    struct purchase purchase = {options, operands.at[0], .state_fd = -1,
                                .admin = {options->admin, .key = USES_PROJECT_KEY}};
    bool ok = read_input(&purchase, fault) &&
              (options->estimate_only ? estimate(&purchase, stdout, fault) : carry_out(&purchase, fault));
    tidy_up(&purchase);
    return ok;
}

const struct command batch_command = {
    .name = "batch",
    .synopsis = "FILE [OPTIONS]",
    .summary =
        "Price a file of calls, run it, and save the results in order.\n"
        "Each line is {\"custom_id\", \"url\", \"body\"}, and the project's key is read from WEIR_KEY.\n"
        "If it is interrupted, the same command resumes it. It exits with 1 if any line failed.",
    .examples = "  weir batch in.jsonl --estimate-only\n"
                "  weir batch in.jsonl --output out.jsonl --concurrency 100 --yes\n",
    .options = {settings, .size = sizeof(struct options)},
    .most_operands = 1,
    .run = run,
};
