/* A pretend provider of the chat dialect. Its answers say that they are simulated. */
#ifndef WEIR_MOCK_MOCK_H
#define WEIR_MOCK_MOCK_H

#include "net/server.h"

struct mock_behaviour {
    int64_t tokens;            /* in an answer that no cap cuts short */
    int64_t tokens_per_second; /* 0 for all at once */
    int64_t first_token_ms;
    int64_t error_percent, error_status;
    int64_t cut_percent, stall_percent; /* of answers, half way through */
    int64_t seed;
};

/* That of the model "simulated". */
extern const struct mock_behaviour mock_usual_behaviour;

/* Wider than any that a gateway in front of it could have. */
extern const struct server_limits mock_limits;

/* One for each loop. */
struct mock {
    struct server server;
    const struct mock_behaviour *behaviour;
    uint64_t random, answers;
};

void mock_init(struct mock *mock, struct loop *loop, struct server_site *site,
               const struct mock_behaviour *behaviour);

#endif
