#include "observe/observer.h"

#include "base/log.h"
#include "observe/audit.h"
#include "observe/post.h"
#include "observe/span.h"

enum {
    MOST_SPAN_BYTES = 3 << 20, /* collectors' usual limit on a request is 4 MiB */
    MOST_AUDIT_BYTES = 256 << 20,
    EXPORT_TRIES = 3,
    EXPORT_REST_MS = 1000,
};

static int export_once(const struct config_traces *traces, struct str spans, struct fault *fault) {
    struct buf head = {0}, start = {0};
    spans_introduce(&start, traces->service, spans.len);
    post_begin(&head, &traces->collector, "application/x-protobuf", NULL, STR(""));
    ARRAY_EACH (header, traces->headers)
        http_write_header(&head, header->name, header->value);
    head.failure = start.failure ? start.failure : head.failure;
    int status = post_send(&traces->collector, &head, buf_str(&start), spans, fault);
    buf_release(&head);
    buf_release(&start);
    return status;
}

/* By OTLP's list. */
static bool may_pass(int status) {
    return status == 0 || status == 429 || (status >= 502 && status <= 504);
}

static void export_spans(struct outbox *outbox, struct str spans, int64_t count) {
    struct observer *observer = CONTAINER_OF(outbox, struct observer, spans);
    struct config *config = observer->share_config(observer);
    struct fault fault;
    for (int tries = 1; config->traces.collector.url.len; tries++) {
        int status = export_once(&config->traces, spans, &fault);
        if (status / 100 == 2)
            break;
        if (!may_pass(status) || tries == EXPORT_TRIES ||
            !outbox_rest(outbox, (int64_t)tries * EXPORT_REST_MS)) {
            LOG(LOG_WARN, "traces are lost: the collector %s", fault.message);
            observer_count_loss(observer, "traces", count);
            break;
        }
    }
    config_drop(config);
}

static void write_calls(struct outbox *outbox, struct str records, int64_t count) {
    struct observer *observer = CONTAINER_OF(outbox, struct observer, calls);
    struct config *config = observer->share_config(observer);
    if (config->audit.calls_file.len && !audit_write_calls(config->audit.calls_file.at, records))
        observer_count_loss(observer, "audit", count);
    config_drop(config);
}

void observer_init(struct observer *observer, struct config *(*share_config)(struct observer *observer)) {
    *observer = (struct observer){share_config, .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .started_ms = calendar_now_us() / 1000};
    counters_init(&observer->common);
    list_init(&observer->loops);
    outbox_init(&observer->spans, MOST_SPAN_BYTES, export_spans);
    outbox_init(&observer->calls, MOST_AUDIT_BYTES, write_calls);
    observer_count_loss(observer, "traces", 0);
    observer_count_loss(observer, "audit", 0);
    observer_count_loss(observer, "alerts", 0);
}

void observer_fini(struct observer *observer) {
    outbox_fini(&observer->calls);
    outbox_fini(&observer->spans);
    counters_fini(&observer->common);
}

void observer_join(struct observer *observer, struct counters *counters) {
    counters_init(counters);
    pthread_mutex_lock(&observer->lock);
    list_append(&observer->loops, &counters->link);
    pthread_mutex_unlock(&observer->lock);
}

void observer_leave(struct observer *observer, struct counters *counters) {
    pthread_mutex_lock(&observer->lock);
    list_remove(&counters->link);
    pthread_mutex_lock(&observer->common.lock);
    counters_merge(&observer->common, counters);
    pthread_mutex_unlock(&observer->common.lock);
    pthread_mutex_unlock(&observer->lock);
    counters_fini(counters);
}

void observer_sum(struct observer *observer, struct counters *sum) {
    counters_init(sum);
    pthread_mutex_lock(&observer->lock);
    counters_merge(sum, &observer->common);
    LIST_EACH (link, &observer->loops)
        counters_merge(sum, CONTAINER_OF(link, struct counters, link));
    pthread_mutex_unlock(&observer->lock);
}

void observer_count_loss(struct observer *observer, const char *kind, int64_t count) {
    counters_add(&observer->common, TOPIC_LOSSES, str_from(kind), STR(""), 0, count);
}

void observer_send_spans(struct observer *observer, const struct buf *spans) {
    if (spans->failure || !outbox_put(&observer->spans, (struct str[]){buf_str(spans)}, 1))
        observer_count_loss(observer, "traces", 1);
}
