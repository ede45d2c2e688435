#ifndef WEIR_CLUSTER_SETTINGS_H
#define WEIR_CLUSTER_SETTINGS_H

#include "net/redis.h"

struct config_redis {
    struct str url; /* empty for the embedded store */
    struct str ca_file, prefix;
    ARRAY_OF(int) accepted;
    int64_t lease_ms, call_retention_ms;
    struct redis_server server;
};

#endif
