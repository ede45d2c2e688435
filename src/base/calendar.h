/* The wall clock, and calendar periods in named time zones. Times count from 1970 in UTC. */
#ifndef WEIR_BASE_CALENDAR_H
#define WEIR_BASE_CALENDAR_H

#include "base/str.h"

/* Every zone in use is a whole number of these from UTC, so every period starts on one. */
#define CALENDAR_SLOT_MS INT64_C(900000)

enum period {
    PERIOD_HOUR,
    PERIOD_DAY,
    PERIOD_WEEK, /* from Monday */
    PERIOD_MONTH,
    PERIOD_TOTAL, /* all time */
};

/* Indexed by period, and ended by NULL. */
extern const char *const period_names[];

struct window {
    int64_t start_ms;
    int64_t end_ms; /* the first moment outside; INT64_MAX if there is none */
};

/* Call once, before any other thread starts. */
void calendar_init(void);

int64_t calendar_now_us(void);

/* Sets the time by another machine's clock. From then on, no setting of this machine's moves it. */
void calendar_follow(int64_t now_us);

/* Whether the system knows a zone such as "Asia/Shanghai". */
bool calendar_has_zone(const char *zone);

/* The period that holds `at_ms`. Safe from any thread, but it takes a lock. */
struct window calendar_window(enum period period, const char *zone, int64_t at_ms);

struct time_text {
    char text[32];
};

/* RFC 3339 in UTC, to the millisecond. */
struct time_text calendar_format(int64_t at_ms);

/* Names the period that starts at `start_ms` as people in `zone` would, such as "2027-03" or "2027-03-14". */
struct time_text calendar_name(enum period period, const char *zone, int64_t start_ms);

/* Reads RFC 3339, or a date alone, which stands for the start of that day in `zone`. */
bool calendar_parse(struct str text, const char *zone, int64_t *at_ms);

/* In the largest unit that it is a whole number of, such as "24h" or "1500ms". */
struct time_text duration_format(int64_t ms);

/* Reads a number and a unit: ms, s, m, h or d. */
bool duration_parse(struct str text, int64_t *ms);

#endif
