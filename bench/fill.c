/* Makes a data directory whose ledger has many calls, as the gateway would have written them. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/random.h"
#include "store/embedded.h"
#include "store/frame.h"

enum {
    CALLS_PER_FRAME = 20000,
    KEYS_PER_PROJECT = 10,
    MODELS = 8,
    TAGS = 20,
};

struct shape {
    int64_t calls, days, keys, users;
};

/* A user keeps to one key, and a key to two models and one tag. */
static void add_call(struct buf *frame, const struct shape *shape, int64_t at_us, uint64_t *random) {
    int64_t user = (int64_t)random_below(random, (uint64_t)(shape->users ? shape->users : shape->keys));
    int64_t key = user % shape->keys, model = (key + (int64_t)random_below(random, 2)) % MODELS;
    int64_t numbers[LABEL_PARTS] = {key / KEYS_PER_PROJECT, key, model, 0, model, key % TAGS, user};
    char texts[LABEL_PARTS][40];
    struct label label = {0};
    for (int part = 0; part < (shape->users ? LABEL_PARTS : LABEL_TAG); part++) {
        snprintf(texts[part], sizeof texts[part], "%s-%" PRId64, label_part_names[part], numbers[part]);
        label.parts[part] = str_from(texts[part]);
    }
    struct entry entry = {.id = at_us << ID_TIME_SHIFT, .ending = ENDING_COMPLETE, .at_ms = at_us / 1000};
    entry.usage.tokens[BUCKET_INPUT] = (int64_t)random_below(random, 8000);
    entry.usage.tokens[BUCKET_OUTPUT] = (int64_t)random_below(random, 800);
    entry.pico_usd = (usage_input(&entry.usage) + 5 * usage_output(&entry.usage)) * 2000000;
    record_encode(frame, &entry, &label);
}

static bool fill(struct store *store, const struct shape *shape, struct fault *fault) {
    int64_t step_us = shape->days * 86400000000 / shape->calls, now_us = calendar_now_us();
    uint64_t random = 1;
    struct sql_ledger *ledger = &embedded_of(store)->ledger;
    bool ok = true;
    for (int64_t left = shape->calls; ok && left;) {
        struct buf frame = {0};
        frame_begin(&frame);
        for (int i = 0; i < CALLS_PER_FRAME && left; i++)
            add_call(&frame, shape, now_us - step_us * left--, &random);
        frame_seal(&frame);
        ok = ledger_fill(ledger, buf_str(&frame), fault);
        for (bool has_more = true; ok && has_more;)
            ok = ledger_pack(ledger, (now_us - step_us * left) / 1000, &has_more, fault);
        buf_release(&frame);
    }
    return ok;
}

int main(int count, char **arguments) {
    struct shape shape;
    int64_t *numbers[] = {&shape.calls, &shape.days, &shape.keys, &shape.users};
    struct fault fault = {.message = "usage: bench-fill DIRECTORY CALLS DAYS KEYS USERS"};
    bool ok = count == 2 + COUNT_OF(numbers);
    for (size_t i = 0; ok && i < COUNT_OF(numbers); i++)
        ok = str_to_count(str_from(arguments[2 + i]), numbers[i]) &&
             (*numbers[i] || numbers[i] == &shape.users);
    calendar_init();
    struct store *store = ok ? store_open(&(struct store_settings){.data_dir = arguments[1]}, &fault) : NULL;
    ok = store && fill(store, &shape, &fault);
    store_close(store);
    if (!ok)
        fprintf(stderr, "%s\n", fault.message);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
