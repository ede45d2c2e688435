/* The settings of code reviews. */
#include "config/config.h"

static const struct section pattern_section = {
    (const struct setting[]){{"pattern", SETTING_TEXT, .required = true}, {0}}, sizeof(struct str),
    .has_shorthand = true};

#define AT(field) offsetof(struct config_review, field)
static const struct setting review_settings[] = {
    {"model", SETTING_NAME, AT(model),
     .help = "One of `models`, for a review that names none. If left out, Weir chooses."},
    {"language", SETTING_NAME, AT(language), .preset = "English",
     .help = "Of the findings, such as `Chinese`."},
    {"rules", SETTING_TEXT, AT(rules),
     .help = "What every review should look for, before a review's own rules."},
    {"ignore", SETTING_LIST, AT(ignore), .of = &pattern_section,
     .help = "Files to skip, as .gitignore would name them."},
    {"max_output_tokens", SETTING_COUNT, AT(max_output_tokens), .preset = "8192", .least = 16,
     .help = "The cap on each of a review's calls."},
    {"part_tokens", SETTING_COUNT, AT(part_tokens), .preset = "8000", .least = 100,
     .help = "The most code in one call."},
    {"per_review_token_limit", SETTING_COUNT, AT(token_limit), .preset = "1000000", .least = 1,
     .help = "Input and output of all of one review's calls."},
    {"per_project_daily_limit", SETTING_COUNT, AT(daily_token_limit),
     .help = "No review takes a project's tokens in the UTC day past this."},
    {"parallel", SETTING_COUNT, AT(parallel), .preset = "4", .least = 1, .most = 64,
     .help = "One review's calls at once."},
    {"reuse_for", SETTING_DURATION, AT(reuse_ms), .preset = "14d", .most = INT64_C(86400000) * 3650,
     .help = "How long the cache keeps a file's findings. With 0s, every review starts afresh."},
    {"forges", SETTING_MAP, AT(forges), .of = &forge_section,
     .help = "GitHub and GitLab, by name. Each has a webhook at `/forges/NAME`."},
    {0},
};
#undef AT

static bool finish_review(void *object, const struct node *node, struct settings_reader *reader) {
    const struct config_review *review = object;
    return !review->model.len || config_find_model(reader, node, "model", review->model);
}

const struct section review_section = {review_settings, .finish = finish_review};
