#include "import/litellm.h"

#include "import/litellm_parts.h"

static const struct {
    const char *keys, *reason;
} reasons[] = {
    {"include", "other files are not read; paste them into this one"},
    {"environment_variables", "set these in Weir's environment"},
    {"api_version", "Weir calls Azure's v1 API, which has no version"},
    {"database_url store_model_in_db",
     "keys, teams and spending in the database are not read; see weir keys"},
    {"redis_host redis_port redis_password redis_url",
     "Weir's redis holds the ledger, so it must be set up for that; one node needs none"},
    {"callbacks success_callback failure_callback guardrails custom_auth", "Weir runs no plug-ins"},
    {"context_window_fallbacks content_policy_fallbacks",
     "a model has one list of fallbacks, for all causes"},
    {"drop_params", "Weir drops only what a translation cannot carry, and names it in x-weir-dropped"},
    {"temperature top_p seed max_tokens", "Weir adds no parameters to a call"},
    {"order", "give the later targets a model of their own, and make that a fallback"},
};

static const char *reason_for(const struct item *item) {
    for (const struct item *later = item->next; later && item->key.len; later = later->next)
        if (str_equal(later->key, item->key))
            return "it is given again below";
    for (size_t i = 0; i < COUNT_OF(reasons) && item->key.len; i++)
        if (str_is_among(item->key, reasons[i].keys))
            return reasons[i].reason;
    return "it has no counterpart in Weir, or is not in a form that the importer reads";
}

static void write_notes(struct litellm_import *import, const struct item *parent) {
    ITEM_EACH (item, parent) {
        bool is_lost = item->fate != FATE_CARRIED;
        if (item->kind == NODE_EMPTY && item->fate == FATE_UNREAD && !str_find(item->key, STR(":")))
            continue;
        if (is_lost || item->remark) {
            struct buf line = {0};
            struct str name = item_text(item_find(item, "model_name"));
            buf_printf(&line, "%s:%zu: %s: ", import->source, item->line, is_lost ? "left out" : "changed");
            item_write_path(&line, item);
            if (name.len)
                buf_printf(&line, " (%.*s)", STR_SHOWN(name));
            buf_printf(&line, ": %s", item->remark ? item->remark : reason_for(item));
            buf_append_replacing(&import->notes, buf_str(&line), STR("\n"), STR("\\n"));
            buf_append(&import->notes, STR("\n"));
            import->notes.failure = line.failure ? line.failure : import->notes.failure;
            buf_release(&line);
        }
        import->left_out += is_lost;
        if (!is_lost)
            write_notes(import, item);
    }
}

/* By Weir's own reader, with samples in place of variables, which need not be set where this runs. */
static bool check(const struct conversion *conversion, struct fault *fault) {
    struct buf yaml = {0};
    struct config *config = NULL;
    bool ok = (item_write_yaml(&yaml, conversion->ours, true) || FAIL_NO_MEMORY(fault)) &&
              (config = config_parse(buf_str(&yaml), "the converted config", fault));
    config_free(config);
    buf_release(&yaml);
    return ok;
}

static bool convert(struct litellm_import *import, struct conversion *conversion, struct fault *fault) {
    static const char *const sections[] = {"router_settings", "litellm_settings", "general_settings"};
    const struct item *list = item_find(conversion->theirs, "model_list");
    if (!list || list->kind != NODE_LIST)
        return FAIL(fault, FAULT_SETUP, "%s has no model_list that is a list; is it a LiteLLM config?",
                    import->source);
    for (size_t i = 0; i < COUNT_OF(sections); i++)
        item_open(item_find(conversion->theirs, sections[i]));
    const struct item *upstreams =
        outline_add(&conversion->outline, conversion->ours, STR("upstreams"), NODE_MAP);
    litellm_convert_models(conversion);
    litellm_convert_routing(conversion);
    litellm_convert_rules(conversion);
    write_notes(import, conversion->theirs);
    if (conversion->outline.has_failed)
        return FAIL_NO_MEMORY(fault);
    if (!upstreams->first)
        return FAIL(fault, FAULT_SETUP, "none of the models in %s could be carried over", import->source);
    if (!item_find(item_find(item_find(conversion->ours, "projects"), "default"), "keys"))
        buf_printf(
            &import->notes,
            "%s: changed: there is no master_key, and Weir serves no call without a key; make one with "
            "\"weir keys create default\"\n",
            import->source);
    return check(conversion, fault) &&
           ((item_write_yaml(&import->yaml, conversion->ours, false) && !import->notes.failure) ||
            FAIL_NO_MEMORY(fault));
}

bool litellm_convert(struct litellm_import *import, struct fault *fault) {
    struct conversion conversion = {.usual_price = import->usual_price};
    struct outline *outline = &conversion.outline;
    const struct node *root = node_from_yaml(&outline->arena, import->text, import->source, fault);
    bool ok = root && catalog_load(&conversion.catalog, NULL, &outline->arena, fault);
    if (ok) {
        conversion.theirs = outline_copy(outline, root);
        conversion.ours = outline_add(outline, NULL, STR(""), NODE_MAP);
        ok = convert(import, &conversion, fault);
    }
    catalog_release(&conversion.catalog);
    arena_release(&outline->arena);
    return ok;
}
