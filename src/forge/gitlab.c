/* GitLab's REST API, and its merge request event. */
#include "forge/forge.h"

/* Digests are compared, so that not even the secret's length shows. */
static bool is_authentic(const struct http_reader *head, struct str body, struct str secret) {
    (void)body;
    struct digest given = digest_of(str_trim(http_header(head, STR("x-gitlab-token")))),
                  expected = digest_of(secret);
    return digest_equal(&given, &expected);
}

/* An update has "oldrev" only if it brought commits. */
static bool wants_review(const struct json *payload) {
    const struct json *request = JSON_GET(payload, "object_attributes");
    struct str action = json_escaped(JSON_GET(request, "action"));
    return str_is_among(action, "open reopen") ||
           (str_equal(action, STR("update")) && (json_is_set(JSON_GET(request, "oldrev")) ||
                                                 JSON_GET(JSON_GET(payload, "changes"), "target_branch")));
}

static bool read_push(const struct json *payload, struct push *push) {
    const struct json *request = JSON_GET(payload, "object_attributes");
    return push_read_names(JSON_GET(JSON_GET(payload, "project"), "path_with_namespace"),
                           JSON_GET(request, "iid"), JSON_GET(JSON_GET(request, "last_commit"), "id"),
                           push) &&
           forge_read_time(JSON_GET(request, "updated_at"), &push->updated_s);
}

/* "diff_refs" and "changes_count" are filled in some time after a push. The count is text, such as "1000+".
 */
static bool read_pull(const struct json *reply, struct pull *pull) {
    const struct json *refs = JSON_GET(reply, "diff_refs");
    struct str count = json_escaped(JSON_GET(reply, "changes_count"));
    struct commit diffed;
    pull->is_open = JSON_SAYS(JSON_GET(reply, "state"), "opened");
    pull->has_uncounted = count.len && count.at[count.len - 1] == '+';
    str_to_count(str_take_until(&count, '+'), &pull->file_count);
    if (!commit_read(JSON_GET(reply, "sha"), &pull->head))
        return false;
    pull->is_ready = commit_read(JSON_GET(refs, "head_sha"), &diffed) &&
                     !strcmp(diffed.text, pull->head.text) &&
                     commit_read(JSON_GET(refs, "base_sha"), &pull->base) &&
                     commit_read(JSON_GET(refs, "start_sha"), &pull->start);
    return forge_read_time(JSON_GET(reply, "updated_at"), &pull->updated_s);
}

static bool has_flag(const struct json *item, const char *name) {
    return json_is(json_member(item, str_from(name)), JSON_TRUE);
}

/* Before 18.4 nothing marks a diff that was left out, and since then the marks can be wrong. So an empty
 * one needs some other explanation, and a file that was only modified has none. */
static void read_file(const struct json *item, struct changed_file *file) {
    file->path = json_escaped(JSON_GET(item, "new_path"));
    file->old_path = json_escaped(JSON_GET(item, "old_path"));
    file->patch = json_escaped(JSON_GET(item, "diff"));
    file->change = has_flag(item, "new_file")       ? CHANGE_ADDED
                   : has_flag(item, "deleted_file") ? CHANGE_DELETED
                   : has_flag(item, "renamed_file") ? CHANGE_RENAMED
                                                    : CHANGE_MODIFIED;
    bool changes_mode = file->change == CHANGE_MODIFIED && !str_equal(json_escaped(JSON_GET(item, "a_mode")),
                                                                      json_escaped(JSON_GET(item, "b_mode")));
    bool is_explained = (file->change != CHANGE_MODIFIED && JSON_GET(item, "too_large")) ||
                        file->change == CHANGE_RENAMED || changes_mode;
    if (str_starts_with(file->patch, STR("Binary files ")))
        file->state = PATCH_BINARY;
    else if (has_flag(item, "too_large") ||
             (!file->patch.len && (has_flag(item, "collapsed") || !is_explained)))
        file->state = PATCH_WITHHELD;
}

/* A line that didn't change needs both of its numbers. */
static void write_anchor(const struct pull *pull, const struct anchor *anchor, struct buf *out) {
    json_open(out, "position", '{');
    json_put_text(out, "position_type", STR("text"));
    json_put_text(out, "base_sha", str_from(pull->base.text));
    json_put_text(out, "start_sha", str_from(pull->start.text));
    json_put_text(out, "head_sha", str_from(pull->head.text));
    json_put_text(out, "old_path", anchor->old_path);
    json_put_text(out, "new_path", anchor->path);
    if (anchor->old_number)
        json_put_count(out, "old_line", anchor->old_number);
    if (anchor->number)
        json_put_count(out, "new_line", anchor->number);
    json_close(out, '}');
}

#define REQUEST "/projects/{repository}/merge_requests/{number}"

const struct forge_api gitlab_api = {
    .is_authentic = is_authentic,
    .event_header = STR_INIT("x-gitlab-event"),
    .event = STR_INIT("Merge Request Hook"),
    .wants_review = wants_review,
    .read_push = read_push,
    .headers = "accept: application/json\r\n",
    .encodes_repository = true,
    .get_pull = {"GET", REQUEST},
    .list_files = {"GET", REQUEST "/diffs?per_page=30&page={page}"}, /* some versions answer 500 to more */
    .post_comment = {"POST", REQUEST "/discussions"},
    .post_summary = {"POST", REQUEST "/notes"},
    .edit_summary = {"PUT", REQUEST "/notes/{id}"},
    .list_comments = {{"GET", REQUEST "/notes?order_by=created_at&sort=asc&per_page=100&page={page}"}},
    .author = STR_INIT("author"),
    .bad_anchor_status = 400,
    .read_pull = read_pull,
    .read_file = read_file,
    .write_anchor = write_anchor,
};
