#include "tokens/tokens.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/utf8.h"
#include "cli/command.h"
#include "config/config.h"

enum {
    READ_BYTES = 128 * 1024,
    LONGEST_RUN_BYTES = 1 << 30,
};

struct options {
    int encoding;
    struct str model, config;
    bool ids, portable;
};

#define AT(field) offsetof(struct options, field)
static const struct setting settings[] = {
    {"--encoding", SETTING_CHOICE, AT(encoding), .choices = encoding_names,
     .help = "o200k_base, the default, or cl100k_base."},
    {"--model", SETTING_TEXT, AT(model),
     .help = "Count as this model does, and print the cost as input. If its tokenizer is not built in, both "
             "are estimates."},
    {"--config", SETTING_TEXT, AT(config), .help = "A config file, whose models come before the catalog's."},
    {"--ids", SETTING_FLAG, AT(ids), .preset = "false",
     .help = "Print each token's number, in place of the count."},
    {"--portable", SETTING_FLAG, AT(portable), .preset = "false",
     .help = "Use no vector instructions. The result is the same."},
    {0},
};

struct counting {
    struct tokenizer *tokenizer;
    bool prints_ids;
    const char *name; /* of the file */
    size_t offset;    /* in it */
    int64_t count;
};

static bool count_text(struct counting *counting, struct str text, struct fault *fault) {
    if (!utf8_is_valid(text)) {
        size_t at = 0;
        for (struct rune rune;
             (rune = utf8_decode(str_after(text, at))).len > 1 || rune.code != UTF8_REPLACEMENT;)
            at += rune.len;
        return FAIL(fault, FAULT_SETUP, "%s is not UTF-8 text, at byte %zu; convert it first, as with iconv",
                    counting->name, counting->offset + at);
    }
    struct buf tokens = {0}, lines = {0};
    int64_t count = tokenizer_encode(counting->tokenizer, counting->offset ? text : str_skip_bom(text),
                                     counting->prints_ids ? &tokens : NULL);
    for (size_t i = 0; i < tokens.len / sizeof(uint32_t); i++) {
        buf_append_decimal(&lines, ((const uint32_t *)(void *)tokens.at)[i]);
        buf_append(&lines, STR("\n"));
    }
    buf_release(&tokens);
    counting->count += count;
    counting->offset += text.len;
    return command_print(&lines, fault) && (count >= 0 || FAIL_NO_MEMORY(fault));
}

static bool count_stream(struct counting *counting, int fd, struct fault *fault) {
    struct buf text = {.ceiling = LONGEST_RUN_BYTES};
    bool ok = true;
    for (ssize_t got = 1; ok && got > 0;) {
        size_t old_len = text.len;
        if (!buf_reserve(&text, READ_BYTES)) {
            ok = FAIL(fault, FAULT_SETUP, "%s runs on too long without a break to fit in memory",
                      counting->name);
        } else if ((got = read(fd, text.at + text.len, READ_BYTES)) < 0) {
            ok = FAIL(fault, FAULT_SETUP, "cannot read %s: %s", counting->name, strerror(errno));
        } else {
            text.len += (size_t)got;
            size_t settled = tokens_settled_length(str_after(buf_str(&text), old_len));
            size_t len = got == 0 ? text.len : settled ? old_len + settled : 0;
            ok = count_text(counting, (struct str){text.at, len}, fault);
            buf_consume(&text, len);
        }
    }
    buf_release(&text);
    return ok;
}

static bool count_file(struct counting *counting, const char *path, struct fault *fault) {
    bool is_input = strcmp(path, "-") == 0;
    *counting = (struct counting){counting->tokenizer, counting->prints_ids,
                                  is_input ? "standard input" : path, 0, 0};
    int fd = is_input ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return FAIL(fault, FAULT_SETUP, "cannot read %s: %s", path, strerror(errno));
    bool ok = count_stream(counting, fd, fault);
    if (!is_input)
        close(fd);
    return ok;
}

/* What --model stands for. */
struct pricing {
    struct config *config;
    const struct facts *facts; /* NULL with no model */
};

/* With no file, only the presets that pricing needs. */
static struct config *load_config(struct str path, struct fault *fault) {
    if (path.len)
        return config_load(path.at, fault);
    struct config *config = calloc(1, sizeof *config);
    if (!config) {
        (void)FAIL_NO_MEMORY(fault);
        return NULL;
    }
    const struct setting *admission = config_section.settings;
    while (admission->at != offsetof(struct config, admission))
        admission++;
    struct settings_reader reader = {.source = "the presets", .arena = &config->arena, .fault = fault};
    bool presets_are_valid = settings_read(&reader, admission->of, NULL, &config->admission);
    CHECK(presets_are_valid);
    return config;
}

static const struct target *heaviest_target(const struct model *model) {
    const struct target *heaviest = model->targets.at;
    ARRAY_EACH (target, model->targets)
        heaviest = target->weight > heaviest->weight ? target : heaviest;
    return heaviest;
}

static bool find_model(struct pricing *pricing, struct str name, struct fault *fault) {
    struct config *config = pricing->config;
    const struct model *model = map_get(&config->models_by_name, name);
    if (model) {
        pricing->facts = &heaviest_target(model)->facts;
        return true;
    }
    if (!config_load_catalog(config, fault))
        return false;
    struct nearest nearest;
    const struct catalog_entry *entry = catalog_find(&config->catalog, NULL, name, &nearest);
    if (entry) {
        pricing->facts = &entry->facts;
        return true;
    }
    ARRAY_EACH (own, config->models)
        nearest_consider(&nearest, own->name);
    return FAIL(fault, FAULT_USAGE, "there is no model \"%.*s\"; did you mean \"%.*s\"?", STR_SHOWN(name),
                STR_SHOWN(nearest.best));
}

static bool choose_pricing(struct pricing *pricing, const struct options *options, struct fault *fault) {
    if (!options->model.at)
        return !options->config.at || FAIL(fault, FAULT_USAGE, "--config is of use only with --model");
    if (options->encoding != UNSET)
        return FAIL(fault, FAULT_USAGE, "--model chooses the encoding, so leave out --encoding");
    pricing->config = load_config(options->config, fault);
    if (!pricing->config || !find_model(pricing, options->model, fault))
        return false;
    return !options->ids || pricing->facts->tokenizer != UNSET ||
           FAIL(fault, FAULT_USAGE, "the tokenizer of \"%.*s\" is not built in, so --ids cannot be shown",
                STR_SHOWN(options->model));
}

/* The count is priced as one prompt. `name` may be NULL. */
static void write_line(struct buf *out, const struct pricing *pricing, int64_t count, const char *name) {
    bool is_estimate = pricing->facts && pricing->facts->tokenizer == UNSET;
    if (is_estimate)
        count = howmany(count * pricing->config->admission.estimate_margin, WHOLE_SHARE);
    buf_printf(out, "%" PRId64, count);
    if (pricing->facts) {
        struct usage usage = {.tokens = {[BUCKET_INPUT] = count}};
        buf_printf(out, "\t$%s%s",
                   money_format(price_cost(&pricing->facts->price, &usage, SERVICE_DEFAULT)).text,
                   is_estimate ? " (estimate)" : "");
    }
    buf_printf(out, "%s%s\n", name ? "\t" : "", name ? name : "");
}

static bool count_files(const struct options *options, const struct pricing *pricing, struct operands files,
                        struct fault *fault) {
    int chosen = pricing->facts ? pricing->facts->tokenizer : options->encoding;
    enum encoding encoding = chosen == UNSET ? ENCODING_O200K : (enum encoding)chosen;
    struct counting counting = {.tokenizer = tokenizer_new(encoding, options->portable),
                                .prints_ids = options->ids};
    bool ok = counting.tokenizer || FAIL_NO_MEMORY(fault);
    int64_t total = 0;
    struct buf out = {0};
    for (size_t i = 0; ok && i < MAX(files.count, 1); i++) {
        ok = count_file(&counting, files.count ? files.at[i] : "-", fault);
        total += counting.count;
        if (ok && files.count > 1 && !options->ids)
            write_line(&out, pricing, counting.count, files.at[i]);
    }
    if (ok && !options->ids)
        write_line(&out, pricing, total, files.count > 1 ? "total" : NULL);
    tokenizer_free(counting.tokenizer);
    return command_print(&out, fault) && ok;
}

static bool run(const void *options, struct operands operands, struct fault *fault) {
    struct pricing pricing = {0};
    bool ok = choose_pricing(&pricing, options, fault) && count_files(options, &pricing, operands, fault);
    config_free(pricing.config);
    return ok;
}

const struct command tokens_command = {
    .name = "tokens",
    .synopsis = "[OPTIONS] [FILE...]",
    .summary = "Count the tokens in files, or in standard input.\nThe text is UTF-8. A byte order mark isn't "
               "counted, and line ends count as they are.",
    .examples = "  weir tokens README.md\n  git diff | weir tokens --encoding cl100k_base\n  weir tokens "
                "--model gpt-4o prompt.txt\n",
    .options = {settings, .size = sizeof(struct options)},
    .most_operands = SIZE_MAX,
    .run = run,
};
