#include "cache/directives.h"

#include <sys/param.h>

bool cache_switch_read(struct str value, enum cache_switch *wanted, struct fault *fault) {
    static const struct {
        struct str word;
        enum cache_switch meaning;
    } words[] = {
        {STR_INIT(""), CACHE_AS_CONFIGURED},   {STR_INIT("on"), CACHE_ON},   {STR_INIT("true"), CACHE_ON},
        {STR_INIT("exact"), CACHE_EXACT_ONLY}, {STR_INIT("off"), CACHE_OFF}, {STR_INIT("false"), CACHE_OFF},
    };
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (str_equal_nocase(value, words[i].word)) {
            *wanted = words[i].meaning;
            return true;
        }
    }
    return FAIL(fault, FAULT_BAD_REQUEST, "x-weir-cache must be on, exact or off.");
}

bool directives_read(struct str value, struct directives *directives, struct fault *fault) {
    while (value.len) {
        struct str argument = str_take_until(&value, ','), name = str_trim(str_take_until(&argument, '='));
        argument = str_trim(argument);
        if (str_take_prefix(&argument, STR("\"")))
            argument = str_take_until(&argument, '"');
        int64_t age_s = INT32_MAX;
        if (str_equal_nocase(name, STR("max-age")) && !str_to_count(argument, &age_s))
            return FAIL(fault, FAULT_BAD_REQUEST,
                        "In Cache-Control, max-age must be a whole number of seconds.");
        age_s = str_equal_nocase(name, STR("no-cache")) ? 0 : MIN(age_s, INT32_MAX);
        directives->max_age_ms = MIN(directives->max_age_ms, age_s * 1000);
        directives->may_store &= !str_equal_nocase(name, STR("no-store"));
    }
    return true;
}
