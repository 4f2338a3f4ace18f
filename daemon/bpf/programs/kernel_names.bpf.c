// Run on request: asks the kernel for the function at an address, or the address of a name.
#include "prelude.h"
// It uses the above.
#include "layouts.h"

SHARED_ARRAY(queries, struct name_query);

SEC("syscall")
int oprof_names(void* context) {
  static const char format[] = "%pS";
  struct name_query* query = element(&queries, 0);
  if (!query) return 0;
  if (query->address == 0) {
    bpf_kallsyms_lookup_name(query->text, sizeof query->text, 0, &query->address);
  } else {
    bpf_snprintf(query->text, sizeof query->text, format, &query->address, sizeof query->address);
  }
  return 0;
}
