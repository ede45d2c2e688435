#include "cache/guard_reader.h"

#include "base/check.h"
#include "cache/guard_language.h"

static bool is_comparative(struct str form) {
    return form.len > 4 && str_equal(str_after(form, form.len - 2), STR("er"));
}

/* "Is it refundable" is "can it be refunded". */
static struct str as_predicate(struct str form) {
    static const char *const meanings[][2] = {
        {"refundable", "can refunded"},   {"transferable", "can transferred"},
        {"enforceable", "can enforced"},  {"returnable", "can returned"},
        {"recyclable", "can recycled"},   {"reusable", "can reused"},
        {"curable", "can cured"},         {"treatable", "can treated"},
        {"reversible", "can reversed"},   {"repairable", "can repaired"},
        {"preventable", "can prevented"}, {"compostable", "can composted"}};
    for (size_t i = 0; i < COUNT_OF(meanings); i++)
        if (str_is_among(form, meanings[i][0]))
            return str_from(meanings[i][1]);
    return form;
}

/* Unlike "school" or "work", these are never where someone is going. */
static bool is_future_verb(struct str form) {
    return str_is_among(form, "be get have make take need cost hurt harm affect damage ruin break cause help "
                              "change lose die happen fit kill void lower raise");
}

/* "once an hour", of three words or more */
static bool is_frequency(const struct str *forms) {
    return str_is_among(forms[1], "a an") &&
           str_is_among(forms[2], "second minute hour day night week fortnight month quarter season term "
                                  "semester year decade");
}

struct str reader_sense(const struct reader *r, const struct str *forms, size_t count) {
    struct str form = r->token->text;
    if (str_is_among(form, "do does") && r->next->kind == TOKEN_PAUSE && r->clause.terms &&
        r->last_part != PART_SPEAKER)
        return STR("perform");
    bool asks_what_is =
        r->clause.is_open_question && !r->gist->has_do && r->clause.terms && !r->gist->speakers;
    if (asks_what_is && str_equal(form, STR("for")) && r->next->kind == TOKEN_PAUSE)
        return STR("purpose");
    if (str_equal(form, STR("though")) && r->next->kind == TOKEN_PAUSE && !r->gist->is_about_wording)
        return STR("anyway");
    /* "when you buy a house" is anyone, but "when you ship my order" is not. */
    if (str_equal(form, STR("you")) && r->role && str_equal(r->role->text, STR("when")) && !r->has_speaker)
        return STR("i");
    if (str_equal(form, STR("then")) && r->clause.terms && r->last_part == PART_NONE && r->clause.has_be &&
        is_comparative(r->token[-1].text))
        return STR("than");
    if (str_equal(form, STR("once")) && count > 2 && !is_frequency(forms) &&
        (str_is_among(forms[1], "i it they the a an my you their we") ||
         (!r->clause.words && !str_is_among(forms[1], "per every each more again upon or daily weekly"))))
        return STR("after");
    if (str_equal(form, STR("like")) && !r->clause.words && r->next->kind == TOKEN_PAUSE &&
        !r->gist->is_about_wording)
        return STR("");
    if (str_equal(form, STR("when")) && r->clause.terms && r->next->kind == TOKEN_PAUSE)
        return STR("whenq");
    if (asks_what_is && str_equal(form, STR("used")) && count == 2 && str_equal(forms[1], STR("for")))
        return STR("");
    /* "Is the update going to break it", whose "to" then has no part. */
    if (str_equal(form, STR("going")) && r->clause.has_be && r->clause.is_question && !r->clause.is_past &&
        count > 2 && str_equal(forms[1], STR("to")) && is_future_verb(forms[2]))
        return STR("will");
    if (str_equal(form, STR("to")) && r->last_part == PART_MODAL &&
        str_equal(r->token[-1].text, STR("going")))
        return STR("");
    if (r->clause.has_be && r->clause.terms && r->last_part == PART_NONE &&
        (r->next->kind == TOKEN_PAUSE || token_is_part(r->next, PART_MARKER)))
        form = as_predicate(form);
    /* "Keep it from rusting", but not "keep mail from my bank". */
    if (str_is_among(form, "stop keep"))
        for (size_t i = 2; i < count; i++)
            if (str_equal(forms[i], STR("from")) &&
                form_ends_with(turn_token(r->turn, (size_t)(r->token - r->turn->tokens) + i + 1)->text,
                               STR("ing")))
                return STR("prevent");
    return form;
}

bool reader_sees_identifier(const struct reader *r, const struct term *term) {
    if (term->is_light)
        return false;
    if (r->gist->count > 1 && !r->overflowed && !term->role &&
        str_is_among(
            term[-1].text,
            "called named function method variable keyword git docker npm pip kubectl systemctl apt"))
        return r->last_part == PART_NONE;
    if (r->last_part == PART_ARTICLE && token_traits(r->next) & TRAIT_NAMING)
        return true;
    return r->clause.is_open_question && r->last_part != PART_ARTICLE && r->gist->has_do &&
           str_is_among(r->next->text, "do mean return");
}

bool reader_sees_courtesy(const struct reader *r, struct str form) {
    if (!r->clause.words)
        return !token_is_part(r->next, PART_MARKER);
    if (r->gist->is_about_wording || r->role || r->last_part == PART_ARTICLE)
        return false;
    return str_equal(form, STR("please")) ||
           (r->next->kind == TOKEN_PAUSE && str_is_among(form, "thanks cheers"));
}

bool reader_sees_embedded_question(const struct reader *r) {
    return !r->clause.words && r->token > r->turn->tokens &&
           str_is_among(r->token[-1].text,
                        "know me wondering wonder curious ask check sure unsure idea out understand");
}

bool reader_sees_new_clause(const struct reader *r, const struct str *forms, size_t count) {
    if (count < 2 || !r->clause.terms || r->role || r->gist->is_about_wording)
        return false;
    /* Before a noun it may mean "except". */
    if (str_equal(forms[0], STR("but")))
        return str_is_among(forms[1], "i we there they he she") ||
               (str_equal(forms[1], STR("it")) && count > 2);
    if (str_equal(forms[0], STR("and")) && str_is_among(forms[1], "want need") && count > 2 &&
        str_is_among(forms[2], "to a an"))
        return r->clause.has_i && r->clause.has_auxiliary && !r->clause.is_question &&
               !r->gist->is_conditional;
    return str_is_among(forms[0], "and so") && str_is_among(forms[1], "i we it there they he she") &&
           (r->clause.has_auxiliary || r->clause.is_past || r->clause.has_i) && !r->clause.is_question &&
           !r->gist->is_conditional;
}
