/* Editing a request where it lies. */
#include <sys/param.h>

#include "dialect/carry.h"
#include "dialect/request.h"

/* `text` goes in place of `span`, which may be empty. */
struct splice {
    struct str span, text;
};

/* The span of a member that is not the first, with the comma before it. */
static struct str with_comma(struct str member) {
    const char *start = member.at;
    while (*start != ',')
        start--;
    return str_between(start, str_end(member));
}

static size_t cut_into_pieces(struct str body, struct splice *splices, size_t count, struct str *pieces) {
    for (size_t i = 1; i < count; i++) {
        for (size_t j = i; j > 0 && splices[j].span.at < splices[j - 1].span.at; j--) {
            struct splice later = splices[j - 1];
            splices[j - 1] = splices[j];
            splices[j] = later;
        }
    }
    const char *done = body.at;
    for (size_t i = 0; i < count; i++) {
        pieces[2 * i] = str_between(done, splices[i].span.at);
        pieces[2 * i + 1] = splices[i].text;
        done = str_end(splices[i].span);
    }
    pieces[2 * count] = str_between(done, str_end(body));
    return 2 * count + 1;
}

size_t request_splice(const struct request *request, const struct edits *edits, struct buf *texts,
                      struct str pieces[REQUEST_MOST_PIECES]) {
    /* Where two start at one place, the empty one must be listed first. */
    struct splice splices[REQUEST_MOST_PIECES / 2];
    size_t count = 0;
    if (request->model_value.len)
        splices[count++] = (struct splice){request->model_value, edits->quoted_model};
    if (edits->asks_usage && request->usage_text.len)
        splices[count++] = (struct splice){request->usage_value, request->usage_text};
    if (edits->cap) {
        size_t start = texts->len;
        buf_append(texts, request->cap_site.before);
        buf_append(texts, STR("\""));
        buf_append(texts, str_from(edits->cap_name));
        buf_append(texts, STR("\":"));
        buf_append_decimal(texts, (uint64_t)edits->cap);
        buf_append(texts, request->cap_site.after);
        splices[count++] = (struct splice){request->cap_site.span, str_after(buf_str(texts), start)};
        if (request->second_cap.len)
            splices[count++] = (struct splice){with_comma(request->second_cap), STR("")};
    }
    for (size_t i = 0; i < MOST_THINKING_BUDGETS && edits->lowers_thinking; i++) {
        /* Anthropic wants it below the cap, and no lower than this. The rest is left for the answer. */
        int64_t lowered = MIN(MAX(edits->cap * 3 / 4, LEAST_THINKING_BUDGET), edits->cap - 1), asked;
        if (str_to_count(request->thinking_values[i], &asked) && asked > lowered) {
            size_t start = texts->len;
            buf_append_decimal(texts, (uint64_t)lowered);
            splices[count++] = (struct splice){request->thinking_values[i], str_after(buf_str(texts), start)};
        }
    }
    return cut_into_pieces(request->body, splices, count, pieces);
}

/* After a value is left out, one comma must be too: the one that follows it, or else the one before. */
static struct str close_gap(struct buf *out, struct str rest) {
    rest = str_trim(rest);
    if (str_take_prefix(&rest, STR(",")))
        return rest;
    out->len = str_trim(buf_str(out)).len;
    out->len -= out->len && out->at[out->len - 1] == ',';
    return rest;
}

static bool empties_holder(const struct relic *first) {
    size_t gone = 0;
    const char *last = NULL;
    for (const struct relic *relic = first;
         relic && relic->span.at >= first->span.at && relic->span.at < str_end(first->holder);
         relic = relic->next) {
        gone += relic->is_unwanted && relic->span.at != last;
        last = relic->is_unwanted ? relic->span.at : last;
    }
    return gone >= first->holder_spans;
}

void request_shed(const struct request *request, struct buf *out) {
    struct str rest = request->body;
    for (const struct relic *relic = request->relics; relic; relic = relic->next) {
        if (!relic->is_unwanted)
            continue;
        struct str span = relic->holder.len && empties_holder(relic) ? relic->holder : relic->span;
        if (span.at < rest.at) /* it has gone with one that held it */
            continue;
        buf_append(out, str_between(rest.at, span.at));
        rest = str_between(str_end(span), str_end(rest));
        if (relic->kind == RELIC_CALL_ID)
            call_id_write(out, relic->value);
        else if (relic->replacement.len)
            buf_append(out, relic->replacement);
        else
            rest = close_gap(out, rest);
    }
    buf_append(out, rest);
}
