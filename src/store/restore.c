/* Making a data directory from a backup. The ledger gets its name last, and Weir refuses a directory that has
 * a journal and no ledger, so a restore that is cut short can't be served with some of its past missing. */
#include <errno.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/calendar.h"
#include "store/backup.h"
#include "store/embedded.h"
#include "store/folder.h"

#define LEDGER_DRAFT "ledger.db.restoring"

struct restoring {
    const char *backup_dir, *data_dir;
    struct str lines; /* of the manifest, after its first */
    struct backup_facts *facts;
};

struct listed_file {
    struct digest digest;
    char name[NAME_MAX];
};

static bool take_line(struct str *lines, struct listed_file *file) {
    struct str name = str_take_until(lines, '\n'), hex = str_take_until(&name, ' ');
    struct digest_text digits;
    if (hex.len != sizeof digits.text - 1 || !str_take_prefix(&name, STR(" ")) ||
        name.len >= sizeof file->name)
        return false;
    snprintf(digits.text, sizeof digits.text, "%.*s", (int)hex.len, hex.at);
    snprintf(file->name, sizeof file->name, "%.*s", (int)name.len, name.at);
    return digest_parse(digits.text, &file->digest) && folder_may_hold(file->name);
}

/* The ledger's line is the last, so a manifest that was cut short lacks it. */
static bool is_whole(struct str lines) {
    struct listed_file file = {0};
    while (lines.len)
        if (!take_line(&lines, &file))
            return false;
    return strcmp(file.name, "ledger.db") == 0;
}

static bool read_manifest(struct restoring *restoring, struct buf *manifest, struct fault *fault) {
    struct folder_path path = folder_path(restoring->backup_dir, MANIFEST_NAME);
    if (!buf_read_file(manifest, path.text))
        return errno == ENOENT ? FAIL(fault, FAULT_SETUP,
                                      "%s is not a backup, or not a finished one: it has no " MANIFEST_NAME,
                                      restoring->backup_dir)
                               : FAIL(fault, FAULT_SETUP, "cannot read %s: %s", path.text, strerror(errno));
    restoring->lines = buf_str(manifest);
    struct str opening = str_take_until(&restoring->lines, '\n');
    bool is_known = str_take_prefix(&opening, STR(MANIFEST_OPENING));
    if (!is_known && str_starts_with(opening, STR(MANIFEST_MAGIC)))
        return FAIL(fault, FAULT_SETUP, "%s was written by a newer Weir", path.text);
    return (is_known && calendar_parse(opening, "UTC", &restoring->facts->begun_ms) &&
            is_whole(restoring->lines)) ||
           FAIL(fault, FAULT_SETUP, "%s is damaged", path.text);
}

/* Files that root makes are ones that the server could not open. */
static bool check_owner(const char *data_dir, struct fault *fault) {
    struct stat status;
    return geteuid() != 0 || stat(data_dir, &status) != 0 || status.st_uid == 0 ||
           FAIL(fault, FAULT_SETUP, "%s is not root's, so restore it as the user that owns it", data_dir);
}

static bool restore_file(struct restoring *restoring, const struct listed_file *file, struct fault *fault) {
    const char *name = strcmp(file->name, "ledger.db") == 0 ? LEDGER_DRAFT : file->name;
    struct folder_path from = folder_path(restoring->backup_dir, file->name),
                       to = folder_path(restoring->data_dir, name);
    struct digest digest;
    struct stat status;
    if (!folder_copy(from.text, to.text, &digest, fault))
        return false;
    restoring->facts->files++;
    restoring->facts->bytes += stat(to.text, &status) == 0 ? status.st_size : 0;
    return digest_equal(&digest, &file->digest) ||
           FAIL(fault, FAULT_STORE, "%s has changed since the backup was made", from.text);
}

static bool restore_files(struct restoring *restoring, struct fault *fault) {
    const char *data_dir = restoring->data_dir;
    struct folder_path draft = folder_path(data_dir, LEDGER_DRAFT);
    bool ok = true;
    for (struct listed_file file; ok && take_line(&restoring->lines, &file);)
        ok = restore_file(restoring, &file, fault);
    ok = ok && folder_sync(data_dir, fault) &&
         (rename(draft.text, folder_path(data_dir, "ledger.db").text) == 0 ||
          FAIL(fault, FAULT_STORE, "cannot rename %s: %s", draft.text, strerror(errno))) &&
         folder_sync(data_dir, fault);
    if (!ok) {
        unlink(draft.text);
        folder_abandon(data_dir);
    }
    return ok;
}

bool backup_restore(const char *backup_dir, const char *data_dir, struct backup_facts *facts,
                    struct fault *fault) {
    *facts = (struct backup_facts){0};
    struct restoring restoring = {backup_dir, data_dir, .facts = facts};
    struct buf manifest = {0};
    bool ok = read_manifest(&restoring, &manifest, fault) && check_owner(data_dir, fault) &&
              folder_claim(data_dir, fault);
    int lock = ok ? data_dir_lock(data_dir, "lock", fault) : -1;
    ok = lock >= 0 && restore_files(&restoring, fault);
    if (lock >= 0)
        close(lock);
    buf_release(&manifest);
    return ok;
}
