#include <openssl/evp.h>

#include "base/json.h"
#include "tokens/picture.h"

enum {
    HEADER_BYTES = 30,
    MOST_SEGMENTS = 256,
    LONGEST_SIDE = 1 << 20,
};

/* Decodes only the bytes that are asked for. */
static bool read_at(struct str base64, size_t offset, unsigned char bytes[HEADER_BYTES]) {
    unsigned char decoded[HEADER_BYTES + 3] = {0};
    size_t start = offset / 3 * 4;
    if (start + 4 > base64.len)
        return false;
    size_t len = MIN(sizeof decoded / 3, (base64.len - start) / 4) * 4;
    if (EVP_DecodeBlock(decoded, (const unsigned char *)base64.at + start, (int)len) < 0)
        return false;
    memcpy(bytes, decoded + offset % 3, HEADER_BYTES);
    return true;
}

static int64_t big_endian(const unsigned char *bytes, size_t len) {
    return len ? big_endian(bytes, len - 1) << 8 | bytes[len - 1] : 0;
}

static int64_t little_endian(const unsigned char *bytes, size_t len) {
    return len ? little_endian(bytes + 1, len - 1) << 8 | bytes[0] : 0;
}

static struct picture measure_jpeg(struct str base64) {
    unsigned char segment[HEADER_BYTES];
    size_t offset = 2;
    for (int i = 0; i < MOST_SEGMENTS && read_at(base64, offset, segment) && segment[0] == 0xFF; i++) {
        unsigned marker = segment[1];
        if (marker >> 4 == 0xC && marker != 0xC4 && marker != 0xC8 &&
            marker != 0xCC) /* the start of a frame */
            return (struct picture){big_endian(segment + 7, 2), big_endian(segment + 5, 2), false};
        offset += marker == 0xFF ? 1 : 2 + (size_t)big_endian(segment + 2, 2);
    }
    return (struct picture){0};
}

static struct picture measure(struct str base64) {
    unsigned char head[HEADER_BYTES];
    if (!read_at(base64, 0, head))
        return (struct picture){0};
    if (memcmp(head, "\x89PNG", 4) == 0 && memcmp(head + 12, "IHDR", 4) == 0)
        return (struct picture){big_endian(head + 16, 4), big_endian(head + 20, 4), false};
    if (memcmp(head, "GIF8", 4) == 0)
        return (struct picture){little_endian(head + 6, 2), little_endian(head + 8, 2), false};
    if (memcmp(head + 8, "WEBPVP8X", 8) == 0)
        return (struct picture){1 + little_endian(head + 24, 3), 1 + little_endian(head + 27, 3), false};
    if (memcmp(head + 8, "WEBPVP8L", 8) == 0)
        return (struct picture){1 + (little_endian(head + 21, 4) & 0x3FFF),
                                1 + (little_endian(head + 21, 4) >> 14 & 0x3FFF), false};
    if (memcmp(head + 8, "WEBPVP8 ", 8) == 0)
        return (struct picture){little_endian(head + 26, 2) & 0x3FFF, little_endian(head + 28, 2) & 0x3FFF,
                                false};
    return memcmp(head, "\xFF\xD8", 2) == 0 ? measure_jpeg(base64) : (struct picture){0};
}

bool picture_measure(struct str base64, struct picture *picture) {
    /* Some writers escape each "/", and some break lines. Either would throw the offsets out. */
    struct buf plain = {0};
    if (str_find(base64, STR("\\"))) {
        json_unescape(&plain, base64);
        size_t kept = 0;
        for (size_t i = 0; i < plain.len; i++)
            if (plain.at[i] > ' ')
                plain.at[kept++] = plain.at[i];
        base64 = (struct str){plain.at, kept};
    }
    struct picture found = measure(base64);
    buf_release(&plain);
    if (MIN(found.width, found.height) < 1 || MAX(found.width, found.height) > LONGEST_SIDE)
        return false;
    picture->width = found.width;
    picture->height = found.height;
    return true;
}
