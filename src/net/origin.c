#include "net/origin.h"

#include <openssl/evp.h>
#include <stdlib.h>

/* As in curl, the lower-case name wins. */
static struct str environment(const char *lower, const char *upper) {
    struct str value = str_trim(str_from(getenv(lower)));
    return value.len ? value : str_trim(str_from(getenv(upper)));
}

static void write_credentials(struct buf *out, struct str userinfo) {
    struct buf plain = {0};
    url_decode(&plain, userinfo);
    buf_append(out, STR("proxy-authorization: Basic "));
    if (buf_reserve(out, plain.len / 3 * 4 + 5))
        out->len += (size_t)EVP_EncodeBlock((unsigned char *)out->at + out->len, (unsigned char *)plain.at,
                                            (int)plain.len);
    buf_append(out, STR("\r\n"));
    buf_release(&plain);
}

static void write_tunnel_request(struct buf *out, const struct origin *origin) {
    const struct url *url = &origin->url;
    bool bracketed = url->authority.at[0] == '[';
    int host_len = (int)url->host.len + (bracketed ? 2 : 0);
    buf_printf(out, "CONNECT %.*s:%u HTTP/1.1\r\nhost: %.*s:%u\r\n", host_len, url->authority.at, url->port,
               host_len, url->authority.at, url->port);
    if (origin->proxy.userinfo.len)
        write_credentials(out, origin->proxy.userinfo);
    buf_append(out, STR("\r\n"));
}

bool origin_find_proxy(struct origin *origin, struct arena *arena, struct fault *fault) {
    struct str proxy = environment("https_proxy", "HTTPS_PROXY");
    if (!origin->url.secure || proxy.len == 0 ||
        url_is_listed(&origin->url, environment("no_proxy", "NO_PROXY")))
        return true;

    struct buf text = {0};
    if (!str_find(proxy, STR("://")))
        buf_append(&text, STR("http://"));
    buf_append(&text, proxy);
    const char *problem = url_parse(arena_keep(arena, &text), &origin->proxy);
    if (problem || origin->proxy.secure)
        return FAIL(fault, FAULT_SETUP, "HTTPS_PROXY is not usable: %s",
                    origin->proxy.secure ? "the proxy itself must be reached by http://" : problem);

    write_tunnel_request(&text, origin);
    origin->tunnel_request = arena_keep(arena, &text);
    return origin->tunnel_request.at || FAIL_NO_MEMORY(fault);
}
