/* GitHub's REST API, and its pull_request event. */
#include "forge/forge.h"

#define EMPTY_BLOB "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391"

static bool is_authentic(const struct http_reader *head, struct str body, struct str secret) {
    struct str hex = str_trim(http_header(head, STR("x-hub-signature-256")));
    struct digest_text text = {0};
    struct digest given;
    if (!str_take_prefix(&hex, STR("sha256=")) || hex.len != sizeof text.text - 1)
        return false;
    memcpy(text.text, hex.at, hex.len);
    struct digest expected = digest_sign(secret, body);
    return digest_parse(text.text, &given) && digest_equal(&given, &expected);
}

static bool wants_review(const struct json *payload) {
    struct str action = json_escaped(JSON_GET(payload, "action"));
    return str_is_among(action, "opened reopened synchronize") ||
           (str_equal(action, STR("edited")) && JSON_GET(JSON_GET(payload, "changes"), "base"));
}

static bool read_push(const struct json *payload, struct push *push) {
    const struct json *pull = JSON_GET(payload, "pull_request");
    return push_read_names(JSON_GET(JSON_GET(payload, "repository"), "full_name"), JSON_GET(pull, "number"),
                           JSON_GET(JSON_GET(pull, "head"), "sha"), push) &&
           strchr(push->repository, '/') == strrchr(push->repository, '/') &&
           forge_read_time(JSON_GET(pull, "updated_at"), &push->updated_s);
}

static bool read_pull(const struct json *reply, struct pull *pull) {
    int64_t added = 0, removed = 0;
    json_to_count(JSON_GET(reply, "additions"), &added);
    json_to_count(JSON_GET(reply, "deletions"), &removed);
    pull->changed_lines = saturate((int128)added + removed);
    pull->is_open = JSON_SAYS(JSON_GET(reply, "state"), "open");
    pull->is_ready = true;
    return commit_read(JSON_GET(JSON_GET(reply, "head"), "sha"), &pull->head) &&
           commit_read(JSON_GET(JSON_GET(reply, "base"), "sha"), &pull->base) &&
           json_to_count(JSON_GET(reply, "changed_files"), &pull->file_count) &&
           forge_read_time(JSON_GET(reply, "updated_at"), &pull->updated_s);
}

/* A file has no patch if it is binary, has no changed line or is too large, and nothing says which. */
static void read_file(const struct json *item, struct changed_file *file) {
    const struct json *status = JSON_GET(item, "status");
    file->path = json_escaped(JSON_GET(item, "filename"));
    file->old_path = json_escaped(JSON_GET(item, "previous_filename"));
    file->patch = json_escaped(JSON_GET(item, "patch"));
    file->change = JSON_SAYS(status, "added")     ? CHANGE_ADDED
                   : JSON_SAYS(status, "removed") ? CHANGE_DELETED
                   : JSON_SAYS(status, "renamed") ? CHANGE_RENAMED
                   : JSON_SAYS(status, "copied")  ? CHANGE_COPIED
                                                  : CHANGE_MODIFIED;
    json_to_count(JSON_GET(item, "changes"), &file->changed_lines);
    if (file->patch.len || (!file->changed_lines && JSON_SAYS(JSON_GET(item, "sha"), EMPTY_BLOB)))
        return;
    file->is_in_doubt = true;
    file->state = file->changed_lines ? PATCH_WITHHELD : file->old_path.len ? PATCH_GIVEN : PATCH_BINARY;
}

static void write_anchor(const struct pull *pull, const struct anchor *anchor, struct buf *out) {
    json_put_text(out, "commit_id", str_from(pull->head.text));
    json_put_text(out, "path", anchor->path);
    json_put_text(out, "side", anchor->number ? STR("RIGHT") : STR("LEFT"));
    json_put_count(out, "line", anchor->number ? anchor->number : anchor->old_number);
}

#define PULL "/repos/{repository}/pulls/{number}"
#define ISSUES "/repos/{repository}/issues"
#define PAGE "?per_page=100&page={page}"

const struct forge_api github_api = {
    .is_authentic = is_authentic,
    .event_header = STR_INIT("x-github-event"),
    .event = STR_INIT("pull_request"),
    .wants_review = wants_review,
    .read_push = read_push,
    .headers = "accept: application/vnd.github+json\r\nx-github-api-version: 2022-11-28\r\n",
    .get_pull = {"GET", PULL},
    .list_files = {"GET", PULL "/files" PAGE},
    .post_comment = {"POST", PULL "/comments"},
    .post_summary = {"POST", ISSUES "/{number}/comments"},
    .edit_summary = {"PATCH", ISSUES "/comments/{id}"},
    .list_comments = {{"GET", PULL "/comments" PAGE}, {"GET", ISSUES "/{number}/comments" PAGE}},
    .author = STR_INIT("user"),
    .read_pull = read_pull,
    .read_file = read_file,
    .write_anchor = write_anchor,
};
