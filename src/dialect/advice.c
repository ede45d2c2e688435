#include "dialect/advice.h"

#include <ctype.h>
#include <stdio.h>
#include <sys/param.h>
#include <time.h>

#include "base/calendar.h"

#define LONGEST_MS INT64_C(86400000)

void advice_init(struct advice *advice) {
    *advice = (struct advice){.retry_after_ms = -1};
    for (unsigned flow = 0; flow < PACE_FLOWS; flow++)
        advice->limits[flow] = (struct limit_report){-1, -1, -1, -1, false};
}

static bool take_number(struct str *text, double *number) {
    size_t digits = 0;
    double place = 0;
    for (*number = 0;
         text->len && (isdigit((unsigned char)text->at[0]) || (text->at[0] == '.' && place == 0));
         *text = str_after(*text, 1)) {
        if (text->at[0] == '.') {
            place = 1;
        } else {
            place /= 10;
            *number = place > 0 ? *number + (text->at[0] - '0') * place : *number * 10 + (text->at[0] - '0');
            digits++;
        }
    }
    return digits;
}

int64_t advice_duration_ms(struct str text) {
    double total_ms = 0, number;
    do {
        if (!take_number(&text, &number))
            return -1;
        double unit_ms = str_take_prefix(&text, STR("ms"))  ? 1
                         : str_take_prefix(&text, STR("m")) ? 60000
                         : str_take_prefix(&text, STR("h")) ? 3600000
                                                            : 1000;
        if (unit_ms == 1000 && text.len && !str_take_prefix(&text, STR("s")))
            return -1;
        total_ms += number * unit_ms;
    } while (text.len);
    return total_ms < (double)LONGEST_MS ? (int64_t)(total_ms + 0.5) : LONGEST_MS;
}

/* HTTP has three forms of date. */
static int64_t ms_until_date(struct str text, int64_t now_ms) {
    char terminated[64];
    snprintf(terminated, sizeof terminated, "%.*s", STR_SHOWN(text));
    struct tm date = {0};
    int64_t at_ms;
    if (strptime(terminated, "%a, %d %b %Y %H:%M:%S", &date) ||
        strptime(terminated, "%a, %d-%b-%y %H:%M:%S", &date) ||
        strptime(terminated, "%a %b %d %H:%M:%S %Y", &date))
        at_ms = (int64_t)timegm(&date) * 1000;
    else if (!str_find(text, STR(":")) || !calendar_parse(text, "UTC", &at_ms))
        return -1;
    return MIN(MAX(at_ms - now_ms, 0), LONGEST_MS);
}

static int64_t wait_ms(struct str text, int64_t now_ms) {
    int64_t ms = advice_duration_ms(text);
    return ms >= 0 ? ms : ms_until_date(text, now_ms);
}

static bool take_nocase(struct str *text, struct str prefix) {
    bool has_it = text->len >= prefix.len && str_equal_nocase((struct str){text->at, prefix.len}, prefix);
    *text = str_after(*text, has_it ? prefix.len : 0);
    return has_it;
}

static void read_figure(struct limit_report *report, struct str figure, struct str value, int64_t now_ms) {
    if (str_equal_nocase(figure, STR("reset"))) {
        report->full_in_ms = wait_ms(value, now_ms);
        report->is_dated = advice_duration_ms(value) < 0;
        report->full_in_precision_ms = str_find(value, STR(".")) || str_find(value, STR("ms")) ? 1 : 1000;
        return;
    }
    int64_t count;
    if (!str_to_count(value, &count))
        return;
    if (str_equal_nocase(figure, STR("limit")))
        report->limit = count;
    else if (str_equal_nocase(figure, STR("remaining")))
        report->remaining = count;
}

/* OpenAI's are as "x-ratelimit-remaining-tokens", Mistral's end in "-minute", and Anthropic's are as
 * "anthropic-ratelimit-input-tokens-remaining". */
static void read_limit(struct advice *advice, struct str name, struct str value, int64_t now_ms) {
    struct str figure = {0};
    int flow = -1;
    if (take_nocase(&name, STR("x-ratelimit-"))) {
        figure = str_take_until(&name, '-');
        flow = str_equal_nocase(name, STR("requests")) || str_equal_nocase(name, STR("req-minute"))
                   ? PACE_REQUESTS
               : str_equal_nocase(name, STR("tokens")) || str_equal_nocase(name, STR("tokens-minute"))
                   ? PACE_TOKENS
                   : -1;
    } else if (take_nocase(&name, STR("anthropic-ratelimit-"))) {
        advice->splits_tokens |= take_nocase(&(struct str){name.at, name.len}, STR("input-"));
        flow = take_nocase(&name, STR("requests-"))        ? PACE_REQUESTS
               : take_nocase(&name, STR("output-tokens-")) ? PACE_OUTPUT_TOKENS
               : take_nocase(&name, STR("input-tokens-")) ||
                       (!advice->splits_tokens && take_nocase(&name, STR("tokens-")))
                   ? PACE_TOKENS
                   : -1;
        figure = name;
    }
    if (flow >= 0) {
        read_figure(&advice->limits[flow], figure, value, now_ms);
        advice->has_limits = true;
    }
}

void advice_read(struct advice *advice, struct str name, struct str value, int64_t now_ms) {
    double ms;
    if (str_equal_nocase(name, STR("retry-after-ms")) && take_number(&value, &ms) && !value.len) {
        advice->retry_after_ms = (int64_t)MIN(ms, (double)LONGEST_MS);
        advice->is_exact = true;
    } else if (str_equal_nocase(name, STR("retry-after")) && !advice->is_exact) {
        advice->retry_after_ms = wait_ms(value, now_ms);
    } else if (str_equal_nocase(name, STR("x-should-retry"))) {
        advice->forbids_retry = str_equal_nocase(value, STR("false"));
    } else {
        read_limit(advice, name, value, now_ms);
    }
}
