#include "policy/books.h"
#include "unit.h"

#define USD INT64_C(1000000000000)

struct rig {
    struct books books;
    struct account projects[2], keys[2];
    struct rules rules;
    struct budget budget;
    struct ticket *order[64];
    size_t decided;
};

static void on_decided(struct ticket *ticket, void *context) {
    struct rig *rig = context;
    rig->order[rig->decided++] = ticket;
}

static void rig_init(struct rig *rig, int64_t now_ms) {
    *rig = (struct rig){.rules = no_rules};
    books_init(&rig->books, 120000, 100, on_decided);
    books_set_time(&rig->books, (struct moment){now_ms, now_ms});
    for (size_t i = 0; i < 2; i++) {
        account_init(&rig->projects[i], STR("project"), &rig->books.gateway);
        account_init(&rig->keys[i], STR("key"), &rig->projects[i]);
    }
}

static void give_gateway_rules(struct rig *rig, const struct budget *budget) {
    if (budget) {
        rig->budget = *budget;
        rig->rules.budgets.at = &rig->budget;
        rig->rules.budgets.count = 1;
    }
    account_set_rules(&rig->books.gateway, &rig->rules, meters_new(&rig->rules, rig->books.now.wall_ms));
}

static void pass_time_to(struct rig *rig, int64_t now_ms) {
    books_set_time(&rig->books, (struct moment){now_ms, now_ms});
    books_wake(&rig->books, rig);
}

static enum verdict ask(struct rig *rig, struct ticket *ticket, size_t key, int64_t pico_usd) {
    *ticket = (struct ticket){
        .key = &rig->keys[key], .input = {{pico_usd, 1}}, .cap = 1, .least_cap = 1, .lowered_cap = 1};
    books_ask(&rig->books, ticket);
    return ticket->verdict;
}

static void settle(struct rig *rig, struct ticket *ticket, int64_t pico_usd) {
    struct release release = release_of(ticket, (struct tally){.pico_usd = pico_usd, .calls = 1});
    release_apply(&release, rig->books.now);
    books_wake(&rig->books, rig);
}

/* LIM-4 */
TEST(a_daily_budget_refills_at_midnight_in_its_zone) {
    struct rig rig;
    struct ticket ticket;
    rig_init(&rig, utc_ms("2027-03-10 09:00:00"));
    give_gateway_rules(&rig, &(struct budget){UNIT_USD, USD, UNSET, PERIOD_DAY, STR("Asia/Kolkata")});
    assert_int_equal(ask(&rig, &ticket, 0, USD), VERDICT_GRANTED);
    settle(&rig, &ticket, USD);

    pass_time_to(&rig, utc_ms("2027-03-10 18:29:59"));
    assert_int_equal(ask(&rig, &ticket, 0, 1), VERDICT_REFUSED);
    assert_int_equal(ticket.obstacle.refills_at_ms, utc_ms("2027-03-10 18:30:00"));
    pass_time_to(&rig, utc_ms("2027-03-10 18:30:00"));
    assert_int_equal(ask(&rig, &ticket, 0, USD), VERDICT_GRANTED);
    account_fini(&rig.books.gateway);
}

TEST(a_call_is_charged_to_the_day_of_its_hold) {
    struct rig rig;
    struct ticket late, next;
    rig_init(&rig, utc_ms("2027-03-10 23:59:59"));
    give_gateway_rules(&rig, &(struct budget){UNIT_USD, USD, UNSET, PERIOD_DAY, STR("UTC")});
    assert_int_equal(ask(&rig, &late, 0, USD), VERDICT_GRANTED);
    pass_time_to(&rig, utc_ms("2027-03-11 00:00:05"));
    settle(&rig, &late, USD);
    assert_int_equal(ask(&rig, &next, 0, USD), VERDICT_GRANTED);
    account_fini(&rig.books.gateway);
}

TEST(a_clock_set_back_opens_no_hole) {
    struct rig rig;
    struct ticket ticket;
    rig_init(&rig, utc_ms("2027-03-11 00:00:05"));
    give_gateway_rules(&rig, &(struct budget){UNIT_USD, USD, UNSET, PERIOD_DAY, STR("UTC")});
    pass_time_to(&rig, utc_ms("2027-03-10 23:00:00"));
    assert_int_equal(ask(&rig, &ticket, 0, USD), VERDICT_GRANTED);
    settle(&rig, &ticket, USD);
    assert_int_equal(ask(&rig, &ticket, 0, 1), VERDICT_REFUSED);
    account_fini(&rig.books.gateway);
}

TEST(small_calls_cannot_starve_a_large_one) {
    struct rig rig;
    struct ticket first, large, passing, later;
    rig_init(&rig, 1000);
    give_gateway_rules(&rig, &(struct budget){UNIT_USD, 10 * USD, UNSET, PERIOD_TOTAL, STR("UTC")});
    assert_int_equal(ask(&rig, &first, 0, 3 * USD), VERDICT_GRANTED);
    assert_int_equal(ask(&rig, &large, 1, 9 * USD), VERDICT_WAIT);
    assert_int_equal(ask(&rig, &passing, 0, 3 * USD), VERDICT_GRANTED);

    pass_time_to(&rig, 7000);
    settle(&rig, &first, 0);
    assert_int_equal(ask(&rig, &later, 0, 3 * USD), VERDICT_WAIT);
    settle(&rig, &passing, 0);
    assert_int_equal(large.verdict, VERDICT_GRANTED);
    settle(&rig, &large, 0);
    assert_int_equal(later.verdict, VERDICT_GRANTED);
    account_fini(&rig.books.gateway);
}
