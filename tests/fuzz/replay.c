/* Usage: fuzz-replay TARGET FILE... Runs each file, and seeded mutations of it, without libFuzzer. */
#include "base/buf.h"
#include "base/random.h"
#include "targets.h"

enum {
    MUTATIONS = 2000
};

int main(int count, char **arguments) {
    uint64_t random = 1;
    for (int i = 2; i < count; i++) {
        struct buf seed = {0}, mutant = {0};
        bool was_read = buf_read_file(&seed, arguments[i]);
        CHECK(was_read && seed.len > 0);
        fuzz_run(arguments[1], buf_str(&seed));
        for (int round = 0; round < MUTATIONS; round++) {
            size_t cut = random_below(&random, seed.len), resume = random_below(&random, seed.len);
            mutant.len = 0;
            buf_append(&mutant, (struct str){seed.at, cut});
            buf_append(&mutant, (struct str){seed.at + resume, 1});
            buf_append(&mutant, str_after(buf_str(&seed), round % 2 ? cut + 1 : resume));
            fuzz_run(arguments[1], buf_str(&mutant));
        }
        buf_release(&seed);
        buf_release(&mutant);
    }
    return count < 3;
}
