/* The settings of projects and their keys. */
#include <stdio.h>

#include "config/config.h"

struct key_name key_name_of(const struct digest *digest) {
    struct key_name name;
    snprintf(name.text, sizeof name.text, "key-%.10s", digest_format(digest).text);
    return name;
}

bool member_check_name(struct settings_reader *reader, const struct node *node, struct str name) {
    return !str_find(name, STR("/")) || settings_fail(reader, node, NULL, "a name may not hold \"/\"");
}

bool key_finish_secret(struct key *key, const struct node *node, const char *field,
                       struct settings_reader *reader) {
    struct config *config = reader->context;
    struct str hex = key->secret;
    if (!str_take_prefix(&hex, STR("sha256:")))
        key->digest = digest_of(key->secret);
    else if (!digest_parse(hex.at, &key->digest))
        return settings_fail(reader, node, field, "\"sha256:\" must be followed by 64 hexadecimal digits");
    explicit_bzero((char *)key->secret.at, key->secret.len);
    key->secret = (struct str){0};

    if (map_get(&config->keys_by_digest, BYTES_OF(key->digest)))
        return settings_fail(reader, node, field, "the same key is given twice");
    if (!key->name.len)
        key->name = arena_copy(reader->arena, str_from(key_name_of(&key->digest).text));
    return (key->name.at && map_put(&config->keys_by_digest, BYTES_OF(key->digest), key)) ||
           FAIL_NO_MEMORY(reader->fault);
}

#define AT(field) offsetof(struct key, field)
static const struct setting key_settings[] = {
    {"key", SETTING_SECRET, AT(secret), .required = true,
     .help = "What the client sends, or `sha256:` and its digest in hexadecimal."},
    {"name", SETTING_NAME, AT(name),
     .help = "What reports call it, and what its spending is kept under. Made from the digest if left out."},
    {"rules", SETTING_INLINE, AT(rules), .of = &key_rules_section},
    {0},
};
#undef AT

static bool finish_key(void *key, const struct node *node, struct settings_reader *reader) {
    return member_check_name(reader, node, ((struct key *)key)->name) &&
           key_finish_secret(key, node, "key", reader);
}

static const struct section key_section = {key_settings, sizeof(struct key), .has_shorthand = true,
                                           .finish = finish_key};

#define AT(field) offsetof(struct project, field)
static const struct setting project_settings[] = {
    {"keys", SETTING_LIST, AT(keys), .of = &key_section,
     .help = "Each is a key's text, or a mapping of the settings below."},
    {"rules", SETTING_INLINE, AT(rules), .of = &project_rules_section},
    {0},
};
#undef AT

static bool finish_project(void *object, const struct node *node, struct settings_reader *reader) {
    struct project *project = object;
    struct map names = {0};
    bool ok = member_check_name(reader, node, project->name);
    ARRAY_EACH (key, project->keys) {
        if (ok && map_get(&names, key->name))
            ok = settings_fail(reader, node, "keys", "two are named \"%.*s\"", STR_SHOWN(key->name));
        ok = ok && (map_put(&names, key->name, key) || FAIL_NO_MEMORY(reader->fault));
    }
    map_release(&names);
    return ok;
}

const struct section project_section = {project_settings, sizeof(struct project), .title = "Project",
                                        .finish = finish_project};
