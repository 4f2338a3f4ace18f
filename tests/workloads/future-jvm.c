// To be named libjvm.so: a JVM whose tables list none of the fields that we know. It is busy in
// code that it has generated.
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

static uint64_t no_rows[8];
uint64_t *gHotSpotVMStructs = no_rows, *gHotSpotVMTypes = no_rows;
uint64_t gHotSpotVMStructEntryArrayStride = 48, gHotSpotVMTypeEntryArrayStride = 48;
uint64_t gHotSpotVMStructEntryTypeNameOffset, gHotSpotVMStructEntryFieldNameOffset,
    gHotSpotVMStructEntryTypeStringOffset, gHotSpotVMStructEntryIsStaticOffset,
    gHotSpotVMStructEntryOffsetOffset, gHotSpotVMStructEntryAddressOffset,
    gHotSpotVMTypeEntryTypeNameOffset, gHotSpotVMTypeEntrySizeOffset;

// push rbp; mov rbp, rsp; again: dec rdi; jnz again; pop rbp; ret
static const char kCountDown[] = "\x55\x48\x89\xe5\x48\xff\xcf\x75\xfb\x5d\xc3";

int main(void) {
  void* code =
      mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(code, kCountDown, sizeof kCountDown);
  while (clock() < CLOCKS_PER_SEC / 2) ((void (*)(long))code)(1000000);
  return 0;
}
