#pragma once

namespace oprof {

// Our memory holds copies of other programs' stacks, which must never reach the disk.
void forbid_core_dumps();
// A closed pipe or a limit on file size then fails one write, and does not end us.
void survive_failed_writes();

// Gives up, for good and for our helpers too, every capability that collecting does not use.
// Capabilities belong to a thread, so call it before starting any.
void drop_needless_capabilities();

}  // namespace oprof
