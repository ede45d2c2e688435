/* Keeping a file's findings in the cache, by the places of their lines in its diff and not by their numbers,
 * so that they follow lines which only move. No code is kept.
 *
 * With the semantic cache on, a file's last review is also kept under its path, with a digest of each line
 * together with its neighbours. A later version's model is then shown only the lines whose digests are new.
 */
#include <stdlib.h>

#include "base/json_write.h"
#include "review/review.h"

enum {
    NEIGHBOURS = 3, /* on each side */
    VICINITY_BYTES = 16,
};

#define NOWHERE SIZE_MAX

static void add_line(struct digester *digester, const struct diff_line *line) {
    char kind = (char)line->kind;
    digester_add(digester, BYTES_OF(kind));
    digester_add_field(digester, line->text);
}

/* Without lines, it is the key of the file's lineage. */
static struct digest key_of(const struct review *review, const struct diff_file *diff, bool has_lines) {
    struct digester digester;
    digester_init(&digester);
    digester_add(&digester, BYTES_OF(review->basis));
    digester_add_field(&digester, diff->path);
    digester_add_field(&digester, has_lines ? str_from(change_names[diff->change]) : STR("lineage"));
    for (size_t i = 0; has_lines && i < diff->lines.count; i++) {
        digester_add(&digester,
                     i && diff->lines.at[i].hunk != diff->lines.at[i - 1].hunk ? STR("@") : STR(""));
        add_line(&digester, &diff->lines.at[i]);
    }
    return digester_finish(&digester);
}

static void write_vicinities(const struct diff_file *diff, struct buf *out) {
    const struct diff_line *lines = diff->lines.at;
    for (size_t i = 0; i < diff->lines.count; i++) {
        struct digester digester;
        digester_init(&digester);
        for (size_t near = i - MIN(i, NEIGHBOURS); near < MIN(i + 1 + NEIGHBOURS, diff->lines.count);
             near++) {
            digester_add(&digester, near == i ? STR("*") : STR(""));
            if (lines[near].hunk == lines[i].hunk)
                add_line(&digester, &lines[near]);
        }
        buf_append(out, (struct str){(const char *)digester_finish(&digester).bytes, VICINITY_BYTES});
    }
}

static bool keeps_lineage(const struct review *review) {
    const struct semantics *semantic = &review->terms.model->cache.semantic;
    return semantic->embedder.len && !semantic->is_shadow;
}

/* Store. A memo's answer is a line of JSON, and then any vicinities. */

static void put_memo(const struct review *review, const struct review_file *file, const struct digest *key,
                     const struct buf *answer) {
    int64_t now_ms = calendar_now_us() / 1000;
    struct memo *memo =
        answer->failure || (int64_t)answer->len > review->config->cache.max_entry_bytes
            ? NULL
            : memo_new(key,
                       (int64_t[MEMO_NUMBERS]){now_ms, now_ms + review->config->review.reuse_ms,
                                               file->pico_usd, file->tokens},
                       (struct str[MEMO_TEXTS]){review->key->parent->name,
                                                review->terms.model->name, [MEMO_ANSWER] = buf_str(answer)});
    if (memo)
        cache_put(review->cache, memo, review->cache_era);
    memo_drop(memo);
}

void reuse_store(const struct review *review, const struct review_file *file) {
    if (file->is_unfit || !review->config->review.reuse_ms)
        return;
    struct buf answer = {0};
    json_open(&answer, NULL, '[');
    for (const struct finding *finding = file->findings; finding; finding = finding->next) {
        json_open(&answer, NULL, '{');
        json_put_flag(&answer, "is_of_file", finding->file);
        if (finding->line) {
            json_put_count(&answer, "first", finding->line - file->diff->lines.at);
            json_put_count(&answer, "last", finding->last - file->diff->lines.at);
        }
        json_put_count(&answer, "claimed_line", finding->claimed_line);
        json_put_text(&answer, "quote", finding->quote);
        json_put_count(&answer, "severity", finding->severity);
        json_put_count(&answer, "category", finding->category);
        json_put_text(&answer, "message", finding->message);
        json_close(&answer, '}');
    }
    buf_append(&answer, STR("]\n"));
    put_memo(review, file, &file->key, &answer);
    if (keeps_lineage(review)) {
        struct digest lineage = key_of(review, file->diff, false);
        write_vicinities(file->diff, &answer);
        put_memo(review, file, &lineage, &answer);
    }
    buf_release(&answer);
}

/* Look up. */

struct moves {
    size_t *to; /* each earlier line's place now, or NOWHERE; NULL if every line is where it was */
    size_t count;
};

static const struct diff_line *line_at(const struct diff_file *diff, struct moves moves,
                                       const struct json *place) {
    size_t index = place ? (size_t)count_of(place) : NOWHERE;
    index = !moves.to ? index : index < moves.count ? moves.to[index] : NOWHERE;
    return index < diff->lines.count ? &diff->lines.at[index] : NULL;
}

static bool take_findings(struct review *review, struct review_file *file, const struct json *stored,
                          struct moves moves) {
    struct finding *kept = NULL, *doubted = NULL, **ends[] = {&kept, &doubted};
    JSON_EACH (each, stored) {
        struct finding *finding = arena_alloc(&review->arena, sizeof *finding);
        struct str text = json_keep_text(JSON_GET(each, "message"), &review->arena);
        if (!finding || !text.at)
            return false;
        const struct diff_line *first = line_at(file->diff, moves, JSON_GET(each, "first")),
                               *last = line_at(file->diff, moves, JSON_GET(each, "last"));
        bool is_whole = first && last && first <= last && first->hunk == last->hunk;
        *finding = (struct finding){json_is(JSON_GET(each, "is_of_file"), JSON_TRUE) ? file : NULL,
                                    first,
                                    is_whole ? last : first,
                                    count_of(JSON_GET(each, "severity")) % SEVERITIES,
                                    count_of(JSON_GET(each, "category")) % CATEGORIES,
                                    FOUND_EARLIER,
                                    text,
                                    count_of(JSON_GET(each, "claimed_line")),
                                    .quote = json_keep_text(JSON_GET(each, "quote"), &review->arena)};
        bool is_doubted = moves.to && !first;
        *ends[is_doubted] = finding;
        ends[is_doubted] = &finding->next;
    }
    file->findings = kept;
    file->doubted = doubted;
    return stored;
}

/* Each earlier line vouches for at most one of this version's. Returns how many are seen. */
static size_t match_lines(const struct diff_file *diff, struct str earlier, struct moves moves,
                          bool *is_seen) {
    struct buf now = {0};
    struct map unclaimed = {0}; /* by vicinity: a pointer to the `to` of the first such line */
    size_t *next_alike = malloc(moves.count * sizeof *next_alike), seen = 0;
    bool ok = next_alike;
    write_vicinities(diff, &now);
    for (size_t i = moves.count; ok && i--;) {
        struct str vicinity = {earlier.at + i * VICINITY_BYTES, VICINITY_BYTES};
        const size_t *later = map_get(&unclaimed, vicinity);
        moves.to[i] = NOWHERE;
        next_alike[i] = later ? (size_t)(later - moves.to) : NOWHERE;
        ok = map_put(&unclaimed, vicinity, &moves.to[i]);
    }
    for (size_t i = 0; ok && !now.failure && i < diff->lines.count; i++) {
        struct str vicinity = {now.at + i * VICINITY_BYTES, VICINITY_BYTES};
        size_t *to = map_take(&unclaimed, vicinity);
        if (!to)
            continue;
        *to = i;
        is_seen[i] = true;
        seen++;
        if (next_alike[to - moves.to] != NOWHERE)
            ok = map_put(&unclaimed, vicinity, &moves.to[next_alike[to - moves.to]]);
    }
    map_release(&unclaimed);
    buf_release(&now);
    free(next_alike);
    return ok ? seen : 0;
}

/* It is worth starting from if it covers half of the lines. */
static void start_from(struct review *review, struct review_file *file, const struct json *stored,
                       struct str vicinities) {
    size_t count = file->diff->lines.count;
    struct moves moves = {.count = vicinities.len / VICINITY_BYTES};
    bool *is_seen = arena_alloc(&review->arena, count);
    moves.to = moves.count && is_seen ? malloc(moves.count * sizeof *moves.to) : NULL;
    size_t seen = moves.to ? match_lines(file->diff, vicinities, moves, is_seen) : 0;
    if (2 * seen >= count && seen < count && take_findings(review, file, stored, moves)) {
        file->is_seen = is_seen;
        file->reason = STR("only what changed since its last review was sent");
    }
    free(moves.to);
}

void reuse_look_up(struct review *review, struct review_file *file, struct json_reader *json) {
    struct freshness freshness = {calendar_now_us() / 1000, review->config->review.reuse_ms};
    if (review->request.is_fresh)
        freshness.max_age_ms = review->asked_ms ? MAX(freshness.now_ms - review->asked_ms, 0) : 0;
    struct digest lineage = key_of(review, file->diff, false);
    file->key = key_of(review, file->diff, true);
    struct memo *same = cache_find(review->cache, &file->key, freshness),
                *memo = same || !keeps_lineage(review) || review->request.is_fresh
                            ? same
                            : cache_find(review->cache, &lineage, freshness);
    if (!memo)
        return;
    struct str rest = memo->texts[MEMO_ANSWER];
    const struct json *stored =
        json_read(json, str_take_until(&rest, '\n'), JSON_REPLY_LIMITS, &(struct fault){0});
    if (!same) {
        start_from(review, file, stored, rest);
    } else if (take_findings(review, file, stored, (struct moves){0})) {
        file->status = FILE_CACHED;
        review->saved.in[UNIT_USD] += memo->numbers[MEMO_PICO_USD];
        review->saved.in[UNIT_TOKENS] += memo->numbers[MEMO_TOKENS];
    }
    memo_drop(memo);
}
