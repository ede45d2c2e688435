#ifndef WEIR_BASE_SIMD_H
#define WEIR_BASE_SIMD_H

/* Compiles a function twice, and lets the loader pick the wider one where the processor has it. The picking
 * runs before the thread sanitizer is ready, so that build goes without. */
#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__SANITIZE_THREAD__)
#define SIMD_CLONES __attribute__((target_clones("avx2", "default")))
#else
#define SIMD_CLONES
#endif

#endif
