/* Deciding what becomes of each file, and which calls to make. */
#include <inttypes.h>

#include "review/review.h"
#include "review/skips.h"

enum {
    LINE_TOKENS = 4,   /* for its number, its mark and its end */
    FRAME_TOKENS = 32, /* around the messages */
    LEAST_CODE_TOKENS = 50,
};

const char *const severity_names[] = {"info", "warning", "error", NULL};
const char *const category_names[] = {"security", "correctness", "architecture", "performance", NULL};
const char *const file_status_names[] = {"reviewed", "cached", "skipped", "failed", "pending", NULL};

struct planner {
    struct review *review;
    struct tokenizer *tokenizer;
    struct buf text, pieces;
    int64_t shared_tokens; /* that every part has */
    int64_t room;          /* in a part, for its pieces */
    int64_t most_room;     /* for a piece that is one long line */
    bool has_failed;
};

static int64_t count(struct planner *planner, struct str padded) {
    int64_t tokens = padded.len ? tokenizer_count(planner->tokenizer, padded) : 0;
    planner->has_failed |= tokens < 0;
    return tokens;
}

static int64_t count_and_clear(struct planner *planner) {
    planner->has_failed |= planner->text.failure != BUF_OK;
    int64_t tokens = count(planner, buf_str(&planner->text));
    planner->text.len = 0;
    return tokens;
}

static bool size_up_prompt(struct planner *planner, struct fault *fault) {
    struct review *review = planner->review;
    const struct terms *terms = &review->terms;
    prompt_write_instructions(review, &planner->text);
    prompt_write_context(review, &planner->text);
    buf_append(&planner->text, prompt_schema);

    struct digester digester;
    struct str grounds[] = {review->key->parent->name, BYTES_OF(terms->model->identity),
                            buf_str(&planner->text), review->request.dependencies};
    digester_init(&digester);
    for (size_t i = 0; i < COUNT_OF(grounds); i++)
        digester_add_field(&digester, grounds[i]);
    review->basis = digester_finish(&digester);

    planner->shared_tokens = FRAME_TOKENS + count_and_clear(planner);
    planner->most_room =
        saturate((int128)terms->input_room * WHOLE_SHARE / terms->margin) - planner->shared_tokens;
    planner->room = MIN(review->config->review.part_tokens, planner->most_room);
    return planner->room >= LEAST_CODE_TOKENS || terms->is_simulated ||
           FAIL_FIELD(fault, "context",
                      "The instructions, rules and context come to %" PRId64
                      " tokens, which leaves no room for code in a call of %" PRId64 ".",
                      planner->shared_tokens, terms->input_room);
}

/* Every piece has it, so earlier findings that would crowd out the code are no place to start from. */
static int64_t count_heading(struct planner *planner, struct review_file *file) {
    prompt_write_heading(file, &planner->text);
    int64_t tokens = count_and_clear(planner) + LINE_TOKENS;
    if (!file->is_seen || tokens <= planner->room / 4)
        return tokens;
    reuse_forgo(file);
    return count_heading(planner, file);
}

/* A piece that is too large ends at the last hunk to start in its second half, or else where it must. */
static void cut_into_pieces(struct planner *planner, struct review_file *file) {
    const struct diff_line *lines = file->diff->lines.at;
    size_t count_before = planner->pieces.len;
    int64_t heading_tokens = count_heading(planner, file);
    struct piece piece = {file, .tokens = heading_tokens}, at_hunk = {0};
    while (piece.end < file->diff->lines.count) {
        size_t i = piece.end;
        bool is_seen = file->is_seen && file->is_seen[i],
             starts_hunk = i && lines[i].hunk != lines[i - 1].hunk;
        int64_t tokens = is_seen ? 0 : count(planner, lines[i].text) + LINE_TOKENS + starts_hunk;
        if (heading_tokens + tokens > planner->most_room) {
            planner->pieces.len = count_before;
            file->status = FILE_FAILED;
            file->reason = STR("it has a line that is too long for the model");
            return;
        }
        at_hunk = starts_hunk && piece.tokens > planner->room / 2 ? piece : at_hunk;
        if (tokens && piece.tokens + tokens > planner->room && piece.tokens > heading_tokens) {
            piece = at_hunk.file ? at_hunk : piece;
            buf_append(&planner->pieces, BYTES_OF(piece));
            piece = (struct piece){file, piece.end, piece.end, heading_tokens};
            at_hunk.file = NULL;
        } else {
            piece.tokens += tokens;
            piece.end++;
        }
    }
    if (piece.tokens > heading_tokens)
        buf_append(&planner->pieces, BYTES_OF(piece));
    file->pieces_left = (planner->pieces.len - count_before) / sizeof piece;
}

static void pack_into_parts(struct planner *planner) {
    struct review *review = planner->review;
    size_t piece_count = planner->pieces.len / sizeof(struct piece);
    struct piece *pieces = (void *)arena_keep(&review->arena, &planner->pieces).at;
    struct part *part = NULL;
    review->parts.at = arena_alloc(&review->arena, piece_count * sizeof *part);
    planner->has_failed |= !pieces || !review->parts.at;
    for (size_t i = 0; i < piece_count && !planner->has_failed; i++) {
        if (!part || part->input_tokens + pieces[i].tokens > planner->room) {
            part = &review->parts.at[review->parts.count++];
            part->pieces.at = &pieces[i];
        }
        part->pieces.count++;
        part->input_tokens += pieces[i].tokens;
    }
    ARRAY_EACH (each, review->parts)
        each->input_tokens =
            howmany((each->input_tokens + planner->shared_tokens) * review->terms.margin, WHOLE_SHARE);
}

static void plan_files(struct planner *planner, struct json_reader *json) {
    struct review *review = planner->review;
    struct buf patterns = {0};
    ARRAY_EACH (pattern, review->config->review.ignore)
        buf_append(&patterns, BYTES_OF(*pattern));
    ARRAY_EACH (pattern, review->request.ignore)
        buf_append(&patterns, BYTES_OF(*pattern));
    review->files.at =
        arena_alloc(&review->arena, review->request.change.files.count * sizeof *review->files.at);
    planner->has_failed |= patterns.failure || !review->files.at;
    for (size_t i = 0; i < review->request.change.files.count && !planner->has_failed; i++) {
        struct review_file *file = &review->files.at[review->files.count++];
        file->diff = &review->request.change.files.at[i];
        const char *reason = skip_reason(file->diff, (void *)patterns.at, patterns.len / sizeof(struct str));
        file->reason = str_from(!reason && review->terms.is_simulated
                                    ? "no model reviewed it, as the model is only simulated"
                                    : reason);
        file->status = file->reason.len ? FILE_SKIPPED : FILE_PENDING;
        if (!reason && file->diff->is_withheld) {
            file->status = FILE_FAILED;
            file->reason = STR(WITHHELD_REASON);
        }
        if (file->status == FILE_PENDING)
            reuse_look_up(review, file, json);
        if (file->status == FILE_PENDING)
            cut_into_pieces(planner, file);
        if (file->status != FILE_FAILED) {
            review->saved.in[UNIT_USD] += file->pico_usd;
            review->saved.in[UNIT_TOKENS] += file->tokens;
        }
    }
    buf_release(&patterns);
}

bool review_plan(struct review *review, struct str kept, struct fault *fault) {
    struct json_reader *json = json_reader_new();
    struct planner planner = {review, .tokenizer = tokenizer_new(ENCODING_O200K, false)};
    const struct json *body = (json && planner.tokenizer) || FAIL_NO_MEMORY(fault)
                                  ? json_read(json, kept, JSON_REPLY_LIMITS, fault)
                                  : NULL;
    bool ok = body && review_request_read(body, &review->arena, &review->request, fault) &&
              terms_settle(review, fault) && size_up_prompt(&planner, fault);
    if (ok) {
        review->cache_era = cache_era(review->cache, review->key->parent->name);
        plan_files(&planner, json);
        pack_into_parts(&planner);
    }
    buf_release(&planner.text);
    tokenizer_free(planner.tokenizer);
    json_reader_free(json);
    return ok && (!planner.has_failed || FAIL_NO_MEMORY(fault));
}

void review_fini(struct review *review) {
    arena_release(&review->arena);
}
