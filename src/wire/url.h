/* The URLs that an operator configures, and the targets of requests. */
#ifndef WEIR_WIRE_URL_H
#define WEIR_WIRE_URL_H

#include "base/buf.h"

/* Each part borrows from the text that was parsed. */
struct url {
    bool secure;
    struct str userinfo;  /* still percent-encoded */
    struct str authority; /* host and port as written, for the Host header */
    struct str host;      /* an IPv6 address is without its brackets */
    uint16_t port;
    struct str path;  /* without trailing slashes */
    struct str query; /* without the "?" */
};

/* Returns NULL, or what is wrong with the text. */
const char *url_parse(struct str text, struct url *url);

struct url_schemes {
    const char *plain, *secure;
    uint16_t plain_port, secure_port;
    const char *complaint; /* of a URL that has neither */
};

/* The same for another protocol. */
const char *url_parse_as(const struct url_schemes *schemes, struct str text, struct url *url);

/* Splits "host:port" or "[::1]:port". `port` is left alone if there is none. */
bool url_split_authority(struct str authority, struct str *host, uint16_t *port);

/* The same, but the port must be there. */
bool url_split_listen_address(struct str address, struct str *host, uint16_t *port);

/* Appends `text` with its percent escapes undone. */
void url_decode(struct buf *out, struct str text);

/* The same for a name or a value in a query, where "+" is a space. */
void url_decode_parameter(struct buf *out, struct str text);

/* Appends `text` as one segment of a path, or one value of a query. */
void url_encode(struct buf *out, struct str text);

/* Whether a NO_PROXY list covers the URL: "*", a host, a domain, either with a port, or a CIDR range. */
bool url_is_listed(const struct url *url, struct str list);

#endif
