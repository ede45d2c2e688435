#include "review/telling.h"

#include "jobs/event.h"

static void put_progress(const struct telling *telling, struct buf *out) {
    size_t all = telling->review->files.count;
    json_put_share(out, "progress",
                   all ? (int64_t)(telling->files_told * 1000 / all) * (WHOLE_SHARE / 1000) : 0);
}

void telling_recall_usage(struct telling *telling) {
    struct buf text = {0};
    buf_printf(&text, "{%.*s}", (int)telling->run->job.notes.len,
               telling->run->job.notes.len ? telling->run->job.notes.at : "");
    const struct json *notes = text.failure ? NULL
                                            : json_read(telling->run->crew->json, buf_str(&text),
                                                        JSON_REPLY_LIMITS, &(struct fault){0});
    const struct json *cost = JSON_GET(notes, "est_cost_usd");
    int128 pico_usd = 0;
    if (cost)
        decimal_parse(cost->raw, 12, &pico_usd);
    telling->usage = (struct review_usage){count_of(JSON_GET(notes, "prompt_tokens")),
                                           count_of(JSON_GET(notes, "completion_tokens")), saturate(pico_usd),
                                           .lost_tokens = count_of(JSON_GET(notes, "held_tokens"))};
    buf_release(&text);
    telling_note_usage(telling);
}

void telling_note_usage(struct telling *telling) {
    const struct review_usage *usage = &telling->usage;
    struct buf *out = run_rewrite_notes(telling->run);
    put_progress(telling, out);
    json_put_count(out, "prompt_tokens", usage->input_tokens);
    json_put_count(out, "completion_tokens", usage->output_tokens);
    json_put_count(out, "held_tokens", usage->lost_tokens + usage->held_tokens);
    json_put_usd(out, "est_cost_usd", usage->pico_usd);
}

void telling_note_wait(struct telling *telling, const struct fault *why) {
    telling_note_usage(telling);
    json_put_text(&telling->run->notes, "waiting", str_from(why->message));
    json_put_text(&telling->run->notes, "waiting_code", str_from(fault_class_of(why)->code));
}

static void tell(struct telling *telling, struct str name, struct str members) {
    struct buf *out = run_open_event(telling->run, name);
    buf_append(out, members);
    event_close(out);
}

static void tell_markdown(struct telling *telling) {
    struct buf *out = run_open_event(telling->run, STR("token"));
    json_put_text(out, "token", str_after(buf_str(&telling->findings.markdown), telling->told_bytes));
    event_close(out);
    telling->told_bytes = telling->findings.markdown.len;
}

void tell_finding(struct telling *telling, const struct finding *finding) {
    struct str members = findings_add(&telling->findings, finding);
    if (!members.len)
        return;
    tell(telling, STR("finding"), members);
    tell_markdown(telling);
}

/* With no file, it is the first. */
static void tell_progress(struct telling *telling, const struct review_file *file) {
    struct buf *out = run_open_event(telling->run, STR("progress"));
    json_put_text(out, "status", STR("running"));
    put_progress(telling, out);
    buf_printf(out, ",\"message\":\"file %zu of %zu\",\"files_done\":%zu,\"files\":%zu", telling->files_told,
               telling->review->files.count, telling->files_told, telling->review->files.count);
    if (file) {
        json_put_text(out, "path", file->diff->path);
        json_put_text(out, "file_status", str_from(file_status_names[file->status]));
    }
    json_put_usd(out, "cost_usd", telling->usage.pico_usd);
    event_close(out);
}

void tell_file(struct telling *telling, const struct review_file *file) {
    telling->files_told++;
    tell_progress(telling, file);
    telling_note_usage(telling);
}

/* A file's list has the newest first. */
static void tell_earlier(struct telling *telling, const struct review_file *file) {
    struct buf list = {0};
    for (const struct finding *finding = file->findings; finding; finding = finding->next)
        buf_append(&list, BYTES_OF(*finding));
    for (size_t i = list.len / sizeof(struct finding); i--;)
        tell_finding(telling, (struct finding *)(void *)list.at + i);
    telling->findings.has_failed |= list.failure != BUF_OK;
    buf_release(&list);
}

void telling_begin(struct telling *telling) {
    struct review *review = telling->review;
    if (telling->has_begun)
        return;
    telling->has_begun = true;
    tell_progress(telling, NULL);
    ARRAY_EACH (secret, review->request.secrets) {
        struct finding finding = finding_of_secret(review, secret);
        tell_finding(telling, &finding);
    }
    ARRAY_EACH (file, review->files) {
        tell_earlier(telling, file);
        if (file->status != FILE_PENDING)
            tell_file(telling, file);
    }
}

enum run_outcome telling_end(struct telling *telling) {
    struct run *run = telling->run;
    const struct review *review = telling->review;
    struct buf summary = {0}, why = {0};
    telling_begin(telling);
    findings_sum_up(&telling->findings, review, &summary);
    tell_markdown(telling);
    tell(telling, STR("summary"), buf_str(&summary));
    json_open(&run->result, NULL, '{');
    findings_write_result(&telling->findings, review, buf_str(&summary), &run->result);
    json_close(&run->result, '}');
    run->has_lost_events |= summary.failure != BUF_OK;
    run->http_status = 200;

    size_t failed = review_count_files(review, FILE_FAILED);
    ARRAY_EACH (file, review->files)
        if (file->status == FILE_FAILED && !why.len)
            buf_printf(&why, "%zu of %zu files failed. The first is %.*s: %.*s", failed, review->files.count,
                       STR_SHOWN(file->diff->path), (int)file->reason.len, file->reason.at);
    if (failed)
        reason_write(&run->reason, STR("review_incomplete"), buf_str(&why));
    buf_release(&summary);
    buf_release(&why);
    return failed ? RUN_FAILED : RUN_DONE;
}
