#include "cache/inputs.h"

#include <stdlib.h>
#include <sys/param.h>

#include "base/json_write.h"
#include "cache/fingerprint.h"
#include "policy/meter.h"

/* A memo's answer is the name of the model as JSON, a line break, and the embedding. */

static bool add_input(struct inputs *inputs, struct digest_table *seen, const struct digest *context,
                      const struct json *value) {
    struct input *input = &inputs->at[inputs->count++];
    input->text = value->raw;
    if (!fingerprint_key(context, value, &input->keyed.key))
        return false;
    struct input *earlier = (struct input *)digest_table_find(seen, &input->keyed.key);
    input->first = earlier ? earlier : input;
    return earlier || digest_table_add(seen, &input->keyed);
}

/* An unknown field may make each embedding depend on the others, as late chunking does. */
static bool can_be_taken_apart(const struct model *model, const struct json *body) {
    JSON_EACH (member, body)
        if (!str_is_among(member->key, "model input user dimensions encoding_format input_type"))
            return false;
    ARRAY_EACH (target, model->targets)
        if (!str_equal(target->model, model->targets.at[0].model))
            return false;
    return true;
}

struct inputs *inputs_new(const struct model *model, const struct digest *context, const struct json *body,
                          const struct json *subject) {
    if (!can_be_taken_apart(model, body))
        return NULL;
    bool is_single = subject->type == JSON_STRING || json_is(json_first(subject), JSON_NUMBER);
    size_t count = is_single;
    JSON_EACH (value, is_single ? NULL : subject) {
        if (value->type < JSON_STRING || ++count > MOST_CACHED_INPUTS)
            return NULL;
    }
    struct inputs *inputs = count ? calloc(1, sizeof *inputs + count * sizeof(struct input)) : NULL;
    if (!inputs)
        return NULL;
    struct digest_table seen = {0};
    bool ok = !is_single || add_input(inputs, &seen, context, subject);
    JSON_EACH (value, is_single ? NULL : subject)
        ok = ok && add_input(inputs, &seen, context, value);
    digest_table_release(&seen);
    inputs->span = subject->raw;
    inputs->most_bytes = model->targets.at[0].upstream->max_reply_bytes;
    if (ok)
        return inputs;
    free(inputs);
    return NULL;
}

void inputs_free(struct inputs *inputs) {
    for (size_t i = 0; inputs && i < inputs->count; i++)
        memo_drop(inputs->at[i].memo);
    free(inputs);
}

static struct str maker_of(const struct memo *memo) {
    struct str answer = memo->texts[MEMO_ANSWER];
    return str_take_until(&answer, '\n');
}

/* If the provider has changed the model behind the name, only the newest's are of use. */
void inputs_look_up(struct inputs *inputs, struct cache *cache, struct freshness freshness) {
    const struct memo *newest = NULL;
    for (struct input *input = inputs->at; input < inputs->at + inputs->count; input++) {
        input->memo = input->first == input ? cache_find(cache, &input->keyed.key, freshness) : NULL;
        if (input->memo &&
            (!newest || input->memo->numbers[MEMO_STORED_MS] > newest->numbers[MEMO_STORED_MS]))
            newest = input->memo;
    }
    for (struct input *input = inputs->at; input < inputs->at + inputs->count; input++) {
        if (input->memo && newest && !str_equal(maker_of(input->memo), maker_of(newest))) {
            memo_drop(input->memo);
            input->memo = NULL;
        }
        input->is_asked = input->first == input && !input->memo;
        inputs->asked_count += input->is_asked;
        inputs->found_count += input->memo != NULL;
    }
}

void inputs_write_request(const struct inputs *inputs, struct str body, struct buf *out) {
    buf_append(out, str_between(body.at, inputs->span.at));
    buf_append(out, STR("["));
    for (size_t i = 0; i < inputs->count; i++)
        if (inputs->at[i].is_asked)
            json_put_raw(out, NULL, inputs->at[i].text);
    buf_append(out, STR("]"));
    buf_append(out, str_between(str_end(inputs->span), str_end(body)));
}

static bool find_embeddings(const struct json *reply, struct str *embeddings, size_t count) {
    size_t place = 0;
    JSON_EACH (item, JSON_GET(reply, "data")) {
        const struct json *index = JSON_GET(item, "index"), *embedding = JSON_GET(item, "embedding");
        int64_t at = (int64_t)place++;
        if ((index && !json_to_count(index, &at)) || (size_t)at >= count || embeddings[at].len ||
            !(json_first(embedding) || json_escaped(embedding).len))
            return false;
        JSON_EACH (member, item)
            if (!str_is_among(member->key, "object index embedding"))
                return false;
        embeddings[at] = embedding->raw;
    }
    return place == count;
}

/* So that the shares add up exactly. */
static int64_t share_of(int64_t whole, size_t before, size_t own, size_t all) {
    return (int64_t)((int128)whole * (before + own) / all - (int128)whole * before / all);
}

bool inputs_take_reply(struct inputs *inputs, const struct json *reply, const struct memo *pattern) {
    struct str *embeddings = calloc(inputs->asked_count, sizeof *embeddings), texts[MEMO_TEXTS];
    bool ok = embeddings && find_embeddings(reply, embeddings, inputs->asked_count);
    const struct json *model = JSON_GET(reply, "model");
    struct buf answer = {0};
    size_t all = 0, before = 0, place = 0;
    for (size_t i = 0; i < inputs->count; i++)
        all += inputs->at[i].is_asked ? inputs->at[i].text.len : 0;
    memcpy(texts, pattern->texts, sizeof texts);
    for (struct input *input = inputs->at; ok && all && input < inputs->at + inputs->count; input++) {
        if (!input->is_asked)
            continue;
        int64_t numbers[MEMO_NUMBERS];
        memcpy(numbers, pattern->numbers, sizeof numbers);
        for (unsigned i = MEMO_PICO_USD; i <= MEMO_TOKENS; i++)
            numbers[i] = share_of(numbers[i], before, input->text.len, all);
        before += input->text.len;
        answer.len = 0;
        buf_append(&answer, json_is(model, JSON_STRING) ? model->raw : STR("null"));
        buf_append(&answer, STR("\n"));
        buf_append(&answer, embeddings[place++]);
        texts[MEMO_ANSWER] = buf_str(&answer);
        ok = !answer.failure && (input->memo = memo_new(&input->keyed.key, numbers, texts));
    }
    buf_release(&answer);
    free(embeddings);
    return ok;
}

void inputs_store(const struct inputs *inputs, struct cache *cache, int64_t max_entry_bytes, uint32_t era) {
    for (const struct input *input = inputs->at; input < inputs->at + inputs->count; input++)
        if (input->is_asked && (int64_t)input->memo->texts[MEMO_ANSWER].len <= max_entry_bytes)
            cache_put(cache, input->memo, era);
}

static bool check_parts(const struct inputs *inputs, struct fault *fault) {
    int64_t bytes = 0;
    for (size_t i = 0; i < inputs->count; i++) {
        const struct memo *memo = inputs->at[i].first->memo;
        bytes += (int64_t)memo->texts[MEMO_ANSWER].len;
        if (!str_equal(maker_of(memo), maker_of(inputs->at[0].memo)))
            return FAIL(
                fault, FAULT_UPSTREAM_INVALID,
                "The provider has changed its model since some of these inputs were cached. Try again.");
    }
    return bytes <= inputs->most_bytes ||
           FAIL(fault, FAULT_BODY_TOO_LARGE,
                "The reply would be larger than its upstream's max_reply_bytes. Send fewer inputs.");
}

struct memo *inputs_assemble(const struct inputs *inputs, struct fault *fault) {
    if (!check_parts(inputs, fault))
        return NULL;
    const struct memo *first = inputs->at[0].memo;
    int64_t numbers[MEMO_NUMBERS] = {[MEMO_STORED_MS] = NEVER, [MEMO_EXPIRES_MS] = NEVER};
    struct str texts[MEMO_TEXTS], model = {0};
    struct buf reply = {0};
    buf_append(&reply, STR("{\"object\":\"list\",\"data\":["));
    for (size_t i = 0; i < inputs->count; i++) {
        const struct memo *memo = inputs->at[i].first->memo;
        struct str embedding = memo->texts[MEMO_ANSWER];
        model = str_take_until(&embedding, '\n');
        json_put_raw(&reply, NULL, STR("{\"object\":\"embedding\""));
        json_put_count(&reply, "index", (int64_t)i);
        json_put_raw(&reply, "embedding", embedding);
        json_close(&reply, '}');
        for (unsigned n = 0; n < MEMO_NUMBERS; n++)
            numbers[n] = n < MEMO_PICO_USD ? MIN(numbers[n], memo->numbers[n])
                                           : saturate((int128)numbers[n] + memo->numbers[n]);
    }
    json_close(&reply, ']');
    json_put_raw(&reply, "model", model);
    json_open(&reply, "usage", '{');
    json_put_count(&reply, "prompt_tokens", numbers[MEMO_TOKENS]);
    json_put_count(&reply, "total_tokens", numbers[MEMO_TOKENS]);
    buf_append(&reply, STR("}}"));
    memcpy(texts, first->texts, sizeof texts);
    texts[MEMO_ANSWER] = buf_str(&reply);
    struct memo *whole = reply.failure ? NULL : memo_new(&first->keyed.key, numbers, texts);
    buf_release(&reply);
    return whole || FAIL_NO_MEMORY(fault) ? whole : NULL;
}
