#include "targets.h"
#include "translate/interpreter.h"
#include "wire/sse.h"

static struct json_reader *json, *spare;

static const struct json *parse(struct json_reader *reader, struct str text) {
    return json_read(reader, text, (struct json_limits){1024, SIZE_MAX}, &(struct fault){0});
}

static bool read_request(const struct dialect *dialect, struct str text, struct arena *arena,
                         struct request *request) {
    const struct json *body = parse(json, text);
    CHECK(body);
    *request = (struct request){0};
    return dialect_read_request(dialect, body, arena, request, &(struct fault){0});
}

/* What is sent on is valid JSON, and is read back as the model, cap and usage option that Weir meant. */
static void check_splice(const struct dialect *dialect, const struct request *request, struct arena *arena) {
    struct edits edits = {STR("\"other\""), request->choices ? 77 : 0,
                          dialect->cap_name ? dialect->cap_name : "max_tokens", true, true};
    struct buf texts = {0}, sent = {0};
    struct str pieces[REQUEST_MOST_PIECES];
    buf_reserve(&texts, SPLICE_TEXT_BYTES);
    size_t count = request_splice(request, &edits, &texts, pieces);
    for (size_t i = 0; i < count; i++)
        buf_append(&sent, pieces[i]);
    struct request again;
    CHECK(read_request(dialect, buf_str(&sent), arena, &again) && again.cap == edits.cap &&
          again.second_cap.len == 0);
    CHECK(dialect == &gemini_dialect || str_equal(again.model, STR("other")));
    CHECK(dialect != &chat_dialect || again.wants_usage || !again.stream);
    buf_release(&texts);
    buf_release(&sent);
}

static void check_shedding(const struct request *request) {
    struct buf shed = {0};
    for (struct relic *relic = request->relics; relic; relic = relic->next)
        relic->is_unwanted = relic->kind >= RELIC_SIGNATURE;
    request_shed(request, &shed);
    CHECK(parse(json, buf_str(&shed)));
    buf_release(&shed);
}

static void check_translation(const struct dialect *from, const struct request *request,
                              const struct dialect *to, struct arena *arena) {
    struct destination destination = {to, request->body.len % 2 ? STR("claude-opus-5") : STR("gemini-2"),
                                      request->body.len % 64, true, true};
    struct legend legend = {0};
    struct buf out = {0};
    struct request translated;
    if (translate_request(from, parse(json, request->body), request, &destination, spare, &legend, &out,
                          &(struct fault){0}) &&
        read_request(to, buf_str(&out), arena, &translated)) {
        CHECK(translated.cap >= request->cap && !translated.runs_tools);
        check_splice(to, &translated, arena);
    }
    legend_release(&legend);
    buf_release(&out);
}

static void fuzz_request(const struct dialect *dialect, struct str input) {
    struct arena arena = {0};
    struct request request;
    if (json_read(json, input, (struct json_limits){128, 100000}, &(struct fault){0}) &&
        read_request(dialect, input, &arena, &request)) {
        struct prompt_count counted;
        struct tokenizer *tokenizer = tokenizer_new(ENCODING_O200K, false);
        CHECK(tokenizer &&
              dialect->count_prompt(parse(json, input), request.attachments, tokenizer, &counted) &&
              counted.most >= 0);
        tokenizer_free(tokenizer);
        check_splice(dialect, &request, &arena);
        check_shedding(&request);
        for (unsigned to = 0; to < DIALECT_COUNT; to++)
            if (to != dialect->id && can_translate(dialect, dialects[to]))
                check_translation(dialect, &request, dialects[to], &arena);
    }
    arena_release(&arena);
}

static void check_events(struct str events) {
    struct sse_reader reader;
    struct sse_block block;
    sse_reader_init(&reader, 1 << 24, NULL);
    while (sse_read(&reader, &events, &block) == SSE_BLOCK)
        CHECK(str_equal(block.data, STR("[DONE]")) || parse(json, block.data));
    sse_reader_fini(&reader);
}

static void check_error(const struct dialect *client, const struct json *error, struct str text) {
    struct complaint complaint;
    struct buf out = {0};
    complaint_read(&complaint, 0, error, text);
    client->write_error(&out, &complaint);
    CHECK(parse(spare, buf_str(&out)));
    complaint_fini(&complaint);
    buf_release(&out);
}

/* Each line is a message. Whatever they hold, the client gets valid JSON. */
static void interpret(const struct dialect *provider, const struct dialect *client, struct str input,
                      bool streams) {
    struct alias search = {STR("s"), .name = STR("s"), .kind = TOOL_SEARCH},
                 custom = {STR("c"), STR("n"), STR("c"), TOOL_CUSTOM, &search};
    struct legend legend = {.aliases = client == &responses_dialect ? &custom : NULL};
    struct envelope envelope = {0};
    struct buf marks = {0}, out = {0};
    struct interpreter interpreter = {provider, client,  &legend, &envelope,          &marks,
                                      spare,    1 << 20, streams, .wants_usage = true};
    struct reading reading = {.marks = &marks};
    bool translates = provider != client && can_translate(client, provider);
    while (input.len) {
        const struct json *message;
        struct str line = str_take_until(&input, '\n');
        enum message_kind kind = dialect_read_message(provider, json, line, &reading, &message);
        if (kind == MESSAGE_ERROR || kind == MESSAGE_UNREADABLE)
            check_error(client, message, line);
        else if (message && translates && !interpreter.problem)
            interpreter_take(&interpreter, message, &out);
    }
    for (unsigned bucket = 0; bucket < BUCKET_COUNT; bucket++)
        CHECK(reading.usage.tokens[bucket] >= 0);
    if (translates)
        interpreter_flush(&interpreter, &out);
    if (translates && !interpreter.problem) {
        interpreter_finish(&interpreter, &reading.usage, &out);
        CHECK(streams || parse(json, buf_str(&out)));
    }
    if (streams)
        check_events(buf_str(&out));
    interpreter_fini(&interpreter);
    reading_fini(&reading);
    buf_release(&marks);
    buf_release(&out);
}

void fuzz_dialect(struct str target, struct str input) {
    struct str name = str_take_until(&target, '-');
    size_t id = 0;
    while (dialect_names[id] && !str_equal(name, str_from(dialect_names[id])))
        id++;
    json = json ? json : json_reader_new();
    spare = spare ? spare : json_reader_new();
    CHECK(id < DIALECT_COUNT && json && spare);
    if (str_equal(target, STR("request")))
        fuzz_request(dialects[id], input);
    for (unsigned client = 0; str_equal(target, STR("reply")) && client <= DIALECT_MESSAGES; client++) {
        interpret(dialects[id], dialects[client], input, true);
        interpret(dialects[id], dialects[client], input, false);
    }
}
