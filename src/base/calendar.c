#include "base/calendar.h"

#include <ctype.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/check.h"
#include "base/money.h"

enum {
    ZONE_BYTES = 64,
    REMEMBERED_WINDOWS = 64,
};

const char *const period_names[] = {"hour", "day", "week", "month", "total", NULL};

/* The C library takes its zone from the environment alone. This entry is put there once and then edited in
 * place, so the environment's own table never changes under another thread's getenv. */
static char zone_entry[sizeof "TZ=:" + ZONE_BYTES] = "TZ=UTC";
static pthread_mutex_t zone_lock = PTHREAD_MUTEX_INITIALIZER;

void calendar_init(void) {
    putenv(zone_entry);
    tzset();
}

static _Atomic int64_t followed_offset_us; /* from CLOCK_BOOTTIME; 0 while the system's own clock is used */

static int64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t calendar_now_us(void) {
    int64_t offset_us = followed_offset_us;
    return offset_us + read_clock(offset_us ? CLOCK_BOOTTIME : CLOCK_REALTIME);
}

void calendar_follow(int64_t now_us) {
    followed_offset_us = now_us - read_clock(CLOCK_BOOTTIME);
}

bool calendar_has_zone(const char *zone) {
    if (strcmp(zone, "UTC") == 0)
        return true;
    if (strlen(zone) >= ZONE_BYTES || zone[0] == '/' || strchr(zone, '.'))
        return false;

    /* tzset reports nothing, and takes an unknown zone for UTC. */
    const char *directory = getenv("TZDIR");
    char path[512], magic[4];
    snprintf(path, sizeof path, "%s/%s", directory ? directory : "/usr/share/zoneinfo", zone);
    FILE *file = fopen(path, "rbe");
    if (!file)
        return false;
    bool known = fread(magic, sizeof magic, 1, file) == 1 && memcmp(magic, "TZif", sizeof magic) == 0;
    fclose(file);
    return known;
}

/* Call with the lock held. */
static void enter_zone(const char *zone) {
    snprintf(zone_entry + strlen("TZ="), sizeof zone_entry - strlen("TZ="), ":%s", zone);
    tzset();
}

/* A number that is the same throughout a period, and differs in its neighbours. */
static int64_t period_number(enum period period, int64_t at_ms) {
    time_t seconds = at_ms / 1000;
    struct tm local;
    localtime_r(&seconds, &local);
    int64_t day = (seconds + local.tm_gmtoff) / 86400;

    switch (period) {
    case PERIOD_HOUR:
        return seconds - local.tm_min * 60 - local.tm_sec;
    case PERIOD_DAY:
        return day;
    case PERIOD_WEEK:
        return (day + 3) / 7; /* day 0 was a Thursday */
    default:
        return local.tm_year * 12 + local.tm_mon;
    }
}

static struct window find_window(enum period period, int64_t at_ms) {
    /* Walking outwards is right where mktime has to guess, as when clocks skip or repeat midnight. */
    int64_t slot_ms = at_ms - at_ms % CALENDAR_SLOT_MS;
    int64_t number = period_number(period, slot_ms);
    struct window window = {slot_ms, slot_ms};
    while (period_number(period, window.start_ms - CALENDAR_SLOT_MS) == number)
        window.start_ms -= CALENDAR_SLOT_MS;
    while (period_number(period, window.end_ms) == number)
        window.end_ms += CALENDAR_SLOT_MS;
    return window;
}

struct window calendar_window(enum period period, const char *zone, int64_t at_ms) {
    if (period == PERIOD_TOTAL)
        return (struct window){0, INT64_MAX};

    /* Thousands of budgets may share a period, and all ask as it turns. */
    static struct remembered {
        char zone[ZONE_BYTES];
        enum period period;
        struct window window;
    } memory[REMEMBERED_WINDOWS];
    static size_t oldest;

    pthread_mutex_lock(&zone_lock);
    struct remembered *known = memory;
    while (known < memory + COUNT_OF(memory) &&
           (known->period != period || at_ms < known->window.start_ms || at_ms >= known->window.end_ms ||
            strcmp(known->zone, zone) != 0))
        known++;
    if (known == memory + COUNT_OF(memory)) {
        enter_zone(zone);
        known = &memory[oldest++ % COUNT_OF(memory)];
        *known = (struct remembered){.period = period, .window = find_window(period, at_ms)};
        snprintf(known->zone, sizeof known->zone, "%s", zone);
    }
    struct window window = known->window;
    pthread_mutex_unlock(&zone_lock);
    return window;
}

struct time_text calendar_format(int64_t at_ms) {
    struct time_text out;
    time_t seconds = at_ms / 1000;
    struct tm utc;
    size_t len = strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&seconds, &utc));
    snprintf(out.text + len, sizeof out.text - len, ".%03dZ", (int)(at_ms % 1000));
    return out;
}

struct time_text calendar_name(enum period period, const char *zone, int64_t start_ms) {
    struct time_text out;
    time_t seconds = start_ms / 1000;
    struct tm local;
    pthread_mutex_lock(&zone_lock);
    enter_zone(zone);
    localtime_r(&seconds, &local);
    pthread_mutex_unlock(&zone_lock);
    if (period == PERIOD_HOUR)
        strftime(out.text, sizeof out.text, "%Y-%m-%dT%H:%M%z", &local);
    else
        strftime(out.text, sizeof out.text, period == PERIOD_MONTH ? "%Y-%m" : "%Y-%m-%d", &local);
    return out;
}

static int64_t start_of_date(struct tm date, const char *zone) {
    pthread_mutex_lock(&zone_lock);
    enter_zone(zone);
    date.tm_hour = 12; /* midnight itself may not exist */
    date.tm_isdst = -1;
    struct window day = find_window(PERIOD_DAY, (int64_t)mktime(&date) * 1000);
    pthread_mutex_unlock(&zone_lock);
    return day.start_ms;
}

bool calendar_parse(struct str text, const char *zone, int64_t *at_ms) {
    char terminated[64];
    snprintf(terminated, sizeof terminated, "%.*s", STR_SHOWN(text));
    struct tm parts = {0};
    const char *rest = strptime(terminated, "%Y-%m-%d", &parts);
    struct tm checked = parts;
    if (!rest || parts.tm_year < 70 || timegm(&checked) < 0 || checked.tm_mday != parts.tm_mday)
        return false;
    if (*rest == '\0') {
        *at_ms = start_of_date(parts, zone);
        return true;
    }
    if (!strchr("Tt ", *rest) || !(rest = strptime(rest + 1, "%H:%M:%S", &parts)))
        return false;
    char *after_fraction = (char *)rest;
    double fraction = *rest == '.' ? strtod(rest, &after_fraction) : 0;
    if (fraction >= 1 || !(rest = strptime(after_fraction, "%z", &parts)) || *rest)
        return false;
    int64_t offset_s = parts.tm_gmtoff;
    *at_ms = ((int64_t)timegm(&parts) - offset_s) * 1000 + (int64_t)(fraction * 1000 + 0.001);
    return *at_ms >= 0;
}

static const struct {
    const char *name;
    int64_t ms;
} units[] = {{"d", 86400000}, {"h", 3600000}, {"m", 60000}, {"s", 1000}, {"ms", 1}};

struct time_text duration_format(int64_t ms) {
    size_t unit = ms == units[0].ms; /* people say 24h */
    while (ms % units[unit].ms)
        unit++;
    struct time_text out;
    snprintf(out.text, sizeof out.text, "%" PRId64 "%s", ms / units[unit].ms, units[unit].name);
    return out;
}

bool duration_parse(struct str text, int64_t *ms) {
    struct str number = text;
    while (number.len && isalpha((unsigned char)number.at[number.len - 1]))
        number.len--;
    int128 thousandths;
    if (!decimal_parse(str_trim(number), 3, &thousandths))
        return false;
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        if (str_equal_nocase(str_after(text, number.len), str_from(units[i].name))) {
            *ms = saturate(thousandths * units[i].ms / 1000);
            return true;
        }
    }
    *ms = 0;
    return thousandths == 0 && number.len == text.len;
}
