#include "review/skips.h"

#include <ctype.h>

/* Far enough to be past a licence. */
#define MARKER_LINES 30

static const char lock_files[] =
    "package-lock.json npm-shrinkwrap.json pnpm-lock.yaml shrinkwrap.yaml bun.lockb go.sum go.work.sum "
    "Package.resolved Cartfile.resolved packages.lock.json .terraform.lock.hcl pylock.toml conda-lock.yml "
    "Manifest.toml cabal.project.freeze gems.locked";
static const char lock_endings[] = ".lock .lockfile";
static const char generated_endings[] =
    ".min.js .min.mjs .min.css .js.map .mjs.map .cjs.map .css.map .ts.map .min.map .pb.go .pb.gw.go .pb.cc "
    ".pb.h "
    ".pb.c .pb-c.c .pb-c.h .pb.swift .pb.dart _pb2.py _pb2.pyi _pb2_grpc.py _pb.js _pb.d.ts _pb.rb .g.dart "
    ".freezed.dart .g.cs .Designer.cs .designer.cs .generated.cs .generated.ts _generated.go .pnp.cjs "
    ".tsbuildinfo";
static const char vendored_folders[] =
    "node_modules bower_components jspm_packages vendor _vendor third_party site-packages Pods .yarn .venv";

/* Takes one byte of a pattern, which a backslash may precede. */
static unsigned char take_literal(struct str *pattern) {
    size_t len = pattern->len > 1 && pattern->at[0] == '\\' ? 2 : 1;
    unsigned char c = (unsigned char)pattern->at[len - 1];
    *pattern = str_after(*pattern, len);
    return c;
}

/* Takes a class such as "[:digit:]", if one is next. */
static bool take_class(struct str *pattern, unsigned char c, bool *is_in) {
    static const struct {
        const char *name;
        int (*has)(int c);
    } classes[] = {
        {"[:alnum:]", isalnum}, {"[:alpha:]", isalpha}, {"[:blank:]", isblank}, {"[:cntrl:]", iscntrl},
        {"[:digit:]", isdigit}, {"[:graph:]", isgraph}, {"[:lower:]", islower}, {"[:print:]", isprint},
        {"[:punct:]", ispunct}, {"[:space:]", isspace}, {"[:upper:]", isupper}, {"[:xdigit:]", isxdigit},
    };
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        if (str_take_prefix(pattern, str_from(classes[i].name))) {
            *is_in |= classes[i].has(c) != 0;
            return true;
        }
    return false;
}

/* Takes what stands for one byte, and says whether `c` fits. As in git, nothing fits an unclosed "[". */
static bool take_one(struct str *pattern, unsigned char c) {
    if (str_take_prefix(pattern, STR("?")))
        return true;
    if (!str_take_prefix(pattern, STR("[")))
        return take_literal(pattern) == c;
    bool is_negated = str_take_prefix(pattern, STR("!")) || str_take_prefix(pattern, STR("^")), is_in = false;
    while (pattern->len) {
        if (!take_class(pattern, c, &is_in)) {
            unsigned char low = take_literal(pattern), high = low;
            if (pattern->len > 1 && pattern->at[1] != ']' && str_take_prefix(pattern, STR("-")))
                high = take_literal(pattern);
            is_in |= c >= low && c <= high;
        }
        if (str_take_prefix(pattern, STR("]")))
            return is_in != is_negated;
    }
    return false;
}

/* Only the latest star is ever retried, so no pattern takes exponential time. */
static bool name_matches(struct str pattern, struct str name) {
    struct str after_star = {0}, retry = {0};
    while (name.len) {
        if (str_take_prefix(&pattern, STR("*"))) {
            after_star = pattern;
            retry = name;
        } else if (pattern.len && take_one(&pattern, (unsigned char)name.at[0])) {
            name = str_after(name, 1);
        } else if (retry.len) {
            pattern = after_star;
            name = retry = str_after(retry, 1);
        } else {
            return false;
        }
    }
    while (str_starts_with(pattern, STR("*")))
        pattern = str_after(pattern, 1);
    return !pattern.len;
}

/* Whether it matches the file or a folder above it. "**" is retried as a star is in a name. */
static bool path_matches(struct str pattern, struct str path) {
    if (pattern.len && pattern.at[pattern.len - 1] == '/') {
        const char *slash = path.len ? memrchr(path.at, '/', path.len) : NULL;
        path.len = slash ? (size_t)(slash - path.at) : 0;
        pattern.len--;
    }
    struct str retry = str_find(pattern, STR("/")) ? (struct str){0} : path;
    str_take_prefix(&pattern, STR("/"));
    if (!pattern.len)
        return false;
    for (struct str after_stars = pattern; pattern.len;) {
        struct str part = str_take_until(&pattern, '/');
        if (pattern.len && str_equal(part, STR("**"))) {
            after_stars = pattern;
            retry = path;
        } else if (!path.len) {
            return false;
        } else if (!name_matches(part, str_take_until(&path, '/'))) {
            str_take_until(&retry, '/');
            pattern = after_stars;
            path = retry;
        }
    }
    return true;
}

enum verdict {
    UNMATCHED,
    IGNORED,
    WANTED
};

static enum verdict verdict_of(struct str path, const struct str *patterns, size_t count) {
    while (count--) {
        struct str pattern = str_skip_bom(patterns[count]);
        while (pattern.len && strchr(" \r\n", pattern.at[pattern.len - 1]) &&
               !(pattern.len > 1 && pattern.at[pattern.len - 2] == '\\'))
            pattern.len--;
        if (str_starts_with(pattern, STR("#")))
            continue;
        bool is_negated = str_take_prefix(&pattern, STR("!"));
        if (path_matches(pattern, path))
            return is_negated ? WANTED : IGNORED;
    }
    return UNMATCHED;
}

static bool ends_with_any(struct str name, const char *endings) {
    for (struct str rest = str_from(endings); rest.len;) {
        struct str ending = str_take_until(&rest, ' ');
        if (name.len >= ending.len && str_equal(str_after(name, name.len - ending.len), ending))
            return true;
    }
    return false;
}

/* The marker must open a comment, since a generator's own source has it in a string or in prose. */
static bool is_marker(struct str line) {
    struct str text = str_trim(line);
    size_t len = text.len;
    while (text.len && strchr("/*#;%<!-{( \t", text.at[0]))
        text = str_after(text, 1);
    if (text.len == len)
        return false;
    if (str_starts_with(text, STR("Code generated ")) || str_starts_with(text, STR("Generated by ")))
        return str_find(text, STR("DO NOT EDIT"));
    if (str_starts_with(text, STR("This file ")))
        return str_find(text, STR(" @generated"));
    return str_take_prefix(&text, STR("@generated")) && (!text.len || text.at[0] == ' ');
}

/* A marker that the change adds to an existing file doesn't count: it would hide the rest from review. */
static bool has_marker(const struct diff_file *file) {
    bool is_in_old = file->change == CHANGE_ADDED, is_in_new = false;
    ARRAY_EACH (line, file->lines) {
        if (MAX(line->number, line->old_number) <= MARKER_LINES && is_marker(line->text)) {
            is_in_old |= line->kind != LINE_ADDED;
            is_in_new |= line->kind != LINE_REMOVED;
        }
    }
    return is_in_old && is_in_new;
}

static const char *why_nothing_to_read(const struct diff_file *file) {
    static const char *const unchanged[] = {
        [CHANGE_MODIFIED] = "no changed lines",
        [CHANGE_ADDED] = "empty file",
        [CHANGE_RENAMED] = "only renamed",
        [CHANGE_COPIED] = "only copied",
    };
    if (file->change == CHANGE_DELETED)
        return "deleted";
    if (file->is_submodule)
        return "submodule";
    if (file->is_binary)
        return "binary";
    return file->added || file->removed || file->is_withheld ? NULL : unchanged[file->change];
}

const char *skip_reason(const struct diff_file *file, const struct str *patterns, size_t pattern_count) {
    const char *reason = why_nothing_to_read(file);
    if (reason)
        return reason;
    enum verdict verdict = verdict_of(file->path, patterns, pattern_count);
    if (verdict != UNMATCHED)
        return verdict == IGNORED ? "ignored by a pattern" : NULL;
    struct str rest = file->path, name = str_take_until(&rest, '/');
    for (; rest.len; name = str_take_until(&rest, '/'))
        if (str_is_among(name, vendored_folders))
            return "vendored";
    if (str_is_among(name, lock_files) || ends_with_any(name, lock_endings))
        return "lock file";
    /* A ".map" may also be a linker's script, written by hand. A source map is a JSON object. */
    bool is_source_map = ends_with_any(name, ".map") && file->lines.count &&
                         str_starts_with(file->lines.at[0].text, STR("{\""));
    return is_source_map || ends_with_any(name, generated_endings) || has_marker(file) ? "generated" : NULL;
}
