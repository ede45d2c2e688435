#include "observe/post.h"

#include <inttypes.h>
#include <openssl/evp.h>

#include "net/fetch_once.h"

enum {
    MOST_REPLY_BYTES = 64 * 1024
};

static void sign(struct buf *head, struct str key, const char *id, struct str body) {
    int64_t now_s = calendar_now_us() / 1000000;
    struct buf text = {0};
    buf_printf(&text, "%s.%" PRId64 ".", id, now_s);
    buf_append(&text, body);
    struct digest digest = digest_sign(key, buf_str(&text));
    unsigned char signature[2 * sizeof digest];
    EVP_EncodeBlock(signature, digest.bytes, sizeof digest);
    buf_printf(head, "webhook-id: %s\r\nwebhook-timestamp: %" PRId64 "\r\nwebhook-signature: v1,%s\r\n", id,
               now_s, (const char *)signature);
    head->failure = text.failure ? text.failure : head->failure;
    buf_release(&text);
}

void post_begin(struct buf *head, const struct webhook *to, const char *type, const char *id,
                struct str body) {
    const struct url *url = &to->origin.url;
    struct str target = str_between(str_end(url->authority), str_end(to->url));
    buf_printf(head, "POST %s%s HTTP/1.1\r\n", str_starts_with(target, STR("/")) ? "" : "/", target.at);
    http_write_header(head, STR("host"), url->authority);
    buf_printf(head, "content-type: %s\r\nuser-agent: weir/" WEIR_VERSION "\r\n", type);
    if (to->key.len)
        sign(head, to->key, id, body);
}

int post_send(const struct webhook *to, struct buf *head, struct str body, struct str more,
              struct fault *fault) {
    struct buf reply = {.ceiling = MOST_REPLY_BYTES};
    http_write_length(head, body.len + more.len);
    struct lone_fetch lone = {&to->origin, .pieces = {buf_str(head), body, more},
                              .piece_count = more.len ? 3 : 2, .body = &reply};
    if (head->failure)
        fault_set(fault, FAULT_OVERLOADED, NULL, "was not called, for want of memory");
    else if (fetch_once(&lone, fault) || lone.status)
        fault_set(fault, FAULT_UPSTREAM_INVALID, NULL, "answered %d", lone.status);
    buf_release(&reply);
    return lone.status;
}
