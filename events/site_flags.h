// What it means when a thread gets to a probe. It is C, for BPF and the daemon.
#pragma once

enum site_flags {
  kSiteHit = 1,       // A moment, and no part of a timed call.
  kSiteEnters = 2,    // A call starts.
  kSiteReturns = 4,   // The calls that started at this stack pointer return.
  kSiteJumps = 8,     // They may go on in code that has no probes.
  kSiteUnwinds = 16,  // Those that started at it or below are over, as after an exception.
  kSiteInGo = 32,     // The stack is a goroutine's, which may move.
  kSiteIs32Bit = 64,
  kSiteReadsResultText = 128,
};
