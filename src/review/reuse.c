/* Keeping a file's findings in the cache, by the places of their lines in its diff and not by their numbers,
 * so that they follow lines which only move. No code is kept.
 *
 * A file that has changed is still spared the stanzas that are as they were, if the model found nothing in
 * them. One that had a finding is sent again, since the fix may be anywhere in the file.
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
    STANZA_BYTES = 1024, /* the least but for a file's last, so that a small change is seen whole */
};

#define NOWHERE SIZE_MAX

static void add_line(struct digester *digester, const struct diff_line *line) {
    char kind = (char)line->kind;
    digester_add(digester, BYTES_OF(kind));
    digester_add_field(digester, line->text);
}

static struct digest key_of(const struct review *review, const struct diff_file *diff, struct str kind,
                            size_t first, size_t end) {
    struct digester digester;
    digester_init(&digester);
    digester_add(&digester, BYTES_OF(review->basis));
    digester_add_field(&digester, diff->path);
    digester_add_field(&digester, kind);
    digester_add_field(&digester, str_from(first < end ? change_names[diff->change] : ""));
    for (size_t i = first; i < end; i++) {
        digester_add(&digester,
                     i > first && diff->lines.at[i].hunk != diff->lines.at[i - 1].hunk ? STR("@") : STR(""));
        add_line(&digester, &diff->lines.at[i]);
    }
    return digester_finish(&digester);
}

static struct digest lineage_of(const struct review *review, const struct diff_file *diff) {
    return key_of(review, diff, STR("lineage"), 0, 0);
}

/* A hunk draws its lot from its opening lines, and ends a stanza if it has more bytes than that. So an edit
 * seldom moves a cut, and the cuts after one that does move soon fall where they did. */
static size_t end_of_stanza(const struct diff_file *diff, size_t first) {
    const struct diff_line *lines = diff->lines.at;
    size_t end = first;
    for (size_t bytes = 0; end < diff->lines.count;) {
        struct digester opening;
        size_t hunk = end, hunk_bytes = 0;
        digester_init(&opening);
        for (; end < diff->lines.count && lines[end].hunk == lines[hunk].hunk; end++) {
            hunk_bytes += lines[end].text.len + 1;
            if (end < hunk + NEIGHBOURS)
                add_line(&opening, &lines[end]);
        }
        struct digest lot = digester_finish(&opening);
        bytes += hunk_bytes;
        if (bytes >= STANZA_BYTES && hunk_bytes > (size_t)(lot.bytes[0] << 8 | lot.bytes[1]) % STANZA_BYTES)
            break;
    }
    return end;
}

/* For want of memory it has none, and so none is reused or kept. */
static void cut_into_stanzas(struct review *review, struct review_file *file) {
    struct buf list = {0};
    for (struct stanza stanza = {0}; (stanza.first = stanza.end) < file->diff->lines.count;) {
        stanza.end = end_of_stanza(file->diff, stanza.first);
        stanza.key = key_of(review, file->diff, STR("stanza"), stanza.first, stanza.end);
        buf_append(&list, BYTES_OF(stanza));
    }
    struct str kept = arena_keep(&review->arena, &list);
    struct stanza *stanzas = (void *)kept.at;
    size_t count = kept.len / sizeof *stanzas;
    struct map by_key = {0};
    bool ok = stanzas;
    for (size_t i = 0; ok && i < count; i++) {
        struct stanza *twin = map_get(&by_key, BYTES_OF(stanzas[i].key));
        if (twin)
            twin->has_twin = stanzas[i].has_twin = true;
        else
            ok = map_put(&by_key, BYTES_OF(stanzas[i].key), &stanzas[i]);
    }
    map_release(&by_key);
    file->stanzas.at = stanzas;
    file->stanzas.count = ok ? count : 0;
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

/* Store. A file's memo has a line of JSON, and then any vicinities. A stanza's has one word. */

#define CLEAN STR("clean")

/* It stands for the share of the file's cost that so many of its lines have. */
static void put_memo(const struct review *review, const struct review_file *file, const struct digest *key,
                     size_t lines, struct str answer) {
    int64_t now_ms = calendar_now_us() / 1000,
            pico_usd = saturate((int128)file->pico_usd * lines / file->diff->lines.count),
            tokens = saturate((int128)file->tokens * lines / file->diff->lines.count);
    struct memo *memo =
        (int64_t)answer.len > review->config->cache.max_entry_bytes
            ? NULL
            : memo_new(
                  key,
                  (int64_t[MEMO_NUMBERS]){now_ms, now_ms + review->config->review.reuse_ms, pico_usd, tokens},
                  (struct str[MEMO_TEXTS]){review->key->parent->name,
                                           review->terms.model->name, [MEMO_ANSWER] = answer});
    if (memo)
        cache_put(review->cache, memo, review->cache_era);
    memo_drop(memo);
}

static int compare_place(const void *place, const void *member) {
    const struct stanza *stanza = member;
    size_t index = *(const size_t *)place;
    return index < stanza->first ? -1 : index >= stanza->end;
}

/* One that is not clean is kept too, to replace an earlier review's word that it was. A note may be about any
 * that was sent. Twins share a key, so a clean one would vouch for the other. */
static void store_stanzas(const struct review *review, const struct review_file *file) {
    bool has_note = false;
    for (const struct finding *finding = file->findings; finding; finding = finding->next) {
        size_t index = finding->line ? (size_t)(finding->line - file->diff->lines.at) : NOWHERE;
        struct stanza *stanza =
            bsearch(&index, file->stanzas.at, file->stanzas.count, sizeof *stanza, compare_place);
        has_note |= !stanza;
        if (stanza)
            stanza->has_finding = true;
    }
    ARRAY_EACH (stanza, file->stanzas)
        if (!stanza->is_reused || stanza->has_finding)
            put_memo(review, file, &stanza->key, stanza->end - stanza->first,
                     stanza->has_finding || has_note || stanza->has_twin ? STR("doubted") : CLEAN);
}

void reuse_store(const struct review *review, const struct review_file *file) {
    if (file->is_unfit || !review->config->review.reuse_ms)
        return;
    if (file->stanzas.count)
        store_stanzas(review, file);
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
    if (!answer.failure)
        put_memo(review, file, &file->key, file->diff->lines.count, buf_str(&answer));
    if (keeps_lineage(review)) {
        struct digest lineage = lineage_of(review, file->diff);
        write_vicinities(file->diff, &answer);
        if (!answer.failure)
            put_memo(review, file, &lineage, file->diff->lines.count, buf_str(&answer));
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

static void take_cost(struct review_file *file, const struct memo *memo) {
    file->pico_usd += memo->numbers[MEMO_PICO_USD];
    file->tokens += memo->numbers[MEMO_TOKENS];
}

static void take_memo(struct review *review, struct review_file *file, const struct digest *key,
                      struct freshness freshness, struct json_reader *json) {
    struct memo *memo = cache_find(review->cache, key, freshness);
    if (!memo)
        return;
    struct str rest = memo->texts[MEMO_ANSWER];
    const struct json *stored =
        json_read(json, str_take_until(&rest, '\n'), JSON_REPLY_LIMITS, &(struct fault){0});
    if (key != &file->key) {
        start_from(review, file, stored, rest);
    } else if (take_findings(review, file, stored, (struct moves){0})) {
        file->status = FILE_CACHED;
        take_cost(file, memo);
    }
    memo_drop(memo);
}

/* If every stanza is known but the file is not, one has gone or moved. The rest may have leant on it, so
 * they are all sent. */
static void take_stanzas(struct review *review, struct review_file *file, struct freshness freshness) {
    size_t reused = 0, known = 0;
    ARRAY_EACH (stanza, file->stanzas) {
        struct memo *memo = stanza->has_twin ? NULL : cache_find(review->cache, &stanza->key, freshness);
        stanza->is_reused = memo && str_equal(memo->texts[MEMO_ANSWER], CLEAN);
        reused += stanza->is_reused;
        known += memo != NULL;
        if (stanza->is_reused)
            take_cost(file, memo);
        memo_drop(memo);
    }
    if (reused && known < file->stanzas.count)
        file->is_seen = arena_alloc(&review->arena, file->diff->lines.count);
    if (!file->is_seen) {
        reuse_forgo(file);
        return;
    }
    ARRAY_EACH (stanza, file->stanzas)
        for (size_t i = stanza->first; i < stanza->end; i++)
            file->is_seen[i] = stanza->is_reused;
    file->reason = STR("hunks that are unchanged since a review found nothing in them were not sent again");
}

void reuse_look_up(struct review *review, struct review_file *file, struct json_reader *json) {
    struct freshness freshness = {calendar_now_us() / 1000, review->config->review.reuse_ms};
    if (review->request.is_fresh)
        freshness.max_age_ms = review->asked_ms ? MAX(freshness.now_ms - review->asked_ms, 0) : 0;
    file->key = key_of(review, file->diff, STR("file"), 0, file->diff->lines.count);
    take_memo(review, file, &file->key, freshness, json);
    if (file->status == FILE_CACHED)
        return;
    cut_into_stanzas(review, file);
    if (review->request.is_fresh)
        return;
    if (keeps_lineage(review)) {
        struct digest lineage = lineage_of(review, file->diff);
        take_memo(review, file, &lineage, freshness, json);
    }
    if (!file->is_seen)
        take_stanzas(review, file, freshness);
}

void reuse_forgo(struct review_file *file) {
    *file = (struct review_file){file->diff, FILE_PENDING, .key = file->key, .stanzas = file->stanzas};
    ARRAY_EACH (stanza, file->stanzas)
        stanza->is_reused = false;
}

int64_t reuse_count_lines(const struct review_file *file) {
    int64_t count = file->status == FILE_CACHED ? file->diff->added + file->diff->removed : 0;
    for (size_t i = 0; file->is_seen && i < file->diff->lines.count; i++)
        count += file->is_seen[i] && file->diff->lines.at[i].kind != LINE_KEPT;
    return count;
}
