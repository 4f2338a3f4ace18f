/* Tells oprof of the code that a program generates, so that profiles have its names, lines and
 * instructions. This is OProfile's interface; link with -lopagent. See opagent(3).
 *
 * The functions are safe on any thread. On failure they return null or -1, and set errno.
 */
#ifndef OPAGENT_H
#define OPAGENT_H

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef void* op_agent_t;

/* The code from this address up to the next entry's comes from that line. */
struct debug_line_info {
  unsigned long vma;
  unsigned int lineno;
  const char* filename;
};

op_agent_t op_open_agent(void);
int op_close_agent(op_agent_t agent);

/* A function now lies at `vma`. `code` points to its `size` bytes, or is null to leave them out. */
int op_write_native_code(op_agent_t agent, const char* symbol_name, uint64_t vma, const void* code,
                         unsigned int size);

/* `code` is the function's `code` or its `vma`. */
int op_write_debug_line_info(op_agent_t agent, const void* code, size_t count,
                             const struct debug_line_info* lines);

/* The function at `vma` is gone. Its earlier samples keep its name. */
int op_unload_native_code(op_agent_t agent, uint64_t vma);

/* Of this interface: 1 and 0. */
int op_major_version(void);
int op_minor_version(void);

#ifdef __cplusplus
}
#endif

#endif
