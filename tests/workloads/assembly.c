// Stops itself, then calls each routine of assembly.S, for a tracer to single-step.
#include <signal.h>

typedef void Routine(long rounds);
Routine with_pushes, aligned_by_frame_pointer, aligned_with_slot, aligned_with_register,
    with_jump_table, frame_in_rax;

int main(void) {
  Routine* volatile routines[] = {with_pushes,       aligned_by_frame_pointer,
                                  aligned_with_slot, aligned_with_register,
                                  with_jump_table,   frame_in_rax};
  raise(SIGSTOP);
  for (int i = 0; i < 6; i++) routines[i](50);
  __asm__ volatile("syscall" : : "a"(231), "D"(0));  // exit_group
}
