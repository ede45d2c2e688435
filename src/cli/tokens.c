#include "tokens/tokens.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/utf8.h"
#include "cli/command.h"

enum {
    READ_BYTES = 128 * 1024,
    LONGEST_RUN_BYTES = 1 << 30,
};

struct options {
    int encoding;
    bool ids, portable;
};

#define AT(field) offsetof(struct options, field)
static const struct setting settings[] = {
    {"--encoding", SETTING_CHOICE, AT(encoding), .choices = encoding_names,
     .help = "o200k_base, the default, or cl100k_base."},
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

static bool run(const void *given, struct operands operands, struct fault *fault) {
    const struct options *options = given;
    enum encoding encoding = options->encoding < 0 ? ENCODING_O200K : (enum encoding)options->encoding;
    struct counting counting = {.tokenizer = tokenizer_new(encoding, options->portable),
                                .prints_ids = options->ids};
    bool ok = counting.tokenizer || FAIL_NO_MEMORY(fault);
    int64_t total = 0;
    struct buf out = {0};
    for (size_t i = 0; ok && i < MAX(operands.count, 1); i++) {
        ok = count_file(&counting, operands.count ? operands.at[i] : "-", fault);
        total += counting.count;
        if (ok && operands.count > 1 && !options->ids)
            buf_printf(&out, "%" PRId64 "\t%s\n", counting.count, operands.at[i]);
    }
    if (ok && !options->ids)
        buf_printf(&out, "%" PRId64 "%s\n", total, operands.count > 1 ? "\ttotal" : "");
    tokenizer_free(counting.tokenizer);
    return command_print(&out, fault) && ok;
}

const struct command tokens_command = {
    .name = "tokens",
    .synopsis = "[OPTIONS] [FILE...]",
    .summary = "Count the tokens in files, or in standard input.\nThe text is UTF-8. A byte order mark isn't "
               "counted, and line ends count as they are.",
    .examples = "  weir tokens README.md\n  git diff | weir tokens --encoding cl100k_base\n",
    .options = {settings, .size = sizeof(struct options)},
    .most_operands = SIZE_MAX,
    .run = run,
};
