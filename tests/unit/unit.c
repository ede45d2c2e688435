#include "unit.h"

#include <time.h>

#include "base/calendar.h"

static struct CMUnitTest tests[256];
static size_t test_count;

void unit_register(const char *name, CMUnitTestFunction function) {
    CHECK(test_count < COUNT_OF(tests));
    tests[test_count++] = (struct CMUnitTest){.name = name, .test_func = function};
}

int64_t utc_ms(const char *text) {
    struct tm parts = {0};
    assert_non_null(strptime(text, "%Y-%m-%d %H:%M:%S", &parts));
    return (int64_t)timegm(&parts) * 1000;
}

int main(void) {
    calendar_init();
    return _cmocka_run_group_tests("weir", tests, test_count, NULL, NULL);
}
