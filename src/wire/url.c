#include "wire/url.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

bool url_split_authority(struct str authority, struct str *host, uint16_t *port) {
    struct str rest = authority;
    if (str_take_prefix(&rest, STR("["))) {
        if (!str_find(rest, STR("]")))
            return false;
        *host = str_take_until(&rest, ']');
    } else {
        *host = str_take_until(&rest, ':');
        rest = str_after(authority, host->len);
    }
    if (rest.len == 0)
        return host->len > 0;

    int64_t number;
    if (!str_take_prefix(&rest, STR(":")) || !str_to_count(rest, &number) || number > UINT16_MAX)
        return false;
    *port = (uint16_t)number;
    return host->len > 0;
}

const char *url_parse(struct str text, struct url *url) {
    static const struct url_schemes web = {"http", "https", 80, 443,
                                           "it must start with http:// or https://"};
    return url_parse_as(&web, text, url);
}

const char *url_parse_as(const struct url_schemes *schemes, struct str text, struct url *url) {
    for (size_t i = 0; i < text.len; i++)
        if (!isgraph((unsigned char)text.at[i]) || text.at[i] == '#')
            return "it holds a space, a \"#\" or a character outside ASCII";

    struct str scheme = str_take_until(&text, ':');
    *url = (struct url){.secure = str_equal_nocase(scheme, str_from(schemes->secure))};
    if ((!url->secure && !str_equal_nocase(scheme, str_from(schemes->plain))) ||
        !str_take_prefix(&text, STR("//")))
        return schemes->complaint;

    struct str before_query = str_take_until(&text, '?'), rest = before_query;
    url->query = text;
    url->authority = str_take_until(&rest, '/');
    url->path = str_after(before_query, url->authority.len);
    while (url->path.len && url->path.at[url->path.len - 1] == '/')
        url->path.len--;

    const char *at_sign = memrchr(url->authority.at, '@', url->authority.len);
    if (at_sign) {
        url->userinfo = str_between(url->authority.at, at_sign);
        url->authority = str_after(url->authority, url->userinfo.len + 1);
    }
    url->port = url->secure ? schemes->secure_port : schemes->plain_port;
    if (!url_split_authority(url->authority, &url->host, &url->port) || url->port == 0 || url->host.len > 253)
        return "its host or port is not valid";
    return NULL;
}

void url_decode(struct buf *out, struct str text) {
    for (size_t i = 0; i < text.len; i++) {
        char byte = text.at[i];
        if (byte == '%' && i + 2 < text.len && isxdigit((unsigned char)text.at[i + 1]) &&
            isxdigit((unsigned char)text.at[i + 2])) {
            byte = (char)strtol((char[]){text.at[i + 1], text.at[i + 2], '\0'}, NULL, 16);
            i += 2;
        }
        buf_append(out, BYTES_OF(byte));
    }
}

void url_decode_parameter(struct buf *out, struct str text) {
    for (const char *plus; (plus = str_find(text, STR("+"))); text = str_between(plus + 1, str_end(text))) {
        url_decode(out, str_between(text.at, plus));
        buf_append(out, STR(" "));
    }
    url_decode(out, text);
}

void url_encode(struct buf *out, struct str text) {
    for (size_t i = 0; i < text.len; i++) {
        unsigned char byte = (unsigned char)text.at[i];
        if ((byte < 0x80 && isalnum(byte)) || byte == '-' || byte == '_' || byte == '.')
            buf_append(out, BYTES_OF(byte));
        else
            buf_printf(out, "%%%02X", byte);
    }
}

/* Returns the address's length in bits, or 0 if the text isn't one. */
static int64_t parse_address(struct str text, unsigned char address[16]) {
    char terminated[128];
    snprintf(terminated, sizeof terminated, "%.*s", STR_SHOWN(text));
    if (inet_pton(AF_INET, terminated, address) == 1)
        return 32;
    return inet_pton(AF_INET6, terminated, address) == 1 ? 128 : 0;
}

static bool range_covers(struct str range, struct str host) {
    unsigned char network[16], address[16];
    int64_t bits = parse_address(str_take_until(&range, '/'), network), prefix = bits;
    if (bits == 0 || parse_address(host, address) != bits || (range.len && !str_to_count(range, &prefix)))
        return false;
    for (int64_t i = 0; i < MIN(prefix, bits); i++)
        if ((network[i / 8] ^ address[i / 8]) & (0x80 >> i % 8))
            return false;
    return true;
}

static bool domain_covers(struct str entry, const struct url *url) {
    struct str domain;
    uint16_t port = url->port;
    if (!url_split_authority(entry, &domain, &port) || port != url->port)
        return false;
    str_take_prefix(&domain, STR("*"));
    str_take_prefix(&domain, STR("."));
    if (!url->host.at || domain.len > url->host.len)
        return false;
    size_t extra = url->host.len - domain.len;
    return str_equal_nocase(str_after(url->host, extra), domain) &&
           (!extra || url->host.at[extra - 1] == '.');
}

bool url_is_listed(const struct url *url, struct str list) {
    while (list.len) {
        struct str entry = str_trim(str_take_until(&list, ','));
        if (str_equal(entry, STR("*")) || range_covers(entry, url->host) || domain_covers(entry, url))
            return true;
    }
    return false;
}

bool url_split_listen_address(struct str address, struct str *host, uint16_t *port) {
    return url_split_authority(address, host, port) && address.at[address.len - 1] != ']' &&
           host->len < address.len;
}
