#include "dialect/reading.h"

#include <stdlib.h>
#include <sys/param.h>

#include "dialect/survey.h"
#include "tokens/estimate.h"

void reading_fini(struct reading *reading) {
    if (reading->side)
        buf_release(&reading->side->model);
    free(reading->side);
    reading->side = NULL;
}

bool reading_is_finished(const struct reading *reading) {
    int64_t count = 0;
    for (size_t i = 0; i < COUNT_OF(reading->started); i++) {
        if (reading->started[i] & ~reading->finished[i])
            return false;
        count += __builtin_popcountll(reading->finished[i]);
    }
    return count >= MAX(reading->choices, 1);
}

int64_t count_of(const struct json *value) {
    int64_t count;
    return json_to_count(value, &count) ? MIN(count, MOST_TOKENS) : 0;
}

void usage_set_apart(struct usage *usage, enum bucket from, enum bucket to, int64_t count) {
    count = MIN(count, usage->tokens[from]);
    usage->tokens[from] -= count;
    usage->tokens[to] += count;
}

bool reading_see(struct reading *reading, const struct json *value) {
    int64_t count = 0;
    for (const struct json *each = value; value && each < value + value->size; each++)
        if (each->type == JSON_STRING && each->raw.len > 2 && !str_equal(each->key, STR("role")) &&
            !str_equal(each->key, STR("type")))
            count += tokens_estimate(json_escaped(each));
    reading->seen_tokens += count;
    reading->knows_output &= count == 0;
    return count;
}

void reading_note_choice(struct reading *reading, int64_t index, bool finishes) {
    index %= MOST_CHOICES;
    reading->started[index / 64] |= UINT64_C(1) << index % 64;
    reading->finished[index / 64] |= (uint64_t)finishes << index % 64;
}

void reading_note_service(struct reading *reading, const struct json *tier) {
    enum service service = service_of(tier);
    reading->service = service == SERVICE_UNSAID ? reading->service : service;
}
