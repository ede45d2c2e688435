/* The settings of the forges whose pull requests are reviewed. */
#include "config/config.h"

enum {
    LEAST_SECRET_BYTES = 16,
    HOUR_MS = 3600000,
};

static const char *const kind_names[] = {[FORGE_GITHUB] = "github", [FORGE_GITLAB] = "gitlab", NULL};
static const char *const public_urls[] = {
    [FORGE_GITHUB] = "https://api.github.com", [FORGE_GITLAB] = "https://gitlab.com/api/v4"};

static const struct section repository_section = {
    (const struct setting[]){{"repository", SETTING_NAME, .required = true}, {0}}, sizeof(struct str),
    .has_shorthand = true};

#define AT(field) offsetof(struct forge, field)
static const struct setting forge_settings[] = {
    {"kind", SETTING_CHOICE, AT(kind), .required = true, .choices = kind_names, .help = "Which API it has."},
    {"api_url", SETTING_TEXT, AT(api_url),
     .help =
         "Such as `https://HOST/api/v3` for GitHub Enterprise Server, or `https://HOST/api/v4` for GitLab. "
         "The public one if left out."},
    {"token", SETTING_SECRET, AT(token), .required = true, .help = "Of the account that Weir comments as."},
    {"webhook_secret", SETTING_SECRET, AT(webhook_secret), .required = true,
     .help = "What the forge's webhook is given as its secret. At least 16 characters."},
    {"ca_file", SETTING_TEXT, AT(ca_file),
     .help = "Certificate authorities to trust in place of the system's, as PEM."},
    {"project", SETTING_NAME, AT(project), .required = true, .help = "Whose reviews these are."},
    {"key", SETTING_NAME, AT(key), .required = true, .help = "The name of that project's key which pays."},
    {"model", SETTING_NAME, AT(model), .help = "In place of `review.model`."},
    {"repositories", SETTING_LIST, AT(repositories), .of = &repository_section,
     .help = "The only ones to review, as `owner/name` or `owner/*`. All if left out."},
    {"max_comments", SETTING_COUNT, AT(max_comments), .preset = "50", .most = 1000,
     .help = "Inline, for one review, the most severe first. The rest go in the summary."},
    {"write_interval", SETTING_DURATION, AT(write_interval_ms), .preset = "1s", .most = HOUR_MS,
     .help = "Between two comments, over all of the forge's reviews."},
    {"timeout", SETTING_DURATION, AT(timeout_ms), .preset = "60s", .least = 1, .most = HOUR_MS,
     .help = "For each request. A comment whose fate is unknown is given this long to appear."},
    {0},
};
#undef AT

static bool finish_forge(void *object, const struct node *node, struct settings_reader *reader) {
    struct forge *forge = object;
    struct origin *origin = &forge->origin;
    if (forge->webhook_secret.len < LEAST_SECRET_BYTES)
        return settings_fail(reader, node, "webhook_secret",
                             "this is too short; take the output of: openssl rand -hex 32");
    if (node_member(node, "repositories") && !forge->repositories.count)
        return settings_fail(reader, node, "repositories", "name at least one, or leave this out for all");
    if (!forge->api_url.len)
        forge->api_url = str_from(public_urls[forge->kind]);
    origin->connect_timeout_ms = origin->idle_timeout_ms = origin->keepalive_timeout_ms = forge->timeout_ms;
    return member_check_name(reader, node, forge->name) &&
           (!forge->model.len || config_find_model(reader, node, "model", forge->model)) &&
           config_find_origin(reader, node, "api_url", forge->api_url, forge->ca_file, origin) &&
           (!origin->url.query.len || settings_fail(reader, node, "api_url", "this takes no query"));
}

const struct section forge_section = {forge_settings, sizeof(struct forge), .finish = finish_forge};

const struct forge *config_find_forge(const struct config *config, struct str name) {
    ARRAY_EACH (forge, config->review.forges)
        if (str_equal(forge->name, name))
            return forge;
    return NULL;
}

/* Both forges ignore the case of names. */
bool forge_allows(const struct forge *forge, struct str repository) {
    ARRAY_EACH (allowed, forge->repositories) {
        bool is_prefix = allowed->len && allowed->at[allowed->len - 1] == '*';
        struct str fixed = {allowed->at, allowed->len - is_prefix};
        if (str_equal_nocase(fixed, (struct str){repository.at, is_prefix ? MIN(repository.len, fixed.len)
                                                                          : repository.len}))
            return true;
    }
    return !forge->repositories.count;
}
