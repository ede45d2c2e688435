/* What the semantic cache asks of an embedder and a judge, and what it makes of their replies. No I/O. */
#ifndef WEIR_CACHE_QUESTIONS_H
#define WEIR_CACHE_QUESTIONS_H

#include "base/json.h"

/* Each appends the body of a request. Texts to embed are cut to `most_bytes`. */
void question_embed(struct buf *out, struct str model, const struct str *texts, size_t count,
                    size_t most_bytes);
void question_same_request(struct buf *out, struct str judge, struct str a, struct str b);
void question_same_answer(struct buf *out, struct str judge, struct str request, const struct str answers[2]);

enum opinion {
    OPINION_NONE,
    OPINION_YES,
    OPINION_NO,
};

/* Of the judge's reply, which may be NULL. */
enum opinion opinion_of_judge(const struct json *reply);

/* Whether two answers agree, by the reply that embeds them and by their numbers. */
enum opinion opinion_of_embedder(const struct json *reply, const struct str answers[2]);

#endif
