#include "net/http2_head.h"

#include <nghttp2/nghttp2.h>

static void add(struct buf *fields, struct str name, struct str value) {
    /* Compressing a key beside what clients choose would let the sizes give it away (RFC 7541, 7.1). */
    bool is_secret = str_is_among(name, "authorization api-key x-api-key x-goog-api-key");
    nghttp2_nv field = {(uint8_t *)name.at, (uint8_t *)value.at, name.len, value.len,
                        is_secret ? NGHTTP2_NV_FLAG_NO_INDEX : NGHTTP2_NV_FLAG_NONE};
    buf_append(fields, BYTES_OF(field));
}

/* False at the blank line. */
static bool take_header(struct str *lines, struct str *name, struct str *value) {
    struct str line = str_trim(str_take_until(lines, '\n'));
    *name = str_take_until(&line, ':');
    *value = str_trim(line);
    return name->len;
}

size_t http2_convert_head(struct str request, struct buf *fields) {
    struct str lines = request, name, value;
    struct str start = str_take_until(&lines, '\n');
    add(fields, STR(":method"), str_take_until(&start, ' '));
    add(fields, STR(":scheme"), STR("https"));
    add(fields, STR(":path"), str_take_until(&start, ' '));
    for (struct str ahead = lines; take_header(&ahead, &name, &value);) {
        if (str_equal(name, STR("host"))) {
            add(fields, STR(":authority"), value);
            break;
        }
    }
    while (take_header(&lines, &name, &value))
        if (!str_is_among(name, "host connection keep-alive proxy-connection te transfer-encoding upgrade"))
            add(fields, name, value);
    return request.len - lines.len;
}
