// go:build cgo

// The C side of with_c.go. Like much optimised code, it keeps no frame pointer, and uses the
// registers in which Go keeps that and its goroutine.
void calledBack(void);

static __thread volatile long sink[4];

void c_spin(void) {
  for (int i = 0; i < 100000; i++) {
#ifdef __x86_64__
    __asm__ volatile("xor %%ebp, %%ebp; xor %%r14d, %%r14d" : : : "rbp", "r14");
#endif
    sink[0] += i;
  }
}

void c_calls_back(void) {
  calledBack();
  sink[1]++;
}
