/* What both programs ask of the system. A benchmark has no use for recovery, so every failure exits. */
#ifndef BENCH_SYS_H
#define BENCH_SYS_H

#include <netinet/in.h>
#include <stdint.h>

#include "span.h"

_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Returns the result of a system call, unless it is negative. */
int must(int result, const char *what);

void *allocate(size_t count, size_t size);
struct span map_file(const char *path);
size_t parse_count(const char *text);
struct sockaddr_in loopback(const char *port);
int tcp_socket(void);
void watch(int epoll, int operation, int fd, uint32_t events, void *owner);

#endif
