#include <ctype.h>

#include "base/calendar.h"
#include "base/json.h"
#include "base/money.h"
#include "unit.h"

TEST(money_is_exact_both_ways) {
    static const char *const amounts[] = {"0", "0.0004", "0.000000000001", "10", "9999999999.999999999999"};
    int128 units;
    for (size_t i = 0; i < COUNT_OF(amounts); i++) {
        assert_true(decimal_parse(str_from(amounts[i]), USD_DECIMALS, &units));
        assert_string_equal(money_format(units).text, amounts[i]);
    }
    assert_true(decimal_parse(STR("0.028"), PRICE_DECIMALS, &units) && units == 28000);
    assert_true(decimal_parse(STR("2.5e-1"), PRICE_DECIMALS, &units) && units == 250000);

    static const char *const refused[] = {"", ".", "-1", "0.0000001", "1e99", "1,5", "$1", "1e", "nan"};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_false(decimal_parse(str_from(refused[i]), PRICE_DECIMALS, &units));
}

TEST(periods_follow_their_zones_calendar) {
    static const struct {
        enum period period;
        const char *zone, *at, *start, *end;
    } cases[] = {
        {PERIOD_DAY, "Asia/Kolkata", "2027-03-10 18:29:59", "2027-03-09 18:30:00", "2027-03-10 18:30:00"},
        {PERIOD_DAY, "America/New_York", "2027-03-14 12:00:00", "2027-03-14 05:00:00", "2027-03-15 04:00:00"},
        {PERIOD_DAY, "America/New_York", "2027-11-07 12:00:00", "2027-11-07 04:00:00", "2027-11-08 05:00:00"},
        {PERIOD_HOUR, "America/New_York", "2027-11-07 06:10:00", "2027-11-07 06:00:00",
         "2027-11-07 07:00:00"},
        {PERIOD_HOUR, "Asia/Kathmandu", "2027-01-01 00:00:00", "2026-12-31 23:15:00", "2027-01-01 00:15:00"},
        {PERIOD_WEEK, "UTC", "2027-01-03 23:59:59", "2026-12-28 00:00:00", "2027-01-04 00:00:00"},
        {PERIOD_MONTH, "Asia/Shanghai", "2028-02-10 00:00:00", "2028-01-31 16:00:00", "2028-02-29 16:00:00"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct window window = calendar_window(cases[i].period, cases[i].zone, utc_ms(cases[i].at));
        assert_int_equal(window.start_ms, utc_ms(cases[i].start));
        assert_int_equal(window.end_ms, utc_ms(cases[i].end));
    }
}

static const char *slowly_find_bad_escape(struct str text) {
    for (size_t i = 0; i < text.len; i++) {
        if (text.at[i] != '\\')
            continue;
        size_t digits = 0;
        while (i + 2 + digits < text.len && digits < 4 && isxdigit((unsigned char)text.at[i + 2 + digits]))
            digits++;
        if (i + 1 == text.len ||
            !(text.at[i + 1] == 'u' ? digits == 4 : !!strchr("\"\\/bfnrt", text.at[i + 1])))
            return text.at + i;
        i++;
    }
    return NULL;
}

TEST(the_vector_search_for_bad_escapes_agrees_with_a_plain_one) {
    static const char *const pieces[] = {"a",    "words and ", "\\n", "\\\\", "\\\\s",
                                         "\\\"", "\\u00e9",    "\\r", "\\/",  "u12"};
    static const char *const slips[] = {"\\", "\\x", "\\u12g4", "\\U0041", "\\u"};
    uint64_t random = 1;
    size_t bad = 0;
    struct buf text = {0};
    for (int round = 0; round < 20000; round++) {
        text.len = 0;
        for (uint64_t left = random_below(&random, 200); left;
             left--) /* long runs of common ones are skipped */
            buf_append(&text, str_from(pieces[random_below(&random, 4)]));
        for (uint64_t left = 1 + random_below(&random, 40); left; left--)
            buf_append(&text,
                       str_from(random_below(&random, 40) ? pieces[random_below(&random, COUNT_OF(pieces))]
                                                          : slips[random_below(&random, COUNT_OF(slips))]));
        buf_append(&text, STR("}"));
        assert_ptr_equal(json_find_bad_escape(buf_str(&text)), slowly_find_bad_escape(buf_str(&text)));
        bad += json_find_bad_escape(buf_str(&text)) != NULL;
    }
    assert_in_range(bad, 2000, 18000);
    buf_release(&text);
}
