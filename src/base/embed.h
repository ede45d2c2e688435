#ifndef WEIR_BASE_EMBED_H
#define WEIR_BASE_EMBED_H

/* Defines `name` as the bytes of a file, followed by `name_end` and padding. They take no memory until they
 * are read. Use it only in a file named *_data.c, which the build treats apart. */
#define EMBED(name, path)                                    \
    __asm__(".section .rodata\n"                             \
            ".balign 64\n"                                   \
            ".global " #name ", " #name "_end\n"             \
            ".hidden " #name ", " #name "_end\n" #name ":\n" \
            ".incbin \"" path "\"\n" #name "_end:\n"         \
            ".zero 64\n"                                     \
            ".previous\n")

#endif
