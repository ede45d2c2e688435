/* The settings of an upstream. */
#include "config/config.h"
#include "wire/http.h"

#define DAY_MS INT64_C(86400000)

static const struct setting dialect_settings[] = {
    {"dialect", SETTING_CHOICE, .required = true, .choices = dialect_names}, {0}};
static const struct section dialect_section = {dialect_settings, sizeof(int), .has_shorthand = true};

#define AT(field) offsetof(struct pool_limits, field)
static const struct setting pool_settings[] = {
    {"max_connections", SETTING_COUNT, AT(max_connections), .least = 1,
     .help = "Connections to the upstream, for each thread. No limit if left out."},
    {"max_pending", SETTING_COUNT, AT(max_pending), .preset = "8192",
     .help = "Calls that may wait, for each thread, while `max_connections` are all in use. More get 503, as "
             "does one that has waited for `connect_timeout`."},
    {"max_streams", SETTING_COUNT, AT(max_streams), .preset = "100", .least = 1, .most = 1 << 16,
     .help = "Calls at once on one HTTP/2 connection, unless the upstream allows fewer."},
    {"max_calls_per_connection", SETTING_COUNT, AT(max_calls_per_connection), .least = 1,
     .help = "A connection is closed once it has carried this many. No limit if left out."},
    {0},
};
#undef AT
static const struct section pool_section = {pool_settings, .size = sizeof(struct pool_limits)};

#define AT(field) offsetof(struct upstream, field)
static const struct setting upstream_settings[] = {
    {"provider", SETTING_NAME, AT(provider_name), .required = true,
     .help = "`openai`, `azure`, `anthropic`, `gemini`, `deepseek`, `mistral`, `xai`, `groq`, `openrouter`, "
             "`ollama`, `vllm`, `llama.cpp`, `openai-compatible`, or `simulated` for made-up answers from "
             "Weir itself."},
    {"zone", SETTING_NAME, AT(zone), .help = "Where it is."},
    {"requests_per_minute", SETTING_COUNT, AT(rates[FLOW_REQUESTS].per_minute), .least = 1,
     .help = "A pace to keep to over all its models, besides any that its replies announce."},
    {"tokens_per_minute", SETTING_COUNT, AT(rates[FLOW_TOKENS].per_minute), .least = 1,
     .help = "The same, for tokens."},
    {"all_models", SETTING_FLAG, AT(all_models), .preset = "false",
     .help = "Offer each of the provider's models in the catalog under its own name, unless that name "
             "is taken."},
    {"base_url", SETTING_TEXT, AT(base_url),
     .help = "With its version, as in `http://127.0.0.1:8080/v1`. The provider's own if left out."},
    {"api_key", SETTING_SECRET, AT(api_key),
     .help = "Sent only in a header, and masked where a reply repeats it whole."},
    {"dialects", SETTING_LIST, AT(dialect_list), .of = &dialect_section,
     .help = "Which of `chat`, `responses`, `messages`, `gemini` and `embeddings` it speaks. The provider's "
             "own if left out."},
    {"ca_file", SETTING_TEXT, AT(ca_file),
     .help = "Certificate authorities to trust in place of the system's, as PEM."},
    {"cap_field", SETTING_CHOICE, AT(cap_field), .choices = cap_field_names,
     .help =
         "The name under which the upstream reads chat's output cap. The provider's own if left out, which "
         "for a compatible server is `max_tokens`."},
    {"stream_usage", SETTING_FLAG, AT(stream_usage), .preset = "true",
     .help = "Ask for usage in streams. Turn it off only for a server that refuses `stream_options`."},
    {"connect_timeout", SETTING_DURATION, AT(origin.connect_timeout_ms), .preset = "10s", .least = 1,
     .most = DAY_MS, .help = "For the connection and its TLS handshake, shared among the host's addresses."},
    {"idle_timeout", SETTING_DURATION, AT(origin.idle_timeout_ms), .preset = "600s", .least = 1,
     .most = DAY_MS, .help = "The longest silence allowed before or within a reply."},
    {"finish_timeout", SETTING_DURATION, AT(finish_timeout_ms), .preset = "2s", .least = 1, .most = DAY_MS,
     .help = "How long a stream that has finished its answer may take to send its usage."},
    {"keepalive_timeout", SETTING_DURATION, AT(origin.keepalive_timeout_ms), .preset = "50s", .least = 1,
     .most = DAY_MS, .help = "An unused connection is closed after this."},
    {"http2", SETTING_FLAG, AT(origin.offers_http2), .preset = "true",
     .help = "Offer HTTP/2 to an `https` upstream. One that declines is spoken to in HTTP/1.1."},
    {"pool", SETTING_SECTION, AT(origin.limits), .of = &pool_section},
    {"max_reply_bytes", SETTING_BYTES, AT(max_reply_bytes), .preset = "64MiB", .least = 1024, .most = 1 << 30,
     .help = "The largest plain reply, or single event of a stream."},
    {0},
};
#undef AT

static bool find_provider(struct upstream *upstream, const struct node *node,
                          struct settings_reader *reader) {
    struct nearest nearest = {.word = upstream->provider_name};
    for (const struct provider *provider = providers; provider->name; provider++) {
        if (str_equal_nocase(nearest.word, str_from(provider->name))) {
            upstream->provider = provider;
            return true;
        }
        nearest_consider(&nearest, str_from(provider->name));
    }
    return settings_fail(reader, node, "provider", "\"%.*s\" is not a provider; did you mean \"%.*s\"?",
                         STR_SHOWN(nearest.word), STR_SHOWN(nearest.best));
}

bool config_find_origin(struct settings_reader *reader, const struct node *node, const char *field,
                        struct str url, struct str ca_file, struct origin *origin) {
    struct config *config = reader->context;
    const char *problem = url_parse(url, &origin->url);
    if (problem || origin->url.userinfo.len)
        return settings_fail(reader, node, field, "%s", problem ? problem : "credentials do not go in a URL");
    if (!origin->url.secure)
        return !ca_file.len || settings_fail(reader, node, "ca_file", "this needs an https %s", field);

    struct fault cause;
    if (!ca_file.len && !config->system_tls)
        config->system_tls = tls_client_context(NULL, &cause);
    origin->tls = ca_file.len ? tls_client_context(ca_file.at, &cause) : config->system_tls;
    if (!origin->tls)
        return settings_fail(reader, node, "ca_file", "%s", cause.message);
    return origin_find_proxy(origin, reader->arena, reader->fault);
}

static void write_key(struct buf *out, const struct upstream *upstream, enum dialect_id dialect) {
    const char *header = dialect == DIALECT_GEMINI ? "x-goog-api-key" : upstream->provider->key_header;
    if (!header)
        buf_printf(out, "authorization: Bearer %s\r\n", upstream->api_key.at);
    if (header || dialect == DIALECT_MESSAGES) /* those who copy Anthropic read one or the other */
        buf_printf(out, "%s: %s\r\n", header ? header : "x-api-key", upstream->api_key.at);
}

static bool prepare_texts(struct upstream *upstream, struct arena *arena) {
    struct buf text = {0};
    for (unsigned dialect = 0; dialect < DIALECT_COUNT; dialect++) {
        buf_append(&text, STR(" HTTP/1.1\r\n"));
        http_write_header(&text, STR("host"), upstream->origin.url.authority);
        if (upstream->api_key.len)
            write_key(&text, upstream, dialect);
        buf_append(&text, STR("content-type: application/json\r\naccept-encoding: identity\r\n"
                              "user-agent: weir/" WEIR_VERSION "\r\n"));
        if (!(upstream->headers[dialect] = arena_keep(arena, &text)).at)
            return false;
    }
    if (str_find(upstream->api_key, STR("/")))
        buf_append_replacing(&text, upstream->api_key, STR("/"), STR("\\/"));
    return (upstream->escaped_key = arena_keep(arena, &text)).at;
}

static bool finish_upstream(void *object, const struct node *node, struct settings_reader *reader) {
    struct upstream *upstream = object;
    if (!find_provider(upstream, node, reader))
        return false;
    const struct provider *provider = upstream->provider;
    if (provider->is_simulated && upstream->base_url.len)
        return settings_fail(reader, node, "base_url", "a simulated upstream has none");
    if (!upstream->base_url.len && provider->key_name && !upstream->api_key.len)
        return settings_fail(reader, node, "api_key", "this provider needs one, such as \"${%s}\"",
                             provider->key_name);
    if (!upstream->base_url.len && !provider->base_url)
        return settings_fail(reader, node, "base_url", "this provider needs one, such as %s",
                             provider->key_header ? "https://NAME.openai.azure.com/openai/v1"
                                                  : "http://127.0.0.1:8080/v1");

    if (!upstream->base_url.len)
        upstream->base_url = str_from(provider->base_url);
    if (provider->sends_usage_unasked && !node_member(node, "stream_usage"))
        upstream->stream_usage = false;
    upstream->dialects = upstream->dialect_list.count ? 0 : provider->dialects;
    ARRAY_EACH (dialect, upstream->dialect_list)
        upstream->dialects |= 1U << *dialect;
    if (upstream->cap_field == UNSET)
        upstream->cap_field = (int)provider->cap_field;
    return config_find_origin(reader, node, "base_url", upstream->base_url, upstream->ca_file,
                              &upstream->origin) &&
           (prepare_texts(upstream, reader->arena) || FAIL_NO_MEMORY(reader->fault));
}

const struct section upstream_section = {upstream_settings, sizeof(struct upstream), .title = "Upstream",
                                         .finish = finish_upstream};
