/* OpenAI's Files API, for batches. Their output and their errors are files too, which are made as they are
 * read. */
#include <fcntl.h>
#include <unistd.h>

#include "api/files.h"
#include "api/petition.h"
#include "jobs/event.h"

static void write_file(struct buf *out, struct str id, const struct file *file, int64_t created_s,
                       struct str purpose) {
    json_open(out, NULL, '{');
    json_put_text(out, "id", id);
    json_put_text(out, "object", STR("file"));
    json_put_count(out, "bytes", file->bytes);
    json_put_count(out, "created_at", created_s);
    json_put_text(out, "filename", file->name);
    json_put_text(out, "purpose", purpose);
    json_put_text(out, "status", STR("processed"));
    json_close(out, '}');
}

static void write_upload(struct buf *out, const struct file *file) {
    write_file(out, str_from(id_format_as(FILE_PREFIX, file->id).text), file,
               (file->id >> ID_TIME_SHIFT) / 1000000, STR("batch"));
}

struct upload {
    struct petition petition;
    uv_work_t work;
    int fd;
    struct str content_type;
    struct file file;
    void (*answer)(struct chore *chore); /* the petition's own end */
};

static void queue_work(struct upload *upload, uv_work_cb work, uv_after_work_cb done) {
    struct crew *crew = upload->petition.chore.crew;
    crew->pending++;
    uv_queue_work(&crew->station->loop->uv, &upload->work, work, done);
}

static void on_drop(uv_work_t *work) {
    struct upload *upload = CONTAINER_OF(work, struct upload, work);
    struct queue *queue = upload->petition.chore.crew->keeper->queue;
    queue->sharing->drop_content(queue, upload->petition.inquiry.key->parent->name, upload->file.id);
}

static void on_dropped(uv_work_t *work, int status) {
    (void)status;
    struct upload *upload = CONTAINER_OF(work, struct upload, work);
    upload->petition.chore.crew->pending--;
    upload->answer(&upload->petition.chore);
}

/* No quota counts the content of a file that was not added. */
static void on_added(struct chore *chore) {
    struct upload *upload = CONTAINER_OF(chore, struct upload, petition.chore);
    if (!chore->ok && chore->crew->keeper->queue->sharing)
        queue_work(upload, on_drop, on_dropped);
    else
        upload->answer(chore);
}

static bool add_upload(struct inquiry *inquiry, struct fault *fault) {
    struct file *file = &CONTAINER_OF(inquiry, struct upload, petition.inquiry)->file;
    if (!file_add(inquiry->keeper, inquiry->key, file, fault)) {
        unlink(file_path(inquiry->keeper, file->id).text);
        return false;
    }
    write_upload(&inquiry->out, file);
    return true;
}

static void on_work(uv_work_t *work) {
    struct upload *upload = CONTAINER_OF(work, struct upload, work);
    struct chore *chore = &upload->petition.chore;
    chore->ok = file_receive(chore->crew->keeper, upload->fd, upload->content_type,
                             &upload->petition.inquiry.arena, &upload->file, &chore->fault);
    close(upload->fd);
    struct queue *queue = chore->crew->keeper->queue;
    if (chore->ok && queue->sharing) {
        chore->ok =
            queue->sharing->keep_content(queue, upload->petition.inquiry.key->parent->name, upload->file.id,
                                         file_path(chore->crew->keeper, upload->file.id).text, &chore->fault);
        if (!chore->ok)
            on_drop(work);
    }
    if (!chore->ok || queue->sharing)
        unlink(file_path(chore->crew->keeper, upload->file.id).text);
}

static void on_work_done(uv_work_t *work, int status) {
    (void)status;
    struct petition *petition = &CONTAINER_OF(work, struct upload, work)->petition;
    petition->chore.crew->pending--;
    if (petition->chore.ok)
        petition_send(petition, add_upload);
    else
        petition_refuse(petition, &petition->chore.fault);
}

bool start_upload(struct client *client, struct fault *fault) {
    if (!client->exchange.spool.most_bytes) /* its key began to work only after its head had come */
        return FAIL(fault, FAULT_OVERLOADED, "Send the file again.");
    struct upload *upload = petition_new(client, sizeof *upload, fault);
    if (!upload)
        return false;
    struct petition *petition = &upload->petition;
    upload->file.id = port_new_id(client_station(client)->port);
    upload->content_type =
        arena_copy(&petition->inquiry.arena, http_header(&client->exchange.request, STR("content-type")));
    if (!upload->content_type.at || (upload->fd = fcntl(client->exchange.spool.fd, F_DUPFD_CLOEXEC, 0)) < 0) {
        petition_free(petition);
        return FAIL_NO_MEMORY(fault);
    }
    upload->answer = petition->chore.done;
    petition->chore.done = on_added;
    queue_work(upload, on_work, on_work_done);
    return true;
}

bool inquiry_find_file(struct inquiry *inquiry, struct str id, struct file *file, struct fault *fault) {
    int64_t number;
    bool is_id = id_parse_as(FILE_PREFIX, id, &number);
    if (is_id)
        keeper_locate(inquiry->keeper, number, true);
    return (is_id && file_find(inquiry->keeper, number, file) && inquiry_may_see(inquiry, file->project)) ||
           FAIL(fault, FAULT_NOT_FOUND, "There is no uploaded file \"%.*s\".", STR_SHOWN(id));
}

static bool find_output(struct inquiry *inquiry, struct job *job, bool *wants_errors) {
    *wants_errors = str_starts_with(inquiry->names[0], ERRORS_PREFIX);
    return inquiry_find_job(inquiry, *wants_errors ? ERRORS_PREFIX : OUTPUT_PREFIX, inquiry->names[0],
                            1U << JOB_BATCH, job, &(struct fault){0}) &&
           job_has_ended(job);
}

bool answer_file(struct inquiry *inquiry, struct fault *fault) {
    struct job job;
    struct file file;
    bool wants_errors;
    if (find_output(inquiry, &job, &wants_errors)) {
        file = (struct file){
            .bytes = inquiry->keeper->queue->annex->output_bytes(inquiry->keeper->queue, &job, wants_errors),
            .name = wants_errors ? STR("errors.jsonl") : STR("output.jsonl")};
        write_file(&inquiry->out, inquiry->names[0], &file, job.at_ms / 1000, STR("batch_output"));
        return true;
    }
    if (!inquiry_find_file(inquiry, inquiry->names[0], &file, fault))
        return false;
    write_upload(&inquiry->out, &file);
    return true;
}

static bool read_page(struct inquiry *inquiry, const struct file *file, struct fault *fault) {
    if (!file_read(inquiry->keeper, file->id, inquiry->cursor, PAGE_BYTES, &inquiry->out))
        return FAIL(fault, FAULT_STORE, "Weir cannot read the file.");
    inquiry->cursor += (int64_t)inquiry->out.len;
    inquiry->has_more = inquiry->cursor < file->bytes;
    return true;
}

bool answer_file_content(struct inquiry *inquiry, struct fault *fault) {
    struct job job;
    struct file file;
    bool wants_errors;
    inquiry->stream_type = STR("application/octet-stream");
    inquiry->cursor = inquiry->is_open ? inquiry->cursor : 0;
    if (!find_output(inquiry, &job, &wants_errors))
        return inquiry_find_file(inquiry, inquiry->names[0], &file, fault) &&
               read_page(inquiry, &file, fault);
    struct queue *queue = inquiry->keeper->queue;
    queue->annex->read_output(queue, &job, wants_errors, &inquiry->cursor, PAGE_BYTES, &inquiry->out);
    inquiry->has_more = inquiry->out.len >= PAGE_BYTES;
    return true;
}

bool remove_file(struct inquiry *inquiry, struct fault *fault) {
    struct job job;
    struct file file;
    if (find_output(inquiry, &job, &(bool){0}))
        return FAIL(fault, FAULT_CONFLICT, "A batch's output is kept for as long as the batch is.");
    if (!inquiry_find_file(inquiry, inquiry->names[0], &file, fault) ||
        !file_remove(inquiry->keeper, &file, fault))
        return false;
    buf_printf(&inquiry->out, "{\"id\":\"%s\",\"object\":\"file\",\"deleted\":true}",
               id_format_as(FILE_PREFIX, file.id).text);
    return true;
}

static bool list_file(void *context, const struct file *file) {
    struct page *page = context;
    if (page_add(page, id_format_as(FILE_PREFIX, file->id)))
        write_upload(&page->inquiry->out, file);
    return !page->has_more;
}

bool answer_files(struct inquiry *inquiry, struct fault *fault) {
    struct listing_query query = {0};
    int64_t before = INT64_MAX;
    if (!inquiry_read_listing(inquiry, &query, fault))
        return false;
    if (query.after.len && !id_parse_as(FILE_PREFIX, query.after, &before))
        return FAIL_FIELD(fault, "after", "\"after\" must be an id from this list.");
    struct queue *queue = inquiry->keeper->queue;
    struct page page = {inquiry, .room = query.limit};
    if (!query.purpose.len || str_equal(query.purpose, STR("batch")))
        queue->annex->list_files(queue, inquiry_project(inquiry), before, list_file, &page);
    page_close(&page);
    return true;
}
