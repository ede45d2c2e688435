#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "api/spending.h"
#include "base/log.h"
#include "cli/command.h"
#include "cli/process.h"
#include "cluster/transfer.h"
#include "store/embedded.h"

enum {
    FOLLOW_EVERY_MS = 1000
};

struct options {
    struct str config, data_dir;
    bool follows;
};

#define AT(field) offsetof(struct options, field)
static const struct setting settings[] = {
    {"--config", SETTING_TEXT, AT(config), .help = "A node's config file, which names the Redis."},
    {"--data-dir", SETTING_TEXT, AT(data_dir), .help = "For import: the directory, in place of the file's."},
    {"--follow", SETTING_FLAG, AT(follows), .preset = "false", .help = "For export: go on until stopped."},
    {0},
};

struct move {
    struct cluster *cluster;
    const struct config *config;
};

static bool move_cache(void *context, struct fault *fault) {
    const struct move *move = context;
    struct cache *cache = cache_open(move->config->data_dir.at, NULL, &move->config->cache);
    bool ok = cache ? cache_move(cache, move->cluster, fault) : FAIL_NO_MEMORY(fault);
    cache_close(cache);
    return ok;
}

static bool import(struct cluster *cluster, const struct config *config, struct fault *fault) {
    const char *data_dir = config->data_dir.at;
    struct store_settings source = {data_dir, .state_retention_ms = config->ledger.state_retention_ms};
    struct imported imported = {0};
    struct buf text = {0};
    if (!data_dir_has(data_dir, "ledger.db"))
        return FAIL(fault, FAULT_SETUP, "%s is not a data directory of Weir's; name one with --data-dir",
                    data_dir);
    if (data_dir_has(data_dir, MOVED_MARK))
        return FAIL(fault, FAULT_SETUP,
                    "%s has been imported already. To do it again, remove its file " MOVED_MARK, data_dir);
    if (!cluster_import(cluster, &source, move_cache, &(struct move){cluster, config}, &imported, fault))
        return false;
    buf_printf(&text,
               "Imported %s: %" PRId64 " projects and keys, %" PRId64 " attempts, %" PRId64
               " jobs and %" PRId64 " files, with the totals and the cache.\nNodes can start now.\n",
               data_dir, imported.listings, imported.attempts, imported.jobs, imported.files);
    return command_print(&text, fault);
}

static void write_line(void *out, const struct label *label, const struct entry *entry) {
    struct buf line = {0};
    json_open(&line, NULL, '{');
    write_attempt(&line, NULL, label, entry);
    json_put_count(&line, "attempt", entry->id % ID_ATTEMPTS);
    buf_append(&line, STR("}\n"));
    buf_append(out, buf_str(&line));
    ((struct buf *)out)->failure = line.failure ? line.failure : ((struct buf *)out)->failure;
    buf_release(&line);
}

/* A pipe or a terminal cannot be synced. */
static bool print_lines(void *out, struct fault *fault) {
    return command_print(out, fault) &&
           (fdatasync(STDOUT_FILENO) == 0 || errno == EINVAL || FAIL_TO_WRITE(fault, "the output"));
}

static bool export(struct cluster *cluster, bool follows, struct fault *fault) {
    struct redis redis;
    struct buf out = {0};
    struct exporter exporter = {write_line, print_lines, &out};
    redis_init(&redis, &cluster->settings->server);
    bool ok = cluster_export(cluster, &redis, exporter, fault);
    for (bool has_begun = ok; follows && has_begun && (ok || fault->kind == FAULT_STORE);) {
        bool was_ok = ok;
        uv_sleep(FOLLOW_EVERY_MS);
        ok = cluster_export(cluster, &redis, exporter, fault);
        if (was_ok && !ok && fault->kind == FAULT_STORE)
            LOG(LOG_WARN, "%s; trying again", fault->message);
    }
    redis_fini(&redis);
    buf_release(&out);
    return ok;
}

static bool run(const void *given, struct operands operands, struct fault *fault) {
    const struct options *options = given;
    struct str action = operands.count ? str_from(operands.at[0]) : STR("");
    bool imports = str_equal(action, STR("import"));
    if (!str_is_among(action, "import export"))
        return FAIL(fault, FAULT_USAGE, "give import or export");
    if (imports ? options->follows : options->data_dir.len > 0)
        return FAIL(fault, FAULT_USAGE, "%s is not for %s", imports ? "--follow" : "--data-dir", action.at);
    if (!options->config.len)
        return FAIL(fault, FAULT_USAGE, "give --config, which names the Redis");
    process_prepare();
    struct config *config = config_load(options->config.at, fault);
    if (!config)
        return false;
    config->data_dir = options->data_dir.len ? options->data_dir : config->data_dir;
    struct cluster *cluster =
        config->redis.url.len || FAIL(fault, FAULT_SETUP, "%s has no \"redis\"", options->config.at)
            ? cluster_new(&config->redis, fault)
            : NULL;
    bool ok =
        cluster && (imports ? import(cluster, config, fault) : export(cluster, options->follows, fault));
    cluster_free(cluster);
    config_free(config);
    return ok;
}

const struct command cluster_command = {
    .name = "cluster",
    .synopsis = "ACTION --config FILE [OPTIONS]",
    .summary =
        "Move data into Redis, or the ledger out.\n\n"
        "  import       Copy a stopped server's data directory, whole, to a Redis that has no cluster yet.\n"
        "  export       Print each attempt that was settled since the last export, as a line of JSON.",
    .examples = "  weir cluster import --config weir.yaml\n"
                "  weir cluster export --config weir.yaml --follow >> ledger.jsonl\n",
    .options = {settings, .size = sizeof(struct options)},
    .most_operands = 1,
    .run = run,
};
