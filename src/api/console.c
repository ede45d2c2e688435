#include "api/console.h"

#include <inttypes.h>
#include <xxhash.h>

extern const char console_page[], console_page_end[], console_icon[], console_icon_end[], console_script[],
    console_script_end[], console_style[], console_style_end[], console_licenses[], console_licenses_end[];

static const struct console_file {
    const char *path, *type, *start, *end;
} files[] = {
    {"/", "text/html; charset=utf-8", console_page, console_page_end},
    {"/console/icon.svg", "image/svg+xml", console_icon, console_icon_end},
    {"/console/main.js", "text/javascript; charset=utf-8", console_script, console_script_end},
    {"/console/main.css", "text/css; charset=utf-8", console_style, console_style_end},
    {"/console/licenses.txt", "text/plain; charset=utf-8", console_licenses, console_licenses_end},
};

/* With trusted types required and no policy allowed, the browser refuses to parse any string as markup. */
#define SAFEGUARDS                                                                                      \
    "content-security-policy: default-src 'none'; script-src 'self'; style-src 'self'; "                \
    "img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; " \
    "require-trusted-types-for 'script'; trusted-types 'none'\r\n"                                      \
    "x-content-type-options: nosniff\r\n"                                                               \
    "referrer-policy: no-referrer\r\n"

static void send_file(struct client *client, const struct console_file *file) {
    struct str body = str_between(file->start, file->end);
    char tag[24];
    snprintf(tag, sizeof tag, "\"%016" PRIx64 "\"", (uint64_t)XXH3_64bits(body.at, body.len));
    struct str known = http_header(&client->exchange.request, STR("if-none-match"));
    bool is_known = known.len && str_find(known, str_from(tag));

    struct buf *head = client_answer(client, is_known ? 304 : 200, str_from(file->type));
    buf_append(head, STR(SAFEGUARDS "cache-control: no-cache\r\n"));
    http_write_header(head, STR("etag"), str_from(tag));
    client->exchange.head_only |= is_known; /* a 304 may give no length but the file's */
    exchange_send(&client->exchange, body);
}

bool send_console_file(struct client *client, struct fault *fault) {
    struct str target = http_target(&client->exchange.request), path = str_take_until(&target, '?');
    for (const struct console_file *file = files; file < files + COUNT_OF(files); file++) {
        if (str_equal(path, str_from(file->path))) {
            send_file(client, file);
            return true;
        }
    }
    return FAIL(fault, FAULT_NOT_FOUND, "There is nothing at %.*s. The console is at /.", STR_SHOWN(path));
}
