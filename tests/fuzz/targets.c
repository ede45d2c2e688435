#include "targets.h"

#include <stdlib.h>

#include "cache/guard.h"
#include "config/config.h"
#include "store/entry.h"
#include "wire/sse.h"

/* Each appends an account of what it read when the input came `step` bytes at a time. */
static void read_sse(struct str input, size_t step, struct buf *account) {
    struct sse_reader reader;
    struct sse_block block;
    sse_reader_init(&reader, 1 << 20, NULL);
    for (; input.len; input = str_after(input, MIN(step, input.len)))
        for (struct str piece = {input.at, MIN(step, input.len)};
             sse_read(&reader, &piece, &block) == SSE_BLOCK;) {
            buf_append(account, block.data);
            buf_append(account, block.raw);
        }
    if (sse_read_rest(&reader, &block))
        buf_append(account, block.data);
    sse_reader_fini(&reader);
}

static void read_http(struct str input, size_t step, struct buf *account) {
    struct http_reader reader;
    struct fault fault;
    enum http_step got = HTTP_NEED_MORE;
    http_reader_init(&reader, str_starts_with(input, STR("HTTP")) ? HTTP_RESPONSE : HTTP_REQUEST, 512);
    for (; input.len && got != HTTP_BAD; input = str_after(input, MIN(step, input.len))) {
        struct str piece = {input.at, MIN(step, input.len)};
        while ((got = http_read(&reader, &piece, &fault)) != HTTP_NEED_MORE && got != HTTP_BAD)
            buf_append(account, got == HTTP_GOT_BODY   ? reader.body
                                : got == HTTP_GOT_HEAD ? buf_str(&reader.head)
                                                       : STR("end"));
    }
    http_reader_fini(&reader);
}

static void check_cuts_change_nothing(struct str input, void (*read)(struct str, size_t, struct buf *)) {
    struct buf whole = {0}, cut = {0};
    read(input, SIZE_MAX, &whole);
    read(input, 1 + input.len % 3, &cut);
    CHECK(str_equal(buf_str(&whole), buf_str(&cut)));
    buf_release(&whole);
    buf_release(&cut);
}

static void fuzz_sse(struct str input) {
    check_cuts_change_nothing(input, read_sse);
}

static void fuzz_http(struct str input) {
    check_cuts_change_nothing(input, read_http);
}

static void fuzz_config(struct str input) {
    struct fault fault = {0};
    struct config *config = config_parse(input, "fuzz", &fault);
    CHECK(config || fault.message[0]);
    config_free(config);
}

static void fuzz_record(struct str input) {
    struct entry entry;
    struct label label;
    for (struct str record, encoded; record_take(&input, &record);)
        if (record_decode(record, &entry, &encoded))
            label_decode(encoded, &label);
}

/* Two turns, with a "|" between them. */
static void fuzz_guard(struct str input) {
    struct str first = str_take_until(&input, '|');
    CHECK(guard_compare(first, input) == guard_compare(input, first));
}

void fuzz_run(const char *target, struct str input) {
    static const struct {
        const char *name;
        void (*run)(struct str input);
    } targets[] = {
        {"sse", fuzz_sse},     {"http", fuzz_http}, {"config", fuzz_config},   {"record", fuzz_record},
        {"guard", fuzz_guard}, {"diff", fuzz_diff}, {"secrets", fuzz_secrets},
    };
    size_t i = 0;
    while (i < COUNT_OF(targets) && strcmp(targets[i].name, target) != 0)
        i++;
    char *padded = calloc(1, input.len + BUF_PADDING);
    CHECK(padded);
    if (input.len)
        memcpy(padded, input.at, input.len);
    if (i < COUNT_OF(targets))
        targets[i].run((struct str){padded, input.len});
    else
        fuzz_dialect(str_from(target), (struct str){padded, input.len});
    free(padded);
}

#ifdef FUZZ_TARGET
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_run(FUZZ_TARGET, (struct str){(const char *)data, size});
    return 0;
}
#endif
