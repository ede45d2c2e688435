#include "sys.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

void die(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    fprintf(stderr, "%s: ", program_invocation_short_name);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

int must(int result, const char *what) {
    if (result < 0)
        die("%s: %s", what, strerror(errno));
    return result;
}

void *allocate(size_t count, size_t size) {
    void *memory = calloc(count, size);
    if (!memory)
        die("out of memory");
    return memory;
}

struct span map_file(const char *path) {
    int fd = must(open(path, O_RDONLY), path);
    struct stat file;
    must(fstat(fd, &file), path);
    void *bytes = mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, 0);
    if (bytes == MAP_FAILED)
        die("%s: %s", path, strerror(errno));
    close(fd);
    return (struct span){bytes, (size_t)file.st_size};
}

size_t parse_count(const char *text) {
    char *end;
    long count = strtol(text, &end, 10);
    if (*end || count <= 0)
        die("not a positive number: %s", text);
    return (size_t)count;
}

struct sockaddr_in loopback(const char *port) {
    size_t number = parse_count(port);
    if (number > UINT16_MAX)
        die("not a port: %s", port);
    return (struct sockaddr_in){
        .sin_family = AF_INET, .sin_port = htons((uint16_t)number), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

/* Accepted sockets inherit TCP_NODELAY from their listener. */
int tcp_socket(void) {
    int fd = must(socket(AF_INET, SOCK_STREAM, 0), "socket");
    must(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)), "TCP_NODELAY");
    return fd;
}

void watch(int epoll, int operation, int fd, uint32_t events, void *owner) {
    struct epoll_event interest = {.events = events, .data.ptr = owner};
    must(epoll_ctl(epoll, operation, fd, &interest), "epoll_ctl");
}
