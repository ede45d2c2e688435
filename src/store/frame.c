#include "store/frame.h"

#include <endian.h>
#include <xxhash.h>

/* Little-endian. The second length makes it cheap to look for the next frame after damage. */
struct frame_head {
    uint32_t len, inverted_len;
    uint64_t checksum; /* XXH3 of the contents */
};

void frame_begin(struct buf *frame) {
    struct frame_head blank = {0};
    buf_append(frame, BYTES_OF(blank));
}

struct str frame_contents(const struct buf *frame) {
    return str_after(buf_str(frame), MIN(frame->len, sizeof(struct frame_head)));
}

void frame_seal(struct buf *frame) {
    struct str contents = frame_contents(frame);
    uint32_t len = htole32((uint32_t)contents.len);
    struct frame_head head = {len, ~len, htole64(XXH3_64bits(contents.at, contents.len))};
    memcpy(frame->at, &head, sizeof head);
}

bool frame_take(struct str *bytes, struct str *contents) {
    struct frame_head head;
    if (bytes->len < sizeof head)
        return false;
    memcpy(&head, bytes->at, sizeof head);
    *contents = (struct str){bytes->at + sizeof head, le32toh(head.len)};
    if (head.len != ~head.inverted_len || contents->len > bytes->len - sizeof head ||
        XXH3_64bits(contents->at, contents->len) != le64toh(head.checksum))
        return false;
    *bytes = str_after(*bytes, sizeof head + contents->len);
    return true;
}
