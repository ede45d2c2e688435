#include "cli/git.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/command.h"

#define GIT(out, fault, ...) run_git((const char *[]){"git", __VA_ARGS__, NULL}, out, fault)

/* Running it. */

static int spawn(const char *const *words, int out_fd, int error_fd, pid_t *pid) {
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error)
        return error;
    error = posix_spawn_file_actions_adddup2(&actions, out_fd, STDOUT_FILENO) ||
                    posix_spawn_file_actions_adddup2(&actions, error_fd, STDERR_FILENO) ||
                    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0)
                ? ENOMEM
                : posix_spawnp(pid, words[0], &actions, NULL, (char *const *)words, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

/* Warnings may come before the line that says why it failed, and advice after. */
static bool explain(int error_fd, struct fault *fault) {
    struct buf said = {0};
    if (lseek(error_fd, 0, SEEK_SET) == 0)
        buf_read_fd(&said, error_fd);
    struct str rest = buf_str(&said), line = STR("it failed, and did not say why");
    while (rest.len && str_starts_with(line = str_take_until(&rest, '\n'), STR("warning:")))
        continue;
    str_take_prefix(&line, STR("fatal: "));
    fault_set(fault, FAULT_USAGE, NULL, "git: %.*s", (int)line.len, line.at);
    buf_release(&said);
    return false;
}

/* Appends its output. */
static bool run_git(const char *const *words, struct buf *out, struct fault *fault) {
    int ends[2] = {-1, -1}, error_fd = memfd_create("git", MFD_CLOEXEC), status = 0;
    pid_t pid = 0;
    int error = error_fd < 0 || pipe2(ends, O_CLOEXEC) != 0 ? errno : spawn(words, ends[1], error_fd, &pid);
    if (ends[1] >= 0)
        close(ends[1]);
    bool ok = (!error || FAIL(fault, FAULT_SETUP, "cannot run git: %s", strerror(error))) &&
              (buf_read_fd(out, ends[0]) ||
               FAIL(fault, FAULT_SETUP, "cannot read git's output: %s", strerror(errno)));
    if (ends[0] >= 0)
        close(ends[0]);
    bool has_succeeded = pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
    ok = ok && (has_succeeded || explain(error_fd, fault));
    if (error_fd >= 0)
        close(error_fd);
    return ok;
}

/* Makes a C string of output that is one line. */
static bool end_line(struct buf *line, struct fault *fault) {
    line->len -= line->len && line->at[line->len - 1] == '\n';
    buf_append(line, STR("\0"));
    return !line->failure || FAIL_NO_MEMORY(fault);
}

/* Revisions. */

/* Appends a line for each end of a range. No revision starts with a dash, so none can pass for an option. */
static bool resolve(const char *revisions, struct buf *ends, struct fault *fault) {
    return (revisions[0] != '-' && GIT(ends, fault, "rev-parse", "--revs-only", revisions, "--") &&
            ends->len) ||
           FAIL(fault, FAULT_USAGE, "\"%s\" is not a revision, a range or a patch file", revisions);
}

bool git_knows(const char *revisions) {
    struct buf ends = {0};
    bool is_known = resolve(revisions, &ends, &(struct fault){0});
    buf_release(&ends);
    return is_known;
}

struct comparison {
    const char *words[3]; /* the last of git diff's arguments, with NULL for those it doesn't need */
    bool is_range;
    struct buf made; /* a word that is not the user's */
};

/* At the edge of a shallow clone, git takes a commit to have no parent, and so to add every file. */
static bool check_is_first(struct buf *id, struct fault *fault) {
    struct buf commit = {0};
    bool ok = end_line(id, fault) && GIT(&commit, fault, "cat-file", "commit", id->at);
    struct str rest = buf_str(&commit);
    str_take_until(&rest, '\n');
    ok = ok && (!str_starts_with(rest, STR("parent ")) ||
                FAIL(fault, FAULT_USAGE,
                     "this clone lacks the commit's parent; get it with: git fetch --deepen=1"));
    buf_release(&commit);
    return ok;
}

/* Before the first commit there is the empty tree, which git does not supply for HEAD or for COMMIT^!. */
static bool choose(const struct git_choice *choice, struct comparison *comparison, struct fault *fault) {
    const char *revisions = choice->revisions ? choice->revisions : "HEAD", **word = comparison->words;
    struct buf ends = {0};
    bool is_known = resolve(revisions, &ends, fault);
    bool has_two_ends = is_known && str_find(str_trim(buf_str(&ends)), STR("\n"));
    const char *alone = strstr(revisions, "^!");
    bool is_commit = alone && !alone[2], is_first_commit = is_commit && !has_two_ends;
    bool ok = is_known ? !is_first_commit || check_is_first(&ends, fault) : !choice->revisions;
    buf_release(&ends);
    if (!ok)
        return false;
    comparison->is_range = has_two_ends || is_first_commit;
    if (comparison->is_range && (choice->is_staged || choice->has_untracked))
        return FAIL(fault, FAULT_USAGE, "--staged and --untracked do not go with a range");
    if (!is_known || is_first_commit) {
        if (!GIT(&comparison->made, fault, "hash-object", "-t", "tree", "/dev/null") ||
            !end_line(&comparison->made, fault))
            return false;
        *word++ = comparison->made.at;
    } else if (is_commit) {
        /* Against its first parent. Against all of them, a merge with no conflict changes nothing. */
        buf_printf(&comparison->made, "%.*s^-", (int)(alone - revisions), revisions);
        if (!end_line(&comparison->made, fault))
            return false;
        revisions = comparison->made.at;
    }
    if (is_known)
        *word++ = revisions;
    *word = "--";
    return true;
}

/* The diff. */

static bool compare(const struct comparison *comparison, bool is_staged, struct buf *diff,
                    struct fault *fault) {
    /* clang-format off */
    return GIT(diff, fault, "--no-optional-locks",
               "-c", "core.quotePath=true", "-c", "core.bigFileThreshold=512m",
               "-c", "diff.suppressBlankEmpty=false", "-c", "diff.autoRefreshIndex=false",
               "diff", "--no-color", "--no-ext-diff", "--no-textconv", "--no-relative",
               "--src-prefix=a/", "--dst-prefix=b/", "--unified=3", "--inter-hunk-context=0",
               "--diff-algorithm=myers", "--indent-heuristic", "--find-renames", "-l1000",
               "--submodule=short", "--ignore-submodules=dirty", "-O/dev/null",
               is_staged ? "--cached" : "--patch",
               comparison->words[0], comparison->words[1], comparison->words[2]);
    /* clang-format on */
}

/* The copy keeps the index's time, by which git knows which of its entries to doubt. */
static bool copy_index(const char *index, const char *copy, struct fault *fault) {
    struct stat facts;
    struct buf content = {0};
    if (stat(index, &facts) != 0 && errno == ENOENT)
        return true;
    bool ok = (buf_read_file(&content, index) ||
               FAIL(fault, FAULT_SETUP, "cannot read %s: %s", index, strerror(errno))) &&
              command_save(copy, &content, fault) &&
              (utimensat(AT_FDCWD, copy, (struct timespec[]){facts.st_atim, facts.st_mtim}, 0) == 0 ||
               FAIL_TO_WRITE(fault, copy));
    buf_release(&content);
    return ok;
}

/* Git compares only what an index names, so the untracked files are added to a copy of the user's. */
static bool compare_with_untracked(const struct comparison *comparison, const char *index, struct buf *diff,
                                   struct fault *fault) {
    char folder[PATH_MAX], copy[PATH_MAX + 8];
    const char *temporary = getenv("TMPDIR");
    snprintf(folder, sizeof folder, "%s/weir-XXXXXX", temporary && temporary[0] == '/' ? temporary : "/tmp");
    if (!mkdtemp(folder))
        return FAIL_TO_WRITE(fault, folder);
    snprintf(copy, sizeof copy, "%s/index", folder);
    bool ok = copy_index(index, copy, fault) &&
              (setenv("GIT_INDEX_FILE", copy, 1) == 0 || FAIL_NO_MEMORY(fault)) &&
              GIT(diff, fault, "-c", "core.splitIndex=false", "-c", "core.hooksPath=/dev/null", "add",
                  "--intent-to-add", ":/") &&
              compare(comparison, false, diff, fault);
    unlink(copy);
    rmdir(folder);
    return ok;
}

/* Git would leave such a file out of the diff. */
static bool check_is_merged(struct fault *fault) {
    struct buf unmerged = {0};
    bool ok = GIT(&unmerged, fault, "ls-files", "--unmerged", ":/") &&
              (!unmerged.len ||
               FAIL(fault, FAULT_USAGE, "the index has conflicts; resolve them, or leave out --staged"));
    buf_release(&unmerged);
    return ok;
}

/* What the diff leaves out. */

static void add_name(struct buf *names, struct str name) {
    buf_append(names, name);
    buf_append(names, STR("\0"));
}

/* A changed entry is "1 XY SUBMODULE", three modes, two ids and its path. */
static bool list_submodules(struct buf *names, struct fault *fault) {
    struct buf entries = {0};
    bool ok =
        GIT(&entries, fault, "--no-optional-locks", "-c", "diff.orderFile=/dev/null", "status",
            "--porcelain=v2", "-z", "--no-renames", "--untracked-files=no", "--ignore-submodules=untracked");
    for (struct str rest = buf_str(&entries); rest.len;) {
        struct str entry = str_take_until(&rest, '\0'), fields[8];
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            fields[i] = str_take_until(&entry, ' ');
        if (str_equal(fields[0], STR("1")) && str_is_among(fields[2], "S.M. SCM."))
            add_name(names, entry);
    }
    buf_release(&entries);
    return ok;
}

/* The tag is "S" for skip-worktree, and in lower case for assume-unchanged. A sparse checkout marks the files
 * that it lacks, which hide no change. */
static bool list_unwatched(struct buf *names, struct fault *fault) {
    struct buf entries = {0};
    bool ok = GIT(&entries, fault, "ls-files", "-z", "-v", ":/");
    for (struct str rest = buf_str(&entries); ok && rest.len;) {
        struct str entry = str_take_until(&rest, '\0');
        if (entry.len > 2 && (entry.at[0] == 'S' || islower((unsigned char)entry.at[0])) &&
            access(entry.at + 2, F_OK) == 0)
            add_name(names, str_after(entry, 2));
    }
    buf_release(&entries);
    return ok;
}

static bool list_omissions(const struct git_choice *choice, struct git_omissions *left_out,
                           struct fault *fault) {
    return list_submodules(&left_out->submodules, fault) && list_unwatched(&left_out->unwatched, fault) &&
           (choice->has_untracked || GIT(&left_out->untracked, fault, "ls-files", "-z", "--others",
                                         "--exclude-standard", "--full-name", ":/"));
}

bool git_diff(const struct git_choice *choice, struct buf *diff, struct git_omissions *left_out,
              struct fault *fault) {
    unsetenv("GIT_DIFF_OPTS");         /* which outranks --unified */
    unsetenv("GIT_LITERAL_PATHSPECS"); /* under which ":/" is not the root */
    struct buf index = {0};
    struct comparison comparison = {0};
    bool ok = GIT(&index, fault, "rev-parse", "--git-path", "index") && end_line(&index, fault);
    if (!ok && choice->revisions) {
        struct fault cause = *fault;
        fault_set(fault, cause.kind, NULL, "there is no patch file \"%s\", and %s", choice->revisions,
                  cause.message);
    }
    ok = ok && choose(choice, &comparison, fault) && (!choice->is_staged || check_is_merged(fault));
    ok = ok && (choice->is_staged || comparison.is_range || list_omissions(choice, left_out, fault)) &&
         (choice->has_untracked ? compare_with_untracked(&comparison, index.at, diff, fault)
                                : compare(&comparison, choice->is_staged, diff, fault));
    buf_release(&index);
    buf_release(&comparison.made);
    return ok;
}
