#include "cli/starter.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/json_write.h"
#include "cli/command.h"

static const char upstreams_yaml[] =
    "# Each provider whose key is in the environment, as OPENAI_API_KEY is, brings its models.\n"
    "providers_from_environment: true\n"
    "\n"
    "upstreams:\n"
    "  simulator: {provider: simulated}\n";

static const char models_yaml[] =
    "\n"
    "models:\n"
    "  simulated:\n"
    "    targets:\n"
    "      - upstream: simulator\n"
    "        model: simulated\n"
    "        price: {input: 1, output: 4}  # made up, so that there is spending to see\n"
    "        max_output_tokens: 4096\n";

static void write_config(struct buf *out, const struct starter *starter) {
    struct digest admin = digest_of(str_from(starter->admin_key.text)),
                  demo = digest_of(str_from(starter->demo_key.text));
    buf_printf(out,
               "# Weir made this file, and uses it when it is given no --config. Edit it, or delete it for "
               "new keys.\n"
               "admin_key: sha256:%s\n"
               "\n"
               "%s%s"
               "\n"
               "projects:\n"
               "  demo:\n"
               "    keys:\n"
               "      - {name: first, key: \"sha256:%s\"}\n"
               "    budgets:\n"
               "      - {usd: 100, per: day}\n",
               digest_format(&admin).text, upstreams_yaml, models_yaml, digest_format(&demo).text);
}

struct config *starter_load(struct starter *starter, const char *data_dir, struct fault *fault) {
    snprintf(starter->config_path, sizeof starter->config_path, "%s/" STARTER_NAME, data_dir);
    snprintf(starter->keys_path, sizeof starter->keys_path, "%s/keys.env", data_dir);
    starter->is_new = access(starter->config_path, F_OK) != 0;
    if (!starter->is_new)
        return config_load(starter->config_path, fault);
    if (!secret_generate(&starter->admin_key) || !secret_generate(&starter->demo_key)) {
        fault_set(fault, FAULT_SETUP, NULL, "cannot make a key: %s", strerror(errno));
        return NULL;
    }
    struct buf yaml = {0};
    write_config(&yaml, starter);
    struct config *config = config_parse(buf_str(&yaml), starter->config_path, fault);
    buf_release(&yaml);
    return config;
}

/* The variable that moves each provider's SDK, and what that SDK adds to it. */
static const struct redirection {
    const char *provider, *key_name, *url_name, *suffix;
} redirections[] = {
    {"openai", "OPENAI_API_KEY", "OPENAI_BASE_URL", ""},
    {"anthropic", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "/v1"},
    {"gemini", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", "/v1beta"},
    {"groq", "GROQ_API_KEY", "GROQ_BASE_URL", "/openai/v1"},
};

/* A key that comes with such a URL is that server's, and neither it nor the code is for the provider. */
static bool write_redirected(const struct redirection *row, struct buf *yaml, struct fault *fault) {
    struct str base = str_trim(str_from(getenv(row->url_name)));
    if (!base.len || !str_trim(str_from(getenv(row->key_name))).len)
        return true;
    const char *problem = url_parse(base, &(struct url){0});
    if (problem)
        return FAIL(fault, FAULT_SETUP, "%s is not usable: %s", row->url_name, problem);
    struct buf url = {0};
    struct str query = base, stem = str_take_until(&query, '?');
    buf_append(&url, (struct str){stem.at, stem.len - (stem.at[stem.len - 1] == '/')});
    buf_append(&url, str_from(row->suffix));
    buf_append(&url, str_after(base, stem.len));
    buf_printf(yaml, "  %s: {provider: %s, api_key: \"${%s}\", all_models: true, base_url: ", row->provider,
               row->provider, row->key_name);
    json_write_string(yaml, buf_str(&url));
    buf_append(yaml, STR("}\n"));
    bool ok = !url.failure || FAIL_NO_MEMORY(fault);
    buf_release(&url);
    return ok;
}

struct config *starter_for_command(struct fault *fault) {
    struct buf yaml = {0};
    bool ok = true;
    buf_append(&yaml, str_from(upstreams_yaml));
    for (size_t i = 0; ok && i < COUNT_OF(redirections); i++)
        ok = write_redirected(&redirections[i], &yaml, fault);
    buf_append(&yaml, str_from(models_yaml));
    ok = ok && (!yaml.failure || FAIL_NO_MEMORY(fault));
    struct config *config = ok ? config_parse(buf_str(&yaml), "the environment", fault) : NULL;
    buf_release(&yaml);
    return config;
}

bool starter_save(struct starter *starter, struct fault *fault) {
    if (!starter->is_new)
        return true;
    struct buf text = {0};
    unlink(starter->keys_path);
    if (!isatty(STDOUT_FILENO)) {
        buf_printf(&text, "WEIR_ADMIN_KEY=%s\nWEIR_KEY=%s\n", starter->admin_key.text,
                   starter->demo_key.text);
        if (!command_save(starter->keys_path, &text, fault))
            return false;
    }
    write_config(&text, starter);
    return command_save(starter->config_path, &text, fault);
}

void starter_welcome(struct starter *starter, const char *url) {
    char path[PATH_MAX];
    struct buf key = {0};
    if (realpath(starter->keys_path, path)) {
        printf("The admin key and the key of the project \"demo\" are in %s\n", path);
        buf_append(&key, STR("$(sed -n 's/^WEIR_KEY=//p' "));
        shell_quote(&key, str_from(path));
        buf_append(&key, STR(")"));
    } else if (starter->is_new) {
        printf("These keys are shown only once. The second is for the project \"demo\", which may spend $100 "
               "a day.\n\n"
               "  export WEIR_ADMIN_KEY=%s\n  export WEIR_KEY=%s\n",
               starter->admin_key.text, starter->demo_key.text);
        buf_append(&key, str_from(starter->demo_key.text));
    } else {
        printf("The keys were shown on the first run. For new ones, delete %s\n", starter->config_path);
        buf_append(&key, STR("$WEIR_KEY"));
    }
    printf("\nTry it:\n\n  curl %s/v1/chat/completions -H \"Authorization: Bearer %.*s\" "
           "-d '{\"model\": \"simulated\", \"messages\": [{\"role\": \"user\", \"content\": \"Hello\"}]}'\n\n"
           "The console is at %s/\n\n",
           url, (int)key.len, key.at, url);
    buf_release(&key);
    explicit_bzero(&starter->admin_key, sizeof starter->admin_key);
    explicit_bzero(&starter->demo_key, sizeof starter->demo_key);
}
