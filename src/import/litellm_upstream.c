/* Where a deployment's calls go, and with which key. */
#include "import/litellm_parts.h"

#define COMPATIBLE "openai-compatible"

static const struct vendor vendors[] = {
    {"openai", .provider = "openai"},
    {"azure", "azure", "AZURE_API_KEY", "${AZURE_API_BASE}", .suffix = "/openai/v1"},
    {"anthropic", "anthropic", .suffix = "/v1"},
    {"gemini", .provider = "gemini"},
    {"deepseek", .provider = "deepseek"},
    {"mistral", .provider = "mistral"},
    {"xai", .provider = "xai"},
    {"groq", .provider = "groq"},
    {"openrouter", .provider = "openrouter"},
    {"ollama", "ollama", .suffix = "/v1", .is_self_hosted = true},
    {"ollama_chat", "ollama", .suffix = "/v1", .is_self_hosted = true},
    {"hosted_vllm", "vllm", .base_url = "${HOSTED_VLLM_API_BASE}", .is_self_hosted = true},
    {"llamafile", "llama.cpp", .is_self_hosted = true},
    {"lm_studio", COMPATIBLE, .base_url = "${LM_STUDIO_API_BASE}", .is_self_hosted = true},
    {"openai_like", .provider = COMPATIBLE},
    {"litellm_proxy", COMPATIBLE, "LITELLM_PROXY_API_KEY", .base_url = "${LITELLM_PROXY_API_BASE}"},
    {"together_ai", COMPATIBLE, "TOGETHERAI_API_KEY", .base_url = "https://api.together.xyz/v1"},
    {"cerebras", COMPATIBLE, "CEREBRAS_API_KEY", .base_url = "https://api.cerebras.ai/v1"},
};

static const struct vendor *find_vendor(struct str prefix) {
    for (size_t i = 0; i < COUNT_OF(vendors); i++)
        if (str_equal(prefix, str_from(vendors[i].prefix)))
            return &vendors[i];
    return NULL;
}

static const struct provider *find_provider(const char *name) {
    const struct provider *provider = providers;
    while (strcmp(provider->name, name) != 0)
        provider++;
    return provider;
}

/* LiteLLM knows these two makers' models by their names alone. */
static struct str guess_prefix(const struct conversion *conversion, struct str model) {
    if (str_starts_with(model, STR("claude-")))
        return STR("anthropic");
    bool is_openais =
        str_starts_with(model, STR("gpt-")) || str_starts_with(model, STR("ft:gpt-")) ||
        catalog_find(&conversion->catalog, find_provider("openai"), model, &(struct nearest){0});
    return is_openais ? STR("openai") : STR("");
}

static const char *read_model(struct conversion *conversion, struct deployment *deployment) {
    struct item *model = item_find(deployment->params, "model"),
                *named = item_find(deployment->params, "custom_llm_provider");
    if (!item_text(model).len || item_variable(model).len)
        return "litellm_params.model is missing or reads the environment, so its provider is unknown";
    struct str whole = conversion_spell(conversion, model), rest = whole, prefix = str_take_until(&rest, '/');
    bool has_prefix = rest.len && (!named || str_equal(prefix, item_text(named)));
    deployment->model = has_prefix ? rest : whole;
    prefix = named ? item_text(named) : has_prefix ? prefix : guess_prefix(conversion, whole);
    if (!prefix.len)
        return "its model names no provider; write one before it, as in openai/NAME";
    if (!(deployment->vendor = find_vendor(prefix)))
        return outline_print(&conversion->outline, "Weir has no provider for \"%.*s\"", STR_SHOWN(prefix)).at;
    item_carry(model, NULL);
    item_carry(named, NULL);
    return NULL;
}

static struct item *find_credential(const struct conversion *conversion, struct str name) {
    ITEM_EACH (credential, item_find(conversion->theirs, "credential_list"))
        if (str_equal(item_text(item_find(credential, "credential_name")), name))
            return credential;
    return NULL;
}

/* The deployment's own, or else its credential's. Empty text is none. */
static struct item *find_parameter(const struct deployment *deployment, const struct item *credential,
                                   const char *name) {
    struct item *own = item_find(deployment->params, name);
    struct item *found = own ? own : item_find(item_find(credential, "credential_values"), name);
    item_carry(found, NULL);
    return found && (found->kind != NODE_SCALAR || found->text.len) ? found : NULL;
}

static bool take_suffix(struct str *text, const char *suffix) {
    size_t len = strlen(suffix);
    bool has_it = text->len >= len && str_equal(str_after(*text, text->len - len), str_from(suffix));
    text->len -= has_it ? len : 0;
    return has_it;
}

/* LiteLLM also takes an api_base that ends in the path of a call. */
static struct str without_paths(struct str url, const struct vendor *vendor) {
    const char *azures = strcmp(vendor->prefix, "azure") == 0 ? str_find(url, STR("/openai/")) : NULL;
    url = azures ? str_between(url.at, azures) : url;
    take_suffix(&url, "/");
    if (!take_suffix(&url, "/chat/completions"))
        take_suffix(&url, "/messages");
    if (vendor->suffix && !take_suffix(&url, vendor->suffix) && strcmp(vendor->prefix, "azure") == 0)
        take_suffix(&url, "/openai");
    return url;
}

static const char *put_base_url(struct conversion *conversion, const struct deployment *deployment,
                                struct item *base) {
    const struct vendor *vendor = deployment->vendor;
    if (!base && !vendor->base_url)
        return deployment->provider->base_url ? NULL : "it has no api_base";
    bool is_variable = base ? item_variable(base).len : vendor->base_url[0] == '$';
    struct str given = base ? conversion_spell(conversion, base) : str_from(vendor->base_url);
    given = is_variable ? given : without_paths(given, vendor);
    struct str text = outline_print(&conversion->outline, "%.*s%s", (int)given.len, given.at,
                                    vendor->suffix ? vendor->suffix : "");
    struct url url;
    if ((!is_variable && (url_parse(text, &url) || url.userinfo.len)) ||
        !conversion_put(conversion, (struct place){deployment->upstream, &upstream_section}, "base_url", text,
                        is_variable ? STR("http://127.0.0.1") : STR("")))
        return "its api_base is not an http or https URL, or holds credentials";
    if (is_variable && vendor->suffix)
        item_carry(base,
                   outline_print(&conversion->outline,
                                 "%s is added to it, so the variable must not end in that or in a slash",
                                 vendor->suffix)
                       .at);
    return NULL;
}

static const char *put_key(struct conversion *conversion, const struct deployment *deployment,
                           const struct item *key) {
    const struct vendor *vendor = deployment->vendor;
    const char *usual = vendor->key_name ? vendor->key_name : find_provider(vendor->provider)->key_name;
    if (!key && item_find(deployment->params, "azure_ad_token"))
        return "it signs in with a token, and Weir needs an api_key";
    if (!key && !usual)
        return NULL;
    struct str text =
        key ? conversion_spell(conversion, key) : outline_print(&conversion->outline, "${%s}", usual);
    return conversion_put(conversion, (struct place){deployment->upstream, &upstream_section}, "api_key",
                          text, !key || item_variable(key).len ? STR("key") : STR(""))
               ? NULL
               : "its api_key is neither a key nor os.environ/NAME";
}

const char *litellm_find_upstream(struct conversion *conversion, struct deployment *deployment) {
    const char *problem = read_model(conversion, deployment);
    if (problem)
        return problem;
    struct item *name = item_find(deployment->params, "litellm_credential_name");
    struct item *credential = name ? find_credential(conversion, item_text(name)) : NULL;
    if (name && !credential)
        return "its credential is not in credential_list";
    item_carry(name, NULL);
    item_carry(item_find(credential, "credential_name"), NULL);

    struct item *base = find_parameter(deployment, credential, "api_base");
    base = base ? base : find_parameter(deployment, credential, "base_url");
    bool is_lookalike = base && strcmp(deployment->vendor->prefix, "openai") == 0 &&
                        !str_starts_with(base->text, STR("https://api.openai.com/"));
    deployment->provider = find_provider(is_lookalike ? COMPATIBLE : deployment->vendor->provider);
    deployment->upstream = outline_add(&conversion->outline, NULL, STR(""), NODE_MAP);
    conversion_add_text(conversion, deployment->upstream, "provider", str_from(deployment->provider->name));
    problem = put_base_url(conversion, deployment, base);
    return problem ? problem
                   : put_key(conversion, deployment, find_parameter(deployment, credential, "api_key"));
}

static bool are_alike(const struct item *a, const struct item *b) {
    for (a = a->first, b = b->first; a && b; a = a->next, b = b->next)
        if (!str_equal(a->key, b->key) || !str_equal(a->text, b->text))
            return false;
    return !a && !b;
}

struct str litellm_add_upstream(struct conversion *conversion, const struct deployment *deployment) {
    struct outline *outline = &conversion->outline;
    struct item *upstreams = outline_need(outline, conversion->ours, STR("upstreams"), NODE_MAP);
    /* LiteLLM's rates are each deployment's, and Weir's are each upstream's. */
    bool has_pace = item_find(deployment->upstream, "requests_per_minute") ||
                    item_find(deployment->upstream, "tokens_per_minute");
    const char *provider = deployment->provider->name;
    size_t namesakes = 0;
    ITEM_EACH (upstream, upstreams) {
        if (!has_pace && are_alike(upstream, deployment->upstream))
            return upstream->key;
        namesakes += str_equal(item_text(item_find(upstream, "provider")), str_from(provider));
    }
    struct str name =
        namesakes ? outline_print(outline, "%s-%zu", provider, namesakes + 1) : str_from(provider);
    outline_add(outline, upstreams, name, NODE_MAP)->first = deployment->upstream->first;
    return name;
}
