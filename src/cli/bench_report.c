#include "cli/bench_report.h"

#include <stdio.h>

#include "base/json_write.h"
#include "cli/command.h"
#include "cli/terminal.h"

static const struct column {
    const char *heading, *member, *part;
} columns[] = {
    {"model", "model", NULL},
    {"calls", "calls", NULL},
    {"ok_%", "success_percent", NULL},
    {"p50_ms", "latency_ms", "p50"},
    {"p95_ms", "latency_ms", "p95"},
    {"p99_ms", "latency_ms", "p99"},
    {"ttft_p50", "first_token_ms", "p50"},
    {"ttft_p95", "first_token_ms", "p95"},
    {"ttft_p99", "first_token_ms", "p99"},
    {"calls/s", "calls_per_second", NULL},
    {"tokens/s", "tokens_per_second", NULL},
    {"cost_usd", "cost_usd", NULL},
    {"priced_by", "cost_source", NULL},
};

static void put_decimal(struct buf *out, const char *key, double number, int decimals) {
    char text[48];
    snprintf(text, sizeof text, "%.*f", decimals, number);
    json_put_raw(out, key, str_from(text));
}

static void put_percentiles(struct buf *out, const char *key, const struct percentiles *times) {
    if (!times->count) {
        json_put_raw(out, key, STR("null"));
        return;
    }
    json_open(out, key, '{');
    put_decimal(out, "p50", (double)times->p50 / 1e6, 2);
    put_decimal(out, "p95", (double)times->p95 / 1e6, 2);
    put_decimal(out, "p99", (double)times->p99 / 1e6, 2);
    json_close(out, '}');
}

static void put_causes(struct buf *out, const struct trial *trial) {
    json_open(out, "failures", '[');
    for (const struct cause *cause = trial->causes; cause < trial->causes + trial->cause_count; cause++) {
        json_open(out, NULL, '{');
        json_put_text(out, "cause", str_from(cause->name));
        json_put_count(out, "calls", (int64_t)cause->calls);
        json_put_text(out, "example", str_from(cause->example));
        json_close(out, '}');
    }
    json_close(out, ']');
}

void bench_report_add(struct buf *models, struct str model, const struct trial *trial) {
    const struct load_figures *figures = &trial->figures;
    size_t succeeded = figures->latency.count;
    /* Rounded down, so that only a run with no failure shows 100. */
    size_t hundredths_of_percent = succeeded * 10000 / MAX(figures->calls, 1);
    double seconds = (double)MAX(figures->wall_ns, 1) / 1e9;
    bool has_cost = trial->cost_source && !trial->unpriced;

    json_open(models, NULL, '{');
    json_put_text(models, "model", model);
    json_put_count(models, "calls", (int64_t)figures->calls);
    json_put_count(models, "succeeded", (int64_t)succeeded);
    put_decimal(models, "success_percent", (double)hundredths_of_percent / 100, 2);
    put_decimal(models, "seconds", seconds, 3);
    put_percentiles(models, "latency_ms", &figures->latency);
    put_percentiles(models, "first_token_ms", &figures->first_content);
    put_decimal(models, "calls_per_second", (double)succeeded / seconds, 2);
    put_decimal(models, "tokens_per_second", (double)trial->output_tokens / seconds, 1);
    json_put_count(models, "input_tokens", trial->input_tokens);
    json_put_count(models, "output_tokens", trial->output_tokens);
    json_put_count(models, "calls_without_usage", (int64_t)trial->unreported);
    json_put_raw(models, "cost_usd", str_from(has_cost ? money_format(trial->cost_pico_usd).text : "null"));
    json_put_optional_text(models, "cost_source", str_from(has_cost ? trial->cost_source : NULL));
    put_causes(models, trial);
    json_close(models, '}');
}

void bench_report_warn(struct str model, const struct trial *trial) {
    char line[600];
    for (const struct cause *cause = trial->causes; cause < trial->causes + trial->cause_count; cause++) {
        snprintf(line, sizeof line, "%.*s: %zu failed (%s): %s", STR_SHOWN(model), cause->calls, cause->name,
                 cause->example);
        terminal_say("weir: ", str_from(line));
    }
    if (trial->unreported)
        snprintf(line, sizeof line, "%.*s: %zu reported no usage, so their output tokens are an estimate",
                 STR_SHOWN(model), trial->unreported);
    else
        snprintf(line, sizeof line, "%.*s: its price is unknown; --price gives one", STR_SHOWN(model));
    if (trial->unreported || trial->unpriced)
        terminal_say("weir: ", str_from(line));
}

static bool print_table(const struct json *models, enum format format, struct fault *fault) {
    struct table table = {.is_csv = format == FORMAT_CSV};
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        table_add_text(&table, str_from(columns[i].heading));
    table_end_row(&table);
    JSON_EACH (model, models) {
        for (const struct column *column = columns; column < columns + COUNT_OF(columns); column++) {
            const struct json *value = json_member(model, str_from(column->member));
            table_add_value(&table, column->part ? json_member(value, str_from(column->part)) : value);
        }
        table_end_row(&table);
    }
    return table_print(&table, fault);
}

bool bench_report_print(struct buf *report, enum format format, struct fault *fault) {
    struct json_reader *reader = json_reader_new();
    const struct json *root = NULL;
    bool ok = ((reader && !report->failure) || FAIL_NO_MEMORY(fault)) &&
              (root = json_read(reader, buf_str(report), JSON_REPLY_LIMITS, fault)) &&
              (format == FORMAT_JSON ? print_json(root, fault)
                                     : print_table(JSON_GET(root, "models"), format, fault));
    json_reader_free(reader);
    buf_release(report);
    return ok;
}
