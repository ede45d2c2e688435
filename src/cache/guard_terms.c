#include "cache/guard_terms.h"

#include "base/check.h"
#include "cache/guard_clauses.h"
#include "cache/guard_language.h"
#include "cache/guard_reader.h"

enum {
    MOST_PHRASE_WORDS = 7
};

static const struct word unlisted;
static const struct token ending = {.kind = TOKEN_PAUSE};

static struct term *add_term(struct reader *r, struct str text) {
    struct gist *gist = r->gist;
    size_t at = (size_t)(r->token - r->turn->tokens);
    r->overflowed |= gist->count == GUARD_MOST_TOKENS;
    struct term *term = r->overflowed ? &r->spare : &gist->terms[gist->count++];
    *term = (struct term){
        .text = text,
        .token = r->token,
        .before = turn_token(r->turn, at - 1),
        .after = turn_token(r->turn, at + 1),
        .word = &unlisted,
        .role = r->role,
        .starts_clause = !r->clause.terms,
        .has_own_subject = r->clause.follows_i,
        .link = r->clause.follows_i ? r->clause.link : LINK_NONE,
        .is_asked = r->clause.is_question,
        .clause = r->clauses,
    };
    r->clause.follows_i = false;
    r->clause.terms += !r->overflowed;
    r->role = NULL;
    return term;
}

static void add_literal(struct reader *r, struct str text) {
    struct term *term = add_term(r, text);
    term->is_literal = term->is_strict = true;
    r->clause.words++;
    r->last_part = PART_NONE;
}

/* A marker that no term follows is itself a term: "turn it on", "who is it from". */
static void settle_role(struct reader *r) {
    const struct word *role = r->role;
    r->role = NULL;
    if (!role)
        return;
    struct term *term = add_term(r, role->text);
    words_stem(role->text, &term->stem);
    term->is_light = str_is_among(role->text, "at of in for about with");
}

static void note_tense(struct reader *r) {
    struct clause *clause = &r->clause;
    struct gist *gist = r->gist;
    /* "After it has cooled" is only earlier than the rest. */
    if (clause->terms && term_has_role(&gist->terms[gist->count - clause->terms], "after") &&
        !clause->is_question && !clause->has_past_auxiliary)
        clause->is_past = false;
    enum tense tense = !clause->is_past                                    ? TENSE_OTHER
                       : clause->is_question || clause->has_past_auxiliary ? TENSE_PAST
                                                                           : TENSE_NARRATED;
    for (size_t i = gist->count - clause->terms; i < gist->count; i++) {
        gist->terms[i].tense = tense;
        gist->terms[i].is_standing = clause->has_auxiliary && !clause->is_past;
    }
    gist->moods[MOOD_PAST] += clause->is_past;
    gist->asks_of_past |= clause->is_past && clause->is_question;
}

static void end_clause(struct reader *r) {
    struct gist *gist = r->gist;
    struct term *first = gist->terms + gist->count - r->clause.terms, *end = gist->terms + gist->count;
    if (first < end && end[-1].is_passive && r->role && str_equal(r->role->text, STR("by")) &&
        gist->moods[MOOD_WHO]) {
        r->role = NULL; /* "who was it painted by" */
        end[-1].is_passive = false;
        clause_rotate(first, end - 1, end);
    }
    if (r->clause.sought_at && r->clause.sought_at < r->clause.terms &&
        str_starts_with(r->token->text, STR("?")))
        clause_front_sought(first, first + r->clause.sought_at, end);
    clause_make_active(first, end);
    settle_role(r);
    note_tense(r);
    r->clauses++;
    r->clause = (struct clause){0};
    r->last_part = PART_NONE;
}

/* Forgets what was read since the last pause, if it was like "sorry for the silly question". */
static void read_pause(struct reader *r) {
    struct gist *gist = r->gist;
    bool may_be_chatter = !r->clause.is_open_question && !r->is_after_colon && !gist->is_about_wording;
    end_clause(r);
    size_t chatter = 0, light = 0;
    for (const struct term *term = gist->terms + r->mark.count; term < gist->terms + gist->count; term++) {
        bool is_chatter = term->word->traits & TRAIT_CHATTER && !term->is_name;
        chatter += is_chatter;
        light += !is_chatter && term->is_light;
    }
    if (may_be_chatter && chatter && chatter + light == gist->count - r->mark.count) {
        gist->count = r->mark.count;
        memcpy(gist->moods, r->mark.moods, sizeof gist->moods);
    }
    r->mark.count = gist->count;
    memcpy(r->mark.moods, gist->moods, sizeof gist->moods);
}

/* How many are wanted shows in the noun after "write" or "list", and in the one after a superlative. */
static void note_number(struct reader *r, struct term *term) {
    struct str form = term->text;
    term->is_plural = (form.at[form.len - 1] == 's' && !str_equal(form, stem_str(&term->stem))) ||
                      str_is_among(form, "children people men women advice guidance");
    r->clause.is_counting &= !term->role && !str_equal(form, STR("that"));
    term->is_counted = r->clause.is_counting;
    bool is_superlative =
        r->last_part == PART_ARTICLE && form.len > 5 && str_equal(str_after(form, form.len - 3), STR("est"));
    r->clause.is_counting |=
        is_superlative || str_is_among(form, "best worst most") ||
        (term->starts_clause && !term->is_asked &&
         str_is_among(form,
                      "supply write draft compose create generate make list name give suggest recommend"));
}

static void add_word(struct reader *r, struct str form) {
    struct gist *gist = r->gist;
    bool follows_number = gist->count && gist->terms[gist->count - 1].token->kind == TOKEN_NUMBER && !r->role;
    bool is_adjective = r->last_part == PART_ARTICLE || r->last_part == PART_MARKER;
    bool is_written = form.at == r->token->text.at;
    if (r->token->is_owner && !r->role)
        r->role = words_find_form(STR("of"));

    struct term *term = add_term(r, form);
    bool is_past = words_stem(form, &term->stem);
    term->word = words_find_stem(&term->stem);
    term->is_name = (is_written && r->token->is_capitalized) || term->word->traits & TRAIT_NAME;
    term->is_strict = term->is_name || term->word->traits & TRAIT_STRICT || form.len == 1 ||
                      (follows_number && form.len <= 3 && !term->word->text.len);
    term->is_strict &= r->last_part != PART_QUESTION || !str_equal(form, STR("year")); /* it only asks when */
    term->is_light = term->word->traits & TRAIT_LIGHT && !term->is_strict;
    term->is_adverb =
        form.len > 5 && str_equal(str_after(form, form.len - 2), STR("ly")) && !term->is_name &&
        !str_is_among(form, "nearly merely solely mostly mainly hardly barely partly partially highly family "
                            "supply weekly monthly yearly hourly friendly elderly costly deadly lonely "
                            "lovely likely assembly butterfly multiply");
    term->is_exact = reader_sees_identifier(r, term);
    note_number(r, term);
    gist->has_must |= str_equal(form, STR("must"));
    r->mentions |= (term->word->traits & TRAIT_MENTIONS) != 0;

    r->clause.has_be |= str_is_among(form, "gets feel feels seem seems become becomes") ||
                        (str_is_among(form, "get getting") && !r->clause.has_did);

    /* "I want them merged" is as much a passive as "they are merged". */
    r->clause.has_be |=
        str_equal(form, STR("want")) && str_is_among(r->next->text, "my the it them this these");

    if (!is_written && r->token->text.len <= WORD_MOST_BYTES) {
        struct stem unused;
        is_past |= words_stem(r->token->text, &unused);
    }
    term->is_state = r->clause.has_be && !str_find(form, STR("ing"));
    term->is_past_form = is_past;
    if (is_past && !is_adjective) {
        term->is_passive = r->clause.has_be;
        r->clause.is_past |= !r->clause.has_be && !r->clause.has_did && !r->clause.has_tense &&
                             (!r->clause.asks_how_to || term->has_own_subject);
    }
}

static void read_question(struct reader *r, struct str form) {
    static const char *const words[] = {
        [MOOD_WHETHER] = "whether", [MOOD_HOW] = "how anyhow", [MOOD_WHY] = "why",
        [MOOD_WHEN] = "whenq",      [MOOD_WHERE] = "where",    [MOOD_WHO] = "who whom",
    };
    /* After a noun these start a relative clause. */
    if (r->clause.terms && r->last_part == PART_NONE && str_is_among(form, "who which"))
        return;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        r->gist->moods[i] += str_is_among(form, words[i]);
    if (r->role && !r->clause.terms && str_is_among(r->role->text, "at in of about"))
        r->role = NULL;
    r->gist->asks_for_a_way |= str_equal(form, STR("anyhow"));
    if (!r->clause.is_question && !r->clause.has_i && str_equal(form, STR("what")))
        r->clause.sought_at = r->clause.terms;
    r->clause.is_question = true;
    r->gist->is_open_question |= r->clause.is_open_question = !str_equal(form, STR("whether"));
}

static bool is_participle(const struct token *token) {
    struct stem unused;
    return token->kind == TOKEN_WORD &&
           (form_ends_with(token->text, STR("ing")) || words_stem(token->text, &unused));
}

static void read_verb(struct reader *r, struct str form, enum part part) {
    unsigned *moods = r->gist->moods;
    /* "I lost my card can I get another" has a second clause, with no comma to show it. */
    if (!r->clause.is_question && r->clause.terms && r->next->kind == TOKEN_WORD &&
        str_is_among(r->next->text, "i we there"))
        end_clause(r);
    if (!r->clause.words) {
        moods[MOOD_WHETHER]++;
        r->clause.is_question = true;
    }
    r->clause.has_tense = part == PART_MODAL || str_is_among(form, "do does") ||
                          (r->clause.has_tense && (r->gist->has_do || !str_is_among(form, "have has had")));
    r->clause.has_auxiliary = true;
    r->clause.sought_at = 0;
    r->clause.link = str_is_among(form, "am was be been") ? LINK_AM
                     : str_is_among(form, "have had")     ? LINK_HAVE
                                                          : LINK_NONE;
    if (part == PART_MODAL) {
        r->gist->has_would |= str_equal(form, STR("would"));
        moods[str_is_among(form, "can could may")  ? MOOD_CAN
              : str_is_among(form, "should shall") ? MOOD_SHOULD
                                                   : MOOD_WILL]++;
        return;
    }
    r->gist->has_do |= str_is_among(form, "do does");
    r->clause.has_past_auxiliary |=
        str_is_among(form, "was were did had") || (str_equal(form, STR("been")) && !is_participle(r->next));
    r->clause.is_past |= str_is_among(form, "was were did had been");
    r->clause.has_did |= str_is_among(form, "did had");
    r->clause.has_be |= str_is_among(form, "am is are was were be been being");
}

static void read_marker(struct reader *r, const struct word *marker) {
    settle_role(r);
    if (str_is_among(marker->text, "if when because while")) {
        r->gist->is_conditional = true;
        end_clause(r);
        r->clause.words = 1;
    }
    r->role = marker;
}

static void read_form(struct reader *r, struct str form) {
    const struct word *word = words_find_form(form);
    enum part part = r->token->is_capitalized && form.at == r->token->text.at ? PART_NONE : word->part;
    if (part == PART_COURTESY && reader_sees_courtesy(r, form))
        return;
    if (str_equal(form, STR("when")) &&
        (token_is_part(r->next, PART_AUXILIARY) || token_is_part(r->next, PART_MODAL))) {
        form = STR("whenq");
        part = PART_QUESTION;
    }

    switch (part) {
    case PART_NONE:
    case PART_COURTESY:
        if (form.at[0] >= '0' && form.at[0] <= '9')
            add_literal(r, form);
        else
            add_word(r, form);
        break;
    case PART_FILLER:
        return;
    case PART_SPEAKER:
        r->gist->speakers += !str_equal(r->token->text, STR("you"));
        r->gist->has_my |= str_equal(form, STR("my"));
        r->clause.follows_i = str_equal(form, STR("i"));
        r->clause.has_i |= r->clause.follows_i;
        if (str_equal(form, STR("me")) && r->clause.terms && !r->role)
            r->gist->terms[r->gist->count - 1].has_own_object = true;
        if (r->role && str_is_among(form, "me myself"))
            add_word(r, STR("me"));
        break;
    case PART_ARTICLE:
        if (r->gist->is_about_wording)
            add_word(r, form);
        break;
    case PART_AUXILIARY:
    case PART_MODAL:
        read_verb(r, form, part);
        break;
    case PART_QUESTION:
        read_question(r, form);
        break;
    case PART_MARKER:
        read_marker(r, word);
        break;
    case PART_NEGATION:
        add_literal(r, str_equal(form, STR("no")) ? STR("not") : form);
        break;
    }
    r->clause.words++;
    r->last_part = str_equal(form, STR("my")) ? PART_ARTICLE : part;
}

/* The token at `at`, unless that is only a closing "lol" or "please", which hides that the clause has ended.
 */
static const struct token *lookahead(const struct turn *turn, size_t at) {
    const struct token *token = turn_token(turn, at);
    bool is_idle = token_is_part(token, PART_FILLER) ||
                   (token->kind == TOKEN_WORD && str_is_among(token->text, "please thanks exactly"));
    return at >= turn->count || (is_idle && turn_token(turn, at + 1)->kind == TOKEN_PAUSE) ? &ending : token;
}

/* Reads the word at `at`, or the phrase that it starts. Returns how many tokens that was. */
static size_t read_words(struct reader *r, size_t at) {
    struct str forms[MOST_PHRASE_WORDS], meaning;
    size_t count = 0;
    for (const struct token *token = r->token; count < MOST_PHRASE_WORDS && at + count < r->turn->count;
         token++) {
        if (token->kind != TOKEN_WORD || token->is_capitalized)
            break;
        forms[count++] = token->text;
    }
    if (reader_sees_new_clause(r, forms, count)) {
        end_clause(r);
        return 1;
    }
    bool is_embedded = count && str_is_among(forms[0], "if when") && reader_sees_embedded_question(r);
    if (is_embedded)
        forms[0] = str_equal(forms[0], STR("if")) ? STR("whether") : STR("whenq");
    size_t len = count ? words_match_phrase(forms, count, !r->clause.words, &meaning) : 0;
    if (!len) {
        meaning = is_embedded ? forms[0] : reader_sense(r, forms, count);
        len = 1;
    }
    r->next = lookahead(r->turn, at + len);
    if (str_equal(meaning, STR("how i"))) {
        if (r->clause.asks_how_to && !r->clause.terms)
            return len; /* "tips on how to" */
        r->clause.asks_how_to = true;
    }
    while (meaning.len)
        read_form(r, str_take_until(&meaning, ' '));
    return len;
}

/* Reads the word at `at`, or the phrase that it starts, in a language whose grammar we do not know. Returns
 * how many tokens that was. */
static size_t read_foreign(struct reader *r, size_t at) {
    static const char courtesies[] = "hola hallo bonjour salut ciao olá oi привет hi hello please gracias "
                                     "danke merci grazie obrigado obrigada спасибо thanks";
    static const char strict[] =
        "no not nicht kein keine nie ohne ne pas non sans sin nunca não sem senza niet "
        "не нет без 不 没 沒 无 無 非 别 未 零 一 二 两 三 四 五 六 七 八 九 十 百 千 万 亿";
    struct str forms[MOST_PHRASE_WORDS], meaning = r->token->text;
    size_t count = 0;
    for (; count < MOST_PHRASE_WORDS && at + count < r->turn->count && r->token[count].kind == TOKEN_WORD;
         count++)
        forms[count] = r->token[count].text;
    bool is_alone =
        r->next->kind == TOKEN_PAUSE && !r->clause.terms && (r->gist->count || r->next != &ending);
    if (is_alone && !r->is_after_colon && str_is_among(meaning, courtesies))
        return 1;
    size_t len = r->is_after_colon ? 0 : words_match_foreign_phrase(forms, count, !r->clause.terms, &meaning);
    while (meaning.len) {
        struct term *term = add_term(r, str_take_until(&meaning, ' '));
        term->is_literal = true;
        term->is_strict = r->token->is_capitalized || token_traits(r->token) & TRAIT_NAME ||
                          str_is_among(term->text, strict);
    }
    return len ? len : 1;
}

static bool is_variable(const struct reader *r) {
    const struct token *token = r->token;
    return token->text.len == 1 &&
           (r->next->kind == TOKEN_SYMBOL || (token > r->turn->tokens && token[-1].kind == TOKEN_SYMBOL));
}

bool gist_read(struct gist *gist, const struct turn *turn, bool is_english) {
    struct reader r = {.turn = turn, .gist = gist};
    gist->count = gist->speakers = 0;
    memset(gist->moods, 0, sizeof gist->moods);
    gist->is_open_question = gist->is_conditional = gist->has_do = gist->has_my = gist->has_must = false;
    gist->has_would = gist->asks_of_past = gist->asks_for_a_way = false;
    gist->is_about_wording = !is_english || turn_is_about_wording(turn);
    for (size_t i = 0; i < turn->count; i++)
        r.has_speaker |= token_is_part(&turn->tokens[i], PART_SPEAKER);

    for (size_t i = 0, len; i < turn->count; i += len) {
        len = 1;
        r.token = &turn->tokens[i];
        r.next = lookahead(turn, i + 1);
        if (r.token->kind == TOKEN_PAUSE) {
            read_pause(&r);
            bool is_colon = str_equal(r.token->text, STR(":"));
            r.is_after_colon |= is_colon && gist->count;
            r.is_verbatim |= is_colon && r.mentions;
        } else if (r.token->kind != TOKEN_WORD || r.is_verbatim || is_variable(&r)) {
            add_literal(&r, r.token->text);
        } else if (is_english) {
            len = read_words(&r, i);
        } else {
            len = read_foreign(&r, i);
        }
    }
    read_pause(&r);
    return !r.overflowed;
}

bool gist_has_term(const struct gist *gist, const char *texts) {
    for (size_t i = 0; i < gist->count; i++)
        if (str_is_among(gist->terms[i].text, texts))
            return true;
    return false;
}
