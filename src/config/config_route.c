/* The settings of a routing rule. */
#include "config/config.h"

static const struct section header_section = {
    (const struct setting[]){
        {"pattern", SETTING_TEXT, offsetof(struct header_match, pattern), .required = true}, {0}},
    sizeof(struct header_match), .has_shorthand = true};

#define AT(field) offsetof(struct match, field)
static const struct setting match_settings[] = {
    {"model", SETTING_NAME, AT(model),
     .help = "The name that the client asks for, which need not be a model's. Here and below, a final `*` "
             "stands for any ending."},
    {"path", SETTING_TEXT, AT(path), .help = "Such as `/v1/messages`."},
    {"project", SETTING_NAME, AT(project), .help = "That of the key."},
    {"headers", SETTING_MAP, AT(headers), .of = &header_section,
     .help = "The value that each named header must have."},
    {0},
};
#undef AT

#define AT(field) offsetof(struct injection, field)
static const struct setting fault_settings[] = {
    {"delay", SETTING_DURATION, AT(delay_ms), .preset = "0s", .most = 600000,
     .help = "Hold calls up for this long, to test their clients."},
    {"delay_share", SETTING_FRACTION, AT(delay_share), .preset = "100%", .most = WHOLE_SHARE,
     .help = "The share of them that are."},
    {"abort", SETTING_COUNT, AT(abort_status), .least = 400, .most = 599,
     .help = "Answer with this status, and call no provider."},
    {"abort_share", SETTING_FRACTION, AT(abort_share), .preset = "100%", .most = WHOLE_SHARE,
     .help = "The share of them that are."},
    {0},
};
#undef AT

static const struct section match_section = {.settings = match_settings};
static const struct section fault_section = {.settings = fault_settings};

static const struct traffic unsaid = {{UNSET, UNSET, UNSET, UNSET},
                                      .retry = {UNSET, .backoff_ms = UNSET, .max_backoff_ms = UNSET,
                                                .max_wait_ms = UNSET, .max_concurrent = UNSET,
                                                .hedge_after_ms = UNSET}};

static bool finish_choice(void *object, const struct node *node, struct settings_reader *reader) {
    struct config *config = reader->context;
    struct routing_rule *rule = object;
    if (node_member(node, "breaker"))
        return settings_fail(reader, node, "breaker", "a breaker belongs to a model, and not to a route");
    if (rule->model_name.len && !(rule->model = config_find_model(reader, node, "model", rule->model_name)))
        return false;
    config->inherited_traffic = &unsaid;
    return true;
}

#define AT(field) offsetof(struct routing_rule, field)
static const struct setting choice_settings[] = {
    {"model", SETTING_NAME, AT(model_name),
     .help = "The model that then serves the call. The one that was asked for if left out."},
    {0},
};

static const struct section choice_section = {choice_settings, .finish = finish_choice};

static const struct setting route_settings[] = {
    {"match", SETTING_SECTION, AT(match), .of = &match_section},
    {"(choice)", SETTING_INLINE, 0, .of = &choice_section},
    {"traffic", SETTING_INLINE, AT(traffic), .of = &traffic_section,
     .help = "The `timeouts` and `retry` that differ from those of each model that the call goes to."},
    {"fault", SETTING_SECTION, AT(fault), .of = &fault_section},
    {0},
};

const struct section route_section = {route_settings, sizeof(struct routing_rule), .title = "Route"};
