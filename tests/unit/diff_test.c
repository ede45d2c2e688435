#include "review/diff.h"
#include "unit.h"

#define HUNK "@@ -1 +1 @@\n-x\n+y\n"
#define PLAIN "--- a/f\n+++ b/f\n"
#define GIT "diff --git a/f b/f\nindex 1..2 100644\n" PLAIN
#define MAIL "From 1a Mon Sep 17 00:00:00 2001\nSubject: s\n\n- a\nOnly in x: y\n@@ -1\n---\n f | 2 +-\n\n"

/* Each file, then each changed line by its number; or the error. The result is terminated. */
static struct buf account_of(struct str text) {
    struct arena arena = {0};
    struct diff diff;
    struct fault fault;
    struct buf out = {0};
    if (!diff_read(text, &arena, &diff, &fault))
        buf_printf(&out, "%s", fault.message);
    ARRAY_EACH (file, diff.files) {
        buf_printf(&out, "%s %s", change_names[file->change], file->old_path.at);
        if (!str_equal(file->path, file->old_path))
            buf_printf(&out, ">%s", file->path.at);
        buf_printf(&out, "%s%s", file->is_binary ? " binary" : "", file->is_submodule ? " submodule" : "");
        ARRAY_EACH (line, file->lines) {
            if (line->kind != LINE_KEPT)
                buf_printf(&out, " %+d", (int)(line->number - line->old_number));
        }
        buf_append(&out, STR(";"));
    }
    buf_append(&out, STR("\0"));
    arena_release(&arena);
    return out;
}

static void expect(struct str text, const char *account) {
    struct buf got = account_of(text);
    assert_string_equal(got.at, account);
    buf_release(&got);
}

static void expect_error(struct str text, const char *line, const char *cause) {
    struct buf got = account_of(text);
    if (!strstr(got.at, line) || !strstr(got.at, cause) || strstr(got.at, "private"))
        fail_msg("Expected \"%s\" and \"%s\" in: %s", line, cause, got.at);
    buf_release(&got);
}

#define RENAME "diff --git a/a.txt b/b.txt\nsimilarity index 97%\nrename from a.txt\nrename to b.txt\n"

TEST(dif_1_a_rename_keeps_both_paths_and_only_its_edits) {
    expect(STR(RENAME), "renamed a.txt>b.txt;");
    expect(STR(RENAME "--- a/a.txt\n+++ b/b.txt\n@@ -6,2 +6,2 @@\n k\n-x\n+y\n"),
           "renamed a.txt>b.txt -7 +7;");
}

TEST(dif_2_a_file_that_is_not_utf8_spoils_no_other) {
    expect(STR("diff --git a/z b/z\nindex 1..2\nBinary files a/z and b/z differ\n" GIT HUNK),
           "modified z binary;modified f -1 +1;");
    expect(STR(GIT "@@ -0,0 +1 @@\n+\x1F\x8B\0\n"), "modified f binary +1;");
    expect(STR(GIT "@@ -1,2 +1,2 @@\n caf\xE9\n-x\n+y\n"), "modified f -2 +2;");
}

TEST(dif_3_only_lf_ends_a_line_and_cr_stays_out_of_paths) {
    expect(STR("diff --git a/n.txt b/n.txt\r\nnew file mode 100644\r\n--- /dev/null\r\n+++ b/n.txt\r\n"
               "@@ -0,0 +1 @@\r\n+x\r\n"),
           "added n.txt +1;");
    expect(STR(GIT "@@ -1,3 +1,3 @@\n a\n b\f\rc\n-x\n+y\n"), "modified f -3 +3;");
}

TEST(spaces_that_an_editor_leaves_after_a_path_are_not_part_of_it) {
    expect(STR("diff --git a/f b/f \n--- a/f \n+++ b/f \n"
               "@@ -1 +1 @@\n-x\n+y\n"),
           "modified f -1 +1;");
    expect(STR("--- a/f \t\n+++ b/f \t\n@@ -1 +1 @@\n-x\n+y\n"), "modified f  -1 +1;");
}

TEST(diffs_are_read_as_their_tools_write_them) {
    static const char *const cases[][2] = {
        {" \r\n", ""},
        {"\xEF\xBB\xBF" GIT "@@ -1 +1 @@\n-x\n\\ No newline\n+y\n\\ No newline", "modified f -1 +1;"},
        {MAIL GIT HUNK "-- \n2.39.5\n\n" MAIL GIT HUNK "--\nmine\n", "modified f -1 +1;modified f -1 +1;"},
        {GIT "@@ -1,2 +1 @@\n--- a\n-- \n+++ b\n", "modified f -1 -2 +1;"},
        {GIT "@@ -1,3 +1,3 @@\n\n-x\n+y\n\n", "modified f -2 +2;"},
        {GIT "@@ -1,2 +1,2 @@\n-x\n+y\n", "modified f -1 +1;"},
        {"diff --git a/x b/y b/x b/y\nold mode 100644\nnew mode 100755\n", "modified x b/y;"},
        {"diff --git a/f a/f\nnew file mode 100644\n--- /dev/null\n+++ a/f\n@@ -0,0 +1 @@\n+x",
         "added a/f +1;"},
        {"diff --git i/d/f w/d/f\n--- i/d/f\n+++ w/d/f\n" HUNK, "modified d/f -1 +1;"},
        {"diff --git \"a/\\303\\251\\t\\\"\" \"b/\\303\\251\\t\\\"\"\nnew file mode 100644\n",
         "added é\t\";"},
        {"diff --git a/f b/g h\ncopy from f\ncopy to g h\n", "copied f>g h;"},
        {"diff --git a/s b/s\nindex 1..2 160000\n--- a/s\n+++ b/s\n" HUNK, "modified s submodule -1 +1;"},
        {"Submodule s t 1234567..89abcde:\n  > x\n", "modified s t submodule;"},
        {"diff --git a/z b/z\nindex 1..2\nGIT binary patch\nliteral 1\nIc-+\n\n", "modified z binary;"},
        {"diff --git a/f b/f\ndeleted file mode 120000\n--- a/f\n+++ /dev/null\n@@ -1 +0,0 @@\n-x\n\\ No\n"
         "diff --git a/f b/f\nnew file mode 100644\n--- /dev/null\n+++ b/f\n@@ -0,0 +1 @@\n+y\n",
         "modified f -1 +1;"},
        {"--- old/f g\t1970-01-01 00:00:00\n+++ new/f g\t2026-01-01 00:00:00\n@@ -0,0 +1 @@\n+x\n"
         "Binary files old/p and q and new/p and q differ\n",
         "added f g +1;modified p and q binary;"},
        {"--- f.orig  2026-01-01 00:00:00\n+++ f  2026-01-01 00:00:00\n" HUNK, "modified f -1 +1;"},
        {"Index: z\n========\nCannot display: binary\nIndex: d/f\n========\n--- d/f\t(revision 2)\n"
         "+++ d/f\t(nonexistent)\n@@ -1 +0,0 @@\n-x\n\nProperty changes on: d/f\n## -1 +0,0 ##\n-*\n",
         "modified z binary;deleted d/f -1;"},
        {"diff -r 1 -r 2 f\n" PLAIN HUNK "diff -r 1 -r 2 z\nBinary file z has changed\n",
         "modified f -1 +1;modified z binary;"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect(str_from(cases[i][0]), cases[i][1]);
}

TEST(a_bad_diff_is_refused_by_line_and_cause_without_its_text) {
    static const char *const cases[][3] = {
        {"private\n", "line 1 ", "no changed file"},
        {PLAIN HUNK "+private\n", "line 6 ", "no hunk"},
        {PLAIN HUNK "\n k\n-private\n", "line 8 ", "no hunk"},
        {PLAIN HUNK "-- \n", "line 6 ", "no hunk"},
        {PLAIN HUNK "private\n" HUNK, "line 7 ", "no file"},
        {PLAIN "@@ -1,3 +1,3 @@\n-x\n+private\n", "line 5 ", "cut short"},
        {PLAIN "@@ -1,3 +1,3 @@\n k\n" GIT HUNK, "line 5 ", "cut short"},
        {PLAIN "@@ -1,99999999999999999999 +1 @@\n", "line 3 ", "header"},
        {GIT, "line 4 ", "no hunk"},
        {"diff --git \"a/\\000\" \"b/\\000\"\nnew file mode 100644\n", "line 2 ", "NUL"},
        {GIT HUNK "diff --cc private\n", "line 8 ", "--first-parent"},
        {"*** private\n--- private\n***************\n", "line 1 ", "diff -u"},
        {"\033[1mdiff --git a/f b/f\n", "line 1 ", "--no-color"},
        {"\xFF\xFE-", "line 1 ", "UTF-16"},
        {PLAIN HUNK "Only in new: private\n", "line 6 ", "-ruN"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_error(str_from(cases[i][0]), cases[i][1], cases[i][2]);
}

TEST(a_hunks_counts_decide_what_its_lines_are_however_they_look) {
    static const char *const texts[] = {"",  "-- a/f", "++ b/f", "- ", "@@ -1 +1 @@", "diff --git a/g b/g",
                                        "\\"};
    for (uint64_t seed = 0; seed < 2000; seed++) {
        uint64_t random = seed;
        const char *end = random_below(&random, 2) ? "\n" : "\r\n";
        struct buf body = {0}, text = {0}, account = {0};
        int before = 0, after = 0;
        buf_printf(&account, "modified f");
        for (uint64_t left = 1 + random_below(&random, 12); left; left--) {
            char marker = " +-"[random_below(&random, 3)];
            const char *line = texts[random_below(&random, COUNT_OF(texts))];
            before += marker != '+';
            after += marker != '-';
            if (marker != ' ' || line[0] || random_below(&random, 2))
                buf_printf(&body, "%c%s", marker, line);
            buf_printf(&body, "%s", end);
            if (marker != ' ')
                buf_printf(&account, " %+d", marker == '+' ? after : -before);
        }
        buf_append(&account, STR(";modified f -1 +1;\0"));
        buf_printf(&text, PLAIN "@@ -1,%d +1,%d @@%s%.*s" PLAIN HUNK, before, after, end, (int)body.len,
                   body.at);
        expect(buf_str(&text), account.at);
        buf_release(&body);
        buf_release(&text);
        buf_release(&account);
    }
}

TEST(code_is_a_diff_that_adds_it) {
    struct arena arena = {0};
    struct diff diff;
    struct fault fault;
    assert_true(diff_of_code(STR("a/f"), STR("x\r\n\ny"), &arena, &diff, &fault));
    assert_string_equal(diff.files.at->path.at, "a/f");
    assert_int_equal(diff.files.at->added, 3);
    assert_true(str_equal(diff.files.at->lines.at[0].text, STR("x")));
    assert_int_equal(diff.files.at->lines.at[2].number, 3);
    assert_false(diff_of_code(STR(""), STR("x"), &arena, &diff, &fault));
    arena_release(&arena);
}
