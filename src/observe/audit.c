#include "observe/audit.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/json_write.h"
#include "base/log.h"
#include "dialect/gather.h"
#include "policy/personal.h"
#include "policy/secrets.h"
#include "wire/sse.h"

static bool append_to_file(const char *path, const struct buf *lines, bool syncs) {
    errno = ENOMEM;
    int fd = lines->failure ? -1 : open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    struct str rest = buf_str(lines);
    for (ssize_t written; fd >= 0 && rest.len && (written = write(fd, rest.at, rest.len)) > 0;)
        rest = str_after(rest, (size_t)written);
    bool ok = fd >= 0 && !rest.len && (!syncs || fdatasync(fd) == 0);
    if (!ok)
        LOG(LOG_ERROR, "cannot write the audit log %s: %s", path, strerror(errno));
    if (fd >= 0)
        close(fd);
    return ok;
}

bool audit_check(const struct config_audit *settings, struct fault *fault) {
    return !settings->calls_file.len || append_to_file(settings->calls_file.at, &(struct buf){0}, false) ||
           FAIL(fault, FAULT_SETUP, "audit.calls_file: cannot write %s", settings->calls_file.at);
}

/* Masking. */

static bool has_secret(struct str text) {
    struct buf found = {0};
    secrets_find(text, false, &found);
    bool has_one = found.len || found.failure;
    buf_release(&found);
    return has_one;
}

void audit_write_text(struct buf *out, struct str text) {
    struct buf found = {0}, half = {0}, masked = {0};
    secrets_find(text, false, &found);
    secrets_mask(text, &found, &half);
    personal_mask(buf_str(&half), &masked);
    json_write_string(out,
                      found.failure || half.failure || masked.failure ? STR(SECRET_MASK) : buf_str(&masked));
    buf_release(&found);
    buf_release(&half);
    buf_release(&masked);
}

/* As in {"password": "..."}, where only the name gives it away. */
static bool is_secret_by_name(const struct json *value, struct str text) {
    return value->key.len && has_secret(json_span(value)) && !has_secret(text);
}

static void write_masked(struct buf *out, const struct json *value) {
    struct buf scratch = {0};
    if (value->type > JSON_STRING && str_is_among(value->key, "logprobs logprobsResult")) {
        buf_append(out, STR("null")); /* they spell the text out in pieces too small to mask */
    } else if (value->type == JSON_STRING) {
        struct str text = json_text(value, &scratch);
        audit_write_text(out, is_secret_by_name(value, text) ? STR(SECRET_MASK) : text);
    } else if (value->type < JSON_STRING) {
        personal_mask(value->raw, &scratch);
        buf_append(out, str_find(buf_str(&scratch), STR("[")) ? STR("\"" SECRET_MASK "\"") : value->raw);
    } else {
        buf_append(out, (struct str){value->raw.at, 1});
        JSON_EACH (member, value) {
            buf_append(out, member == value + 1 ? STR("") : STR(","));
            if (value->type == JSON_OBJECT) {
                audit_write_text(out, member->key);
                buf_append(out, STR(":"));
            }
            write_masked(out, member);
        }
        buf_append(out, value->type == JSON_OBJECT ? STR("}") : STR("]"));
    }
    buf_release(&scratch);
}

/* `body` is padded. */
static void put_body(struct buf *out, const char *key, struct str body, struct json_reader *json) {
    const struct json *tree =
        json && body.len ? json_read(json, str_skip_bom(body), JSON_REPLY_LIMITS, &(struct fault){0}) : NULL;
    buf_printf(out, ",\"%s\":", key);
    if (tree)
        write_masked(out, tree);
    else if (body.len)
        audit_write_text(out, body);
    else
        buf_append(out, STR("null"));
}

/* Changes. */

void audit_change(const char *data_dir, const struct admin_change *change) {
    struct buf line = {0}, body = {0};
    struct json_reader *json = json_reader_new();
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/audit.jsonl", data_dir);
    buf_append(&body, str_trim(change->body));
    json_open(&line, NULL, '{');
    json_put_time(&line, "time", calendar_now_us() / 1000);
    json_put_text(&line, "actor", change->actor);
    json_put_text(&line, "action", change->action);
    put_body(&line, "body", buf_str(&body), json);
    buf_append(&line, STR("}\n"));
    if (!append_to_file(path, &line, true) && !line.failure)
        LOG(LOG_ERROR, "not in the audit log: %.*s", (int)line.len - 1, line.at);
    json_reader_free(json);
    buf_release(&body);
    buf_release(&line);
}

/* Calls. In the outbox each is its struct, and then its three texts. */

void audit_call(struct observer *observer, const struct audited_call *call) {
    const struct str pieces[] = {BYTES_OF(*call), call->facts, call->request, call->reply};
    if (call->facts.len && outbox_put(&observer->calls, pieces, COUNT_OF(pieces)))
        return;
    LOG(LOG_WARN, "a call is not in the audit log, which has fallen behind");
    observer_count_loss(observer, "audit", 1);
}

/* A secret may be split between events, so it is the whole reply that is masked. */
static void put_stream(struct buf *out, const struct audited_call *call, struct json_reader *json) {
    struct gathering gathering = {call->dialect, .makes_one = true};
    struct buf whole = {0};
    struct sse_reader events;
    struct sse_block block;
    sse_reader_init(&events, SIZE_MAX, NULL);
    for (struct str rest = call->reply; sse_read(&events, &rest, &block) == SSE_BLOCK;) {
        const struct json *event =
            block.data.len ? json_read(json, block.data, JSON_REPLY_LIMITS, &(struct fault){0}) : NULL;
        if (json_is(event, JSON_OBJECT))
            gathering_take(&gathering, event);
    }
    if (call->reply.len)
        gathering_write(&gathering, json, &whole);
    put_body(out, "reply", whole.failure ? STR("") : buf_str(&whole), json);
    sse_reader_fini(&events);
    gathering_fini(&gathering);
    buf_release(&whole);
}

bool audit_write_calls(const char *path, struct str records) {
    struct json_reader *json = json_reader_new();
    struct buf lines = {0};
    for (struct audited_call call; json && records.len;
         records = str_between(str_end(call.reply), str_end(records))) {
        memcpy(&call, records.at, sizeof call);
        call.facts.at = records.at + sizeof call;
        call.request.at = str_end(call.facts);
        call.reply.at = str_end(call.request);
        buf_append(&lines, call.facts);
        put_body(&lines, "request", call.request, json);
        if (call.is_stream)
            put_stream(&lines, &call, json);
        else
            put_body(&lines, "reply", call.reply, json);
        buf_append(&lines, STR("}\n"));
    }
    bool ok = json && append_to_file(path, &lines, false);
    json_reader_free(json);
    buf_release(&lines);
    return ok;
}
