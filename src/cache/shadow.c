#include "cache/shadow.h"

#include <math.h>
#include <stdlib.h>

#include "base/calendar.h"
#include "base/json_write.h"
#include "cache/internal.h"

enum {
    MOST_KEPT = 20000,
    MOST_SHOWN = 20,
    NUMBERS = 4,
    TEXTS = 4,
};

static const int threshold_percents[] = {50, 60, 70, 75, 80, 85, 88, 90, 92, 94, 96, 98, 99};

struct note {
    struct list link;
    int64_t numbers[NUMBERS];
    struct str texts[TEXTS];
    struct arena arena;
};

static void note_free(struct note *note) {
    arena_release(&note->arena);
    free(note);
}

void shadow_note(struct cache *cache, const struct sighting *sighting, uint32_t era) {
    struct note *note = malloc(sizeof *note);
    if (!note)
        return;
    *note = (struct note){.numbers = {calendar_now_us() / 1000, lrintf(sighting->similarity * WHOLE_SHARE),
                                      sighting->verdict, sighting->pico_usd},
                          .texts = {sighting->project, sighting->model, sighting->asked, sighting->matched}};
    for (size_t i = 0; i < TEXTS; i++)
        note->texts[i] = arena_copy(&note->arena, note->texts[i]);
    pthread_mutex_lock(&cache->lock);
    bool has_room = era == cache_era(cache, sighting->project) && cache->sighting_count++ < MOST_KEPT;
    if (has_room)
        list_append(&cache->sightings, &note->link);
    scribe_summon(cache);
    pthread_mutex_unlock(&cache->lock);
    if (!has_room)
        note_free(note);
}

void sightings_write(struct sql *sql, struct list *sightings) {
    bool has_any = !list_is_empty(sightings);
    for (struct list *link; (link = list_shift(sightings));) {
        struct note *note = CONTAINER_OF(link, struct note, link);
        sqlite3_stmt *row =
            sql ? sql_prepare_with(sql, "INSERT INTO sightings VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
                                   note->numbers, NUMBERS)
                : NULL;
        sql_bind_texts(row, 1 + NUMBERS, note->texts, TEXTS);
        if (row)
            sql_run(sql, row);
        note_free(note);
    }
    if (sql && has_any)
        sql_run(sql, SQL_WITH(sql, "DELETE FROM sightings WHERE id <= (SELECT max(id) FROM sightings) - ?",
                              MOST_KEPT));
}

static void write_thresholds(struct cache *cache, struct cache_scope scope, struct buf *out) {
    json_open(out, "thresholds", '[');
    for (size_t i = 0; i < COUNT_OF(threshold_percents); i++) {
        int64_t least = threshold_percents[i] * WHOLE_SHARE / 100;
        sqlite3_stmt *row = disk_prepare_in_scope(
            cache,
            "SELECT count(*), sum(verdict = ?4), sum(verdict = ?5), sum(pico_usd / 1000000) FROM sightings"
            " WHERE " IN_SCOPE " AND millionths >= ?3",
            scope);
        sql_bind_numbers(row, 3, (int64_t[]){least, SHADOW_WRONG, SHADOW_UNKNOWN}, 3);
        while (sql_row(&cache->sql, row)) {
            json_open(out, NULL, '{');
            json_put_share(out, "threshold", least);
            json_put_count(out, "hits", sqlite3_column_int64(row, 0));
            json_put_count(out, "wrong", sqlite3_column_int64(row, 1));
            json_put_count(out, "unchecked", sqlite3_column_int64(row, 2));
            json_put_usd(out, "saved_usd", (int128)sqlite3_column_int64(row, 3) * 1000000);
            json_close(out, '}');
        }
    }
    json_close(out, ']');
}

static void write_mistakes(struct cache *cache, struct cache_scope scope, struct buf *out) {
    sqlite3_stmt *row = disk_prepare_in_scope(
        cache,
        "SELECT at_ms, millionths, project, asked, matched FROM sightings WHERE " IN_SCOPE
        " AND verdict = ?3 ORDER BY id DESC LIMIT ?4",
        scope);
    sql_bind_numbers(row, 3, (int64_t[]){SHADOW_WRONG, MOST_SHOWN}, 2);
    json_open(out, "wrong_matches", '[');
    while (sql_row(&cache->sql, row)) {
        json_open(out, NULL, '{');
        json_put_time(out, "at", sqlite3_column_int64(row, 0));
        json_put_share(out, "similarity", sqlite3_column_int64(row, 1));
        json_put_text(out, "project", sql_text(row, 2));
        json_put_text(out, "asked", sql_text(row, 3));
        json_put_text(out, "matched", sql_text(row, 4));
        json_close(out, '}');
    }
    json_close(out, ']');
}

static bool write_models(struct cache *cache, struct cache_scope scope, struct buf *out,
                         struct fault *fault) {
    sqlite3_stmt *row = disk_prepare_in_scope(
        cache, "SELECT model, count(*), min(at_ms) FROM sightings WHERE " IN_SCOPE " GROUP BY model", scope);
    while (sql_row(&cache->sql, row)) {
        scope.model = sql_text(row, 0);
        json_open(out, NULL, '{');
        json_put_text(out, "model", scope.model);
        json_put_count(out, "lookups", sqlite3_column_int64(row, 1));
        json_put_time(out, "since", sqlite3_column_int64(row, 2));
        write_thresholds(cache, scope, out);
        write_mistakes(cache, scope, out);
        json_close(out, '}');
    }
    return sql_check(&cache->sql, fault);
}

bool shadow_report(struct cache *cache, struct cache_scope scope, struct buf *out, struct fault *fault) {
    pthread_mutex_lock(&cache->disk_lock);
    json_open(out, "shadow", '[');
    bool ok = disk_flush(cache, fault) && (!cache->sql.db || write_models(cache, scope, out, fault));
    json_close(out, ']');
    pthread_mutex_unlock(&cache->disk_lock);
    return ok;
}
