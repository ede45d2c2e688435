/* The directory's say in the roster: all of it at the start, and then what other nodes change. */
#include "gateway/roster.h"

struct following {
    struct roster *roster;
    struct buf changed; /* pointers to members */
};

static bool note_changed(struct following *following, struct member *member, struct fault *fault) {
    buf_append(&following->changed, (struct str){(const char *)&member, sizeof(void *)});
    return !following->changed.failure || FAIL_NO_MEMORY(fault);
}

static bool take_listing(void *context, const struct listing *listing, struct fault *fault) {
    struct following *following = context;
    struct roster *roster = following->roster;
    struct member *member = roster_member(roster, listing->project, listing->key);
    if (!member)
        return FAIL_NO_MEMORY(fault);
    if (!str_equal(listing->rules, member->listed_rules)) {
        struct str rules = arena_copy(&roster->arena, listing->rules);
        if (!rules.at)
            return FAIL_NO_MEMORY(fault);
        if (roster->has_file && rules.len && !member->is_declared) {
            struct ruling ruling = {member->account, roster_keep_rules(roster, member, rules, fault)};
            if (!ruling.rules || !store_set_rules(roster->store, &ruling, 1, fault))
                return false;
        }
        member->listed_rules = rules;
    }
    member->created_ms = listing->created_ms;
    return note_changed(following, member, fault);
}

static bool take_secret(void *context, const struct listed_secret *secret, struct fault *fault) {
    struct following *following = context;
    struct member *key = roster_member(following->roster, secret->project, secret->key);
    struct credential *credential = roster_credential(following->roster, &secret->digest);
    if (!key || !credential)
        return FAIL_NO_MEMORY(fault);
    credential_list(credential, key, secret->ends_ms);
    return note_changed(following, key, fault);
}

bool roster_follow(struct roster *roster, struct fault *fault) {
    struct directory *directory = store_directory(roster->store);
    struct following following = {.roster = roster};
    bool ok = directory->ops->read(directory,
                                   (struct directory_reader){take_listing, take_secret, &following}, fault);
    struct member **changed = (void *)following.changed.at;
    for (size_t i = 0; roster->has_file && i < following.changed.len / sizeof(void *); i++)
        member_refresh(changed[i]);
    buf_release(&following.changed);
    return ok;
}
