#include "cache/guard_language.h"

#include "cache/words.h"

unsigned token_traits(const struct token *token) {
    struct stem stem;
    if (token->kind != TOKEN_WORD)
        return 0;
    words_stem(token->text, &stem);
    unsigned traits = words_find_stem(&stem)->traits;
    /* "My card says it has expired" reports, and asks nothing about words. */
    return str_equal(token->text, STR("says")) ? traits & ~(unsigned)TRAIT_MENTIONS : traits;
}

bool turn_mentions_wording(const struct turn *turn) {
    for (size_t i = 0; i < turn->count; i++)
        if (token_traits(&turn->tokens[i]) & TRAIT_MENTIONS)
            return true;
    return false;
}

bool turn_is_about_wording(const struct turn *turn) {
    bool mentions = false;
    for (size_t i = 0; i < turn->count; i++) {
        const struct token *token = &turn->tokens[i];
        if (token->kind == TOKEN_QUOTE || (mentions && str_equal(token->text, STR(":"))))
            return false;
        mentions |= (token_traits(token) & TRAIT_MENTIONS) != 0;
    }
    return mentions;
}

bool turn_is_english(const struct turn *turn) {
    /* Other languages have these too. */
    static const char shared[] =
        "a i an in on no me so do was will am as die of is to um her we also per come";
    /* Many foreign words look like English ones, so these outweigh any but our own small words. */
    static const char foreign[] = "que de la le les el los las un une una mon ma je mi para por ich der das "
                                  "und ein wie mein het een ik hoe di il che della meu não";
    size_t words = 0, known = 0, small = 0, foreign_small = 0;
    for (size_t i = 0; i < turn->count; i++) {
        const struct token *token = &turn->tokens[i];
        if (token->kind != TOKEN_WORD || token->is_capitalized)
            continue;
        struct stem stem;
        words_stem(token->text, &stem);
        const struct word *word = words_find_stem(&stem);
        bool is_listed = words_find_form(token->text)->text.len || word->text.len;
        if (is_listed && (word->traits & TRAIT_NAME || str_is_among(token->text, shared)))
            continue;
        words++;
        known += is_listed;
        small += words_find_form(token->text)->part != PART_NONE;
        foreign_small += str_is_among(token->text, foreign);
    }
    /* Only English opens a question with "do", however rare its other words. */
    bool opens_with_do = str_equal(turn_token(turn, 0)->text, STR("do")) && !foreign_small;
    return known && (known * 3 >= words || opens_with_do) && foreign_small <= small;
}
