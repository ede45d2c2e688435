#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

#include "base/json_write.h"
#include "cli/bench_report.h"
#include "cli/command.h"
#include "cli/price_option.h"
#include "cli/process.h"

#define DAY_MS INT64_C(86400000)
#define WHOLE INT64_C(1000000) /* a fraction's unit */

enum {
    USUAL_CALLS = 20,
    MOST_CALLS = 10000000,
    USUAL_CALLERS = 4,
    USUAL_CALLERS_AT_A_RATE = 256,
    MOST_PROMPT_BYTES = 32 << 20,
};

struct options {
    ARRAY_OF(struct str) models;
    struct str url, key_env, ca_file, prompt, prompt_file, price;
    int64_t calls, concurrency, rate, duration_ms, timeout_ms, max_tokens, min_success;
    bool no_stream, repeat_prompt;
    int cap_field, format;
};

static const struct section model_name_section = {
    (const struct setting[]){{"model", SETTING_NAME, .required = true}, {0}}, sizeof(struct str),
    .has_shorthand = true};

#define AT(field) offsetof(struct options, field)
static const struct setting settings[] = {
    {"--model", SETTING_LIST, AT(models), .of = &model_name_section,
     .help = "A model to load. Repeat it to load several, one after another."},
    {"--url", SETTING_TEXT, AT(url), .preset = "http://127.0.0.1:4000/v1",
     .help = "The base URL. One with no path gets /v1."},
    {"--key-env", SETTING_NAME, AT(key_env),
     .help = "The environment variable that holds the key, in place of WEIR_KEY."},
    {"--ca-file", SETTING_TEXT, AT(ca_file), .help = "Certificate authorities to trust for --url, as PEM."},
    {"--calls", SETTING_COUNT, AT(calls), .least = 1, .most = MOST_CALLS,
     .help = "For each model. Without this or --duration, 20."},
    {"--duration", SETTING_DURATION, AT(duration_ms), .least = 1, .most = DAY_MS,
     .help = "For each model: no call is due after this."},
    {"--concurrency", SETTING_COUNT, AT(concurrency), .least = 1, .most = 50000,
     .help = "The most calls at once. If left out, 4, or 256 with --rate."},
    {"--rate", SETTING_FRACTION, AT(rate), .least = WHOLE / 100, .most = 1000000 * WHOLE,
     .help = "Calls a second. Latency then counts from when each was due."},
    {"--timeout", SETTING_DURATION, AT(timeout_ms), .preset = "60s", .least = 1, .most = DAY_MS,
     .help = "For each call."},
    {"--prompt", SETTING_TEXT, AT(prompt), .help = "What to ask, in place of a short request for prose."},
    {"--prompt-file", SETTING_TEXT, AT(prompt_file), .help = "The same, from a UTF-8 file."},
    {"--repeat-prompt", SETTING_FLAG, AT(repeat_prompt), .preset = "false",
     .help = "Leave out the mark that makes each prompt differ, so that caches can hit."},
    {"--max-tokens", SETTING_COUNT, AT(max_tokens), .preset = "128", .least = 1,
     .help = "The cap on each answer."},
    {"--cap-field", SETTING_CHOICE, AT(cap_field), .choices = cap_field_names, .preset = "max_tokens",
     .help = "Its name. OpenAI's reasoning models need max_completion_tokens."},
    {"--no-stream", SETTING_FLAG, AT(no_stream), .preset = "false",
     .help = "Ask for plain replies, which have no time to first token."},
    {"--price", SETTING_TEXT, AT(price),
     .help = "INPUT,OUTPUT in dollars per million tokens, in place of the catalog's."},
    {"--min-success", SETTING_FRACTION, AT(min_success), .preset = "0%", .most = WHOLE,
     .help = "Exit with 3 if a smaller share of a model's calls succeeds."},
    {"--format", SETTING_CHOICE, AT(format), .choices = format_names, .preset = "table",
     .help = "table, json or csv."},
    {0},
};

/* What a run owns. */
struct bench {
    struct trial_plan plan;
    struct origin origin;
    struct price price;
    struct catalog catalog;
    struct buf prompt;
    struct arena arena;
};

/* No message shows --key-env's value, which may be a key given by mistake. */
static bool find_key(const struct options *options, struct str *key, struct fault *fault) {
    *key = str_trim(str_from(getenv(options->key_env.len ? options->key_env.at : "WEIR_KEY")));
    if (options->key_env.len && !key->len)
        return FAIL(fault, FAULT_USAGE, "--key-env: no environment variable of that name holds a key");
    for (size_t i = 0; i < key->len; i++)
        if (!isgraph((unsigned char)key->at[i]))
            return FAIL(fault, FAULT_USAGE, "the key holds a space, or a character outside ASCII");
    return true;
}

static bool find_origin(struct bench *bench, const struct options *options, struct fault *fault) {
    struct origin *origin = &bench->origin;
    origin->connect_timeout_ms = origin->idle_timeout_ms = options->timeout_ms;
    origin->keepalive_timeout_ms = DAY_MS;
    origin->offers_http2 = true;
    origin->limits.max_streams = 100;
    const char *problem = url_parse(options->url, &origin->url);
    if (problem || origin->url.userinfo.len)
        return FAIL(fault, FAULT_USAGE, "--url: %s", problem ? problem : "credentials do not go in a URL");
    if (!origin->url.secure)
        return !options->ca_file.len || FAIL(fault, FAULT_USAGE, "--ca-file needs an https --url");
    return (origin->tls = tls_client_context(options->ca_file.at, fault)) &&
           origin_find_proxy(origin, &bench->arena, fault);
}

static bool find_prompt(struct bench *bench, const struct options *options, struct fault *fault) {
    const char *path = options->prompt_file.at;
    if (!options->prompt_file.len) {
        bench->plan.prompt =
            options->prompt.len ? options->prompt : STR("Describe a river from its source to the sea.");
        return true;
    }
    if (options->prompt.len)
        return FAIL(fault, FAULT_USAGE, "give --prompt or --prompt-file, and not both");
    bench->prompt.ceiling = MOST_PROMPT_BYTES;
    if (!buf_read_file(&bench->prompt, path))
        return FAIL(fault, FAULT_SETUP, "cannot read %s: %s", path, strerror(errno));
    bench->plan.prompt = str_skip_bom(buf_str(&bench->prompt));
    return (bench->plan.prompt.len && utf8_is_valid(bench->plan.prompt)) ||
           FAIL(fault, FAULT_SETUP, "%s is empty, or is not UTF-8", path);
}

static struct load_plan plan_load(const struct options *options, const struct origin *origin) {
    bool has_rate = options->rate > 0;
    int64_t usual_calls = options->duration_ms > 0 ? MOST_CALLS : USUAL_CALLS;
    int64_t usual_callers = has_rate ? USUAL_CALLERS_AT_A_RATE : USUAL_CALLERS;
    return (struct load_plan){
        .origin = origin,
        .calls = (size_t)(options->calls > 0 ? options->calls : usual_calls),
        .callers = (size_t)(options->concurrency > 0 ? options->concurrency : usual_callers),
        .gap_ns = has_rate ? 1e9 * WHOLE / (double)options->rate : 0,
        .duration_ms = MAX(options->duration_ms, 0),
        .timeout_ms = options->timeout_ms,
    };
}

static bool prepare(struct bench *bench, const struct options *options, struct fault *fault) {
    bench->plan = (struct trial_plan){.load = plan_load(options, &bench->origin),
                                      .max_tokens = options->max_tokens,
                                      .cap_field = (enum cap_field)options->cap_field,
                                      .streams = !options->no_stream,
                                      .repeats_prompt = options->repeat_prompt,
                                      .price = options->price.len ? &bench->price : NULL,
                                      .catalog = &bench->catalog};
    if (!options->models.count)
        return FAIL(fault, FAULT_USAGE, "name a model to load, as in \"weir bench --model smart\"");
    process_prepare();
    return find_key(options, &bench->plan.key, fault) && find_origin(bench, options, fault) &&
           find_prompt(bench, options, fault) &&
           (options->price.len ? price_option_read(options->price, &bench->price, fault)
                               : catalog_load(&bench->catalog, NULL, &bench->arena, fault));
}

static bool load_models(struct trial_plan *plan, const struct options *options, bool *falls_short,
                        struct fault *fault) {
    struct buf report = {0};
    struct trial trial = {0};
    const struct str *unanswered = NULL;
    buf_append(&report, STR("{\"models\":["));
    for (size_t i = 0; i < options->models.count && !trial.figures.was_interrupted; i++) {
        plan->model = options->models.at[i];
        if (!trial_run(plan, &trial, fault)) {
            buf_release(&report);
            return false;
        }
        bench_report_add(&report, plan->model, &trial);
        bench_report_warn(plan->model, &trial);
        int64_t succeeded = (int64_t)trial.figures.latency.count;
        unanswered = succeeded ? unanswered : &options->models.at[i];
        *falls_short |= succeeded * WHOLE < options->min_success * (int64_t)trial.figures.calls;
    }
    buf_append(&report, STR("]}"));
    return bench_report_print(&report, (enum format)options->format, fault) &&
           (!trial.figures.was_interrupted || FAIL(fault, FAULT_STOPPING, "the load was interrupted")) &&
           (!unanswered || FAIL(fault, FAULT_SETUP, "no call to \"%s\" succeeded", unanswered->at));
}

static bool search(const void *options, struct operands operands, bool *has_found, struct fault *fault) {
    (void)operands;
    struct bench bench = {0};
    bool ok = prepare(&bench, options, fault) && load_models(&bench.plan, options, has_found, fault);
    SSL_CTX_free(bench.origin.tls);
    catalog_release(&bench.catalog);
    buf_release(&bench.prompt);
    arena_release(&bench.arena);
    return ok;
}

const struct command bench_command = {
    .name = "bench",
    .synopsis = "--model NAME [OPTIONS]",
    .summary = "Load an OpenAI-compatible endpoint, and report its speed and cost.\n"
               "The calls are real, and are billed. The key in WEIR_KEY, if there is one, is sent to --url.\n"
               "It exits with 1 if none of a model's calls succeeds.",
    .examples =
        "  weir bench --model smart --model cheap --calls 200 --concurrency 16\n"
        "  weir bench --model smart --rate 50 --duration 30s --min-success 99% --format json\n"
        "  weir bench --url https://api.openai.com/v1 --key-env OPENAI_API_KEY --model gpt-4.1-mini\n",
    .options = {settings, .size = sizeof(struct options)},
    .search = search,
};
