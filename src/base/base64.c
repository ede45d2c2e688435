#include "base/base64.h"

#include <openssl/evp.h>

static void swap_letters(char *at, const char *end, const char *from, const char *to) {
    for (; at < end; at++)
        if (*at == from[0] || *at == from[1])
            *at = to[*at == from[1]];
}

void base64url_encode(struct buf *out, struct str bytes) {
    if (!bytes.len || !buf_reserve(out, bytes.len / 3 * 4 + 5))
        return;
    char *start = out->at + out->len;
    EVP_EncodeBlock((unsigned char *)start, (const unsigned char *)bytes.at, (int)bytes.len);
    out->len += (bytes.len * 4 + 2) / 3;
    swap_letters(start, out->at + out->len, "+/", "-_");
}

bool base64_decode(struct buf *out, struct str text) {
    while (text.len && text.at[text.len - 1] == '=')
        text.len--;
    struct buf usual = {0};
    buf_append(&usual, text);
    buf_append(&usual, (struct str){"===", -text.len % 4});
    bool ok = !usual.failure && buf_reserve(out, usual.len);
    if (ok && usual.len) {
        swap_letters(usual.at, usual.at + usual.len, "-_", "+/");
        ok = EVP_DecodeBlock((unsigned char *)out->at + out->len, (unsigned char *)usual.at,
                             (int)usual.len) == (int)(usual.len / 4 * 3);
        out->len += ok ? text.len * 3 / 4 : 0;
    }
    buf_release(&usual);
    return ok;
}
