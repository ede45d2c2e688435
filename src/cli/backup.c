/* weir backup and weir restore. */
#include "store/backup.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/calendar.h"
#include "cli/command.h"
#include "cli/process.h"
#include "config/config.h"
#include "store/embedded.h"
#include "store/folder.h"

#define USE_REDIS_BACKUPS \
    "Use Redis's own backups: a snapshot, as \"redis-cli --rdb FILE\" takes, or its append-only files"

struct options {
    struct str config, data_dir;
};

static const struct setting settings[] = {
    {"--config", SETTING_TEXT, offsetof(struct options, config),
     .help = "The server's config file, which names its data directory."},
    {"--data-dir", SETTING_TEXT, offsetof(struct options, data_dir),
     .help = "The data directory, in place of the file's or of " DEFAULT_DATA_DIR "."},
    {0},
};

/* It only peeks at the config, so that a timer needs none of the secrets that the file refers to. */
static bool find_data_dir(const struct options *options, struct arena *arena, struct str *data_dir,
                          struct fault *fault) {
    const char *file = options->config.len ? options->config.at : NULL;
    const struct node *root = file ? config_peek(file, arena, fault) : NULL;
    if (file && !root)
        return false;
    if (node_member(root, "redis"))
        return FAIL(fault, FAULT_SETUP, "%s is a cluster's, whose data is all in Redis. " USE_REDIS_BACKUPS,
                    file);
    *data_dir = options->data_dir.len ? options->data_dir : STR(DEFAULT_DATA_DIR);
    return options->data_dir.len || !file || config_peek_data_dir(file, arena, data_dir, fault);
}

static bool check_has_store(const char *data_dir, struct fault *fault) {
    int error = access(folder_path(data_dir, "ledger.db").text, R_OK) == 0 ? 0 : errno;
    if (data_dir_has(data_dir, MOVED_MARK) || (error == ENOENT && data_dir_has(data_dir, "uploads")))
        return FAIL(fault, FAULT_SETUP, "%s is a cluster's, whose data is all in Redis. " USE_REDIS_BACKUPS,
                    data_dir);
    if (error == ENOENT)
        return FAIL(fault, FAULT_SETUP,
                    "%s is not a data directory of Weir's; name one with --config or --data-dir", data_dir);
    return !error || FAIL(fault, FAULT_SETUP, "cannot read %s: %s", data_dir, strerror(error));
}

static bool back_up(const char *folder, const char *data_dir, struct fault *fault) {
    struct backup_facts facts;
    struct buf text = {0};
    if (!check_has_store(data_dir, fault) || !backup_take(data_dir, folder, &facts, fault))
        return false;
    buf_printf(&text, "Backed up %s to %s, as of %s: %" PRId64 " files, %" PRId64 " bytes.\n", data_dir,
               folder, calendar_format(facts.begun_ms).text, facts.files, facts.bytes);
    return command_print(&text, fault);
}

static bool restore(const char *folder, const char *data_dir, struct fault *fault) {
    struct backup_facts facts;
    struct buf text = {0};
    if (!backup_restore(folder, data_dir, &facts, fault))
        return false;
    buf_printf(
        &text,
        "Restored %s from %s: %" PRId64 " files, %" PRId64 " bytes.\n"
        "It knows nothing after %s:\n"
        "  What was spent since can be spent again.\n"
        "  Keys that were revoked, rotated or removed since work again. Revoke them before you serve.\n"
        "  Jobs that had not ended run again, and later ones are gone.\n",
        data_dir, folder, facts.files, facts.bytes, calendar_format(facts.begun_ms).text);
    return command_print(&text, fault);
}

static bool run_with_folders(bool (*act)(const char *folder, const char *data_dir, struct fault *fault),
                             const struct options *options, struct operands operands, struct fault *fault) {
    if (!operands.count || !operands.at[0][0])
        return FAIL(fault, FAULT_USAGE, "name the backup's folder");
    process_prepare();
    struct arena arena = {0};
    struct str data_dir;
    bool ok = find_data_dir(options, &arena, &data_dir, fault) && act(operands.at[0], data_dir.at, fault);
    arena_release(&arena);
    return ok;
}

static bool run_backup(const void *options, struct operands operands, struct fault *fault) {
    return run_with_folders(back_up, options, operands, fault);
}

static bool run_restore(const void *options, struct operands operands, struct fault *fault) {
    return run_with_folders(restore, options, operands, fault);
}

const struct command backup_command = {
    .name = "backup",
    .synopsis = "DIR [OPTIONS]",
    .summary = "Copy a data directory, whether or not a server is using it.\n"
               "DIR must be new or empty. It gets the spending, keys, jobs, uploads and cache, but not the\n"
               "file that --config names. For a cluster, use Redis's own backups.",
    .examples = "  weir backup /var/backups/weir/monday --config /etc/weir/weir.yaml\n",
    .options = {settings, .size = sizeof(struct options)},
    .most_operands = 1,
    .run = run_backup,
};

const struct command restore_command = {
    .name = "restore",
    .synopsis = "DIR [OPTIONS]",
    .summary = "Make a data directory from the backup in DIR.\n"
               "The data directory must be new or empty. Spending and revocations since the backup are\n"
               "forgotten.",
    .examples = "  weir restore /var/backups/weir/monday --config /etc/weir/weir.yaml\n"
                "  weir restore /var/backups/weir/monday --data-dir ./drill\n",
    .options = {settings, .size = sizeof(struct options)},
    .most_operands = 1,
    .run = run_restore,
};
