/* Writing to Redis: commands that are applied together, and the values in them. */
#include "base/varint.h"
#include "cluster/cluster.h"

void changes_add(struct changes *changes, bool may_fail, const struct str *each, size_t count) {
    WORDS_ADD(&changes->words, NUMERAL(may_fail ? -(int64_t)count : (int64_t)count));
    words_add(&changes->words, each, count);
}

void changes_release_word(struct changes *changes, struct buf *word) {
    if (word->failure)
        changes->words.bytes.failure = word->failure;
    buf_release(word);
}

void changes_publish(struct changes *changes, const struct cluster *cluster, struct buf *message) {
    CHANGE_IF_ABLE(changes, "PUBLISH", cluster->channel, buf_str(message));
    changes_release_word(changes, message);
}

enum effect changes_apply(struct changes *changes, struct redis *redis, struct condition condition) {
    struct words words = {0};
    WORDS_ADD(&words, condition.field, condition.value, condition.barrier);
    words_join(&words, &changes->words);
    words_release(&changes->words);
    enum effect effect = (enum effect)reply_number(redis_run(redis, apply_script, condition.hash, &words));
    words_release(&words);
    return effect;
}

static void put_number(struct buf *out, int64_t number) {
    char space[VARINT_MOST_BYTES];
    buf_append(out, str_between(space, varint_put(space, MAX(number, 0))));
}

void pack_write(struct buf *out, const int64_t *numbers, size_t number_count, const struct str *texts,
                size_t text_count) {
    put_number(out, (int64_t)number_count);
    for (size_t i = 0; i < number_count; i++)
        put_number(out, numbers[i]);
    for (size_t i = 0; i < text_count; i++) {
        put_number(out, (int64_t)texts[i].len);
        buf_append(out, texts[i]);
        buf_append(out, STR("\0"));
    }
}

bool pack_read(struct str packed, int64_t *numbers, size_t number_count, struct str *texts,
               size_t text_count) {
    int64_t count, number;
    if (!packed.len || !varints_take(&packed, &count, 1))
        return false;
    for (size_t i = 0; i < MAX((size_t)count, number_count); i++) {
        number = 0;
        if (i < (size_t)count && !varints_take(&packed, &number, 1))
            return false;
        if (i < number_count)
            numbers[i] = number;
    }
    for (size_t i = 0; i < text_count; i++) {
        texts[i] = STR("");
        if (!packed.len)
            continue;
        if (!varints_take(&packed, &number, 1) || (size_t)number >= packed.len || packed.at[number])
            return false;
        texts[i] = (struct str){packed.at, (size_t)number};
        packed = str_after(packed, (size_t)number + 1);
    }
    return true;
}
