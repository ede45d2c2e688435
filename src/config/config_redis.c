/* The settings of cluster mode. */
#include "config/config.h"

#define HOUR_MS INT64_C(3600000)

enum {
    SENTINEL_PORT = 26379,
    LONGEST_PREFIX = 64,
};

static bool finish_sentinel(void *object, const struct node *node, struct settings_reader *reader) {
    struct redis_address *address = object;
    address->port = SENTINEL_PORT;
    return url_split_authority(address->host, &address->host, &address->port) ||
           settings_fail(reader, node, NULL, "write this as host:port");
}

static const struct section sentinel_section = {
    (const struct setting[]){{"address", SETTING_TEXT, offsetof(struct redis_address, host), .required = true,
                              .help = "Host and port. A lone value stands for this."},
                             {0}},
    sizeof(struct redis_address), .has_shorthand = true, .finish = finish_sentinel};

static const struct section risk_section = {
    (const struct setting[]){{"setting", SETTING_CHOICE, 0, .required = true, .choices = redis_risk_names,
                              .help = "Redis's name for it. A lone value stands for this."},
                             {0}},
    sizeof(int), .has_shorthand = true};

#define AT(field) offsetof(struct config_redis, field)
static const struct setting redis_settings[] = {
    {"url", SETTING_SECRET, AT(url),
     .help = "`redis://[user:password@]host[:port][/database]`, or `rediss://` for TLS. A lone value stands "
             "for this. Without it, Weir uses its embedded store."},
    {"user", SETTING_TEXT, AT(server.user), .help = "An ACL user, in place of the URL's."},
    {"password", SETTING_SECRET, AT(server.password), .help = "In place of the URL's."},
    {"ca_file", SETTING_TEXT, AT(ca_file),
     .help = "Certificate authorities to trust in place of the system's, as PEM."},
    {"sentinels", SETTING_LIST, AT(server.sentinels), .of = &sentinel_section,
     .help = "With these, the URL's host is the name of the master that they watch."},
    {"sentinel_user", SETTING_TEXT, AT(server.sentinel_user), .help = "An ACL user of the sentinels."},
    {"sentinel_password", SETTING_SECRET, AT(server.sentinel_password), .help = "For the sentinels."},
    {"replicas", SETTING_COUNT, AT(server.replicas), .most = 16,
     .help = "How many must have a hold or a job before it counts. If left out, 1 with sentinels and "
             "otherwise 0."},
    {"accept", SETTING_LIST, AT(accepted), .of = &risk_section,
     .help = "Settings of the server that Weir is not to refuse, though they could lose data."},
    {"prefix", SETTING_NAME, AT(prefix), .preset = "weir",
     .help = "Starts every key. Nodes with the same prefix are one cluster."},
    {"timeout", SETTING_DURATION, AT(server.timeout_ms), .preset = "4s", .least = 100, .most = 60000,
     .help = "For a connection or a reply. Replicas have half of it."},
    {"lease", SETTING_DURATION, AT(lease_ms), .preset = "30s", .least = 1000, .most = HOUR_MS,
     .help = "How long a node may be silent before its holds are unsettled and its parallel slots are free."},
    {"call_retention", SETTING_DURATION, AT(call_retention_ms), .preset = "7d", .least = HOUR_MS,
     .most = HOUR_MS * 24 * 36500,
     .help = "In place of `ledger.retention`, since Redis keeps it all in memory."},
    {0},
};
#undef AT

static bool take_credential(struct str *kept, struct str encoded, struct settings_reader *reader) {
    struct buf text = {0};
    if (kept->len)
        return true;
    url_decode(&text, encoded);
    return (*kept = arena_keep(reader->arena, &text)).at || FAIL_NO_MEMORY(reader->fault);
}

static bool read_url(struct config_redis *redis, const struct node *node, struct settings_reader *reader) {
    static const struct url_schemes schemes = {"redis", "rediss", 6379, 6379,
                                               "it must start with redis:// or rediss://"};
    struct redis_server *server = &redis->server;
    struct url url;
    struct fault cause;
    const char *problem = url_parse_as(&schemes, redis->url, &url);
    if (!problem &&
        (url.query.len || (url.path.len && !str_to_count(str_after(url.path, 1), &server->database))))
        problem = "only a database's number may follow its host and port";
    if (problem)
        return settings_fail(reader, node, "url", "%s", problem);
    if (redis->ca_file.len && !url.secure)
        return settings_fail(reader, node, "ca_file", "this needs a rediss:// URL");
    if (url.secure && !(server->tls = tls_client_context(redis->ca_file.at, &cause)))
        return settings_fail(reader, node, "ca_file", "%s", cause.message);
    server->address = (struct redis_address){url.host, url.port};
    struct str user = str_find(url.userinfo, STR(":")) ? str_take_until(&url.userinfo, ':') : STR("");
    return take_credential(&server->user, user, reader) &&
           take_credential(&server->password, url.userinfo, reader);
}

static bool finish_redis(void *object, const struct node *node, struct settings_reader *reader) {
    struct config_redis *redis = object;
    struct redis_server *server = &redis->server;
    if (!node)
        return true;
    if (!redis->url.len)
        return settings_fail(reader, node, "url", "this is required, and may not be empty");
    if (redis->prefix.len > LONGEST_PREFIX || strpbrk(redis->prefix.at, "{}"))
        return settings_fail(reader, node, "prefix", "this may have %d bytes, and no braces", LONGEST_PREFIX);
    if (server->replicas == UNSET)
        server->replicas = server->sentinels.count > 0;
    ARRAY_EACH (risk, redis->accepted)
        server->accepts[*risk] = true;
    return read_url(redis, node, reader);
}

const struct section redis_section = {redis_settings, .has_shorthand = true, .finish = finish_redis};

bool config_redis_equal(const struct config_redis *a, const struct config_redis *b) {
    const struct redis_server *first = &a->server, *second = &b->server;
    bool is_same = first->sentinels.count == second->sentinels.count;
    for (size_t i = 0; is_same && i < first->sentinels.count; i++)
        is_same = str_equal(first->sentinels.at[i].host, second->sentinels.at[i].host) &&
                  first->sentinels.at[i].port == second->sentinels.at[i].port;
    for (const struct setting *setting = redis_settings; is_same && setting->name; setting++) {
        const void *ours = (const char *)a + setting->at, *theirs = (const char *)b + setting->at;
        if (setting->type <= SETTING_SECRET)
            is_same = str_equal(*(const struct str *)ours, *(const struct str *)theirs);
        else if (!setting->of)
            is_same = *(const int64_t *)ours == *(const int64_t *)theirs;
    }
    return is_same && memcmp(first->accepts, second->accepts, sizeof first->accepts) == 0;
}
