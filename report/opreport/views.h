// opreport's views. Each is defined in the file that lays it out, and listed here.
#pragma once

#include <optional>

#include "libop/model/profile.h"

namespace oprof {

struct ComparedReports;
struct Report;
struct ReportOptions;
class ReportOutput;

struct View {
  const char* name = "";  // Of its option.
  char letter = 0;
  const char* help = "";
  // As text, or as records where the options ask for JSON or CSV.
  void (*write)(const Report&, ReportOutput&) = nullptr;
  // The same for { A } { B }, if the view has such a form.
  void (*compare)(const ComparedReports&, ReportOutput&) = nullptr;
  // Adds the axes that it needs to those that the options need, for a session of that time.
  void (*add_detail)(Detail&, const ReportOptions&, TimeRange stored) = nullptr;
  // Edits the profile before --focus and its kin do.
  void (*prepare)(Profile&) = nullptr;
  // The event that it was made for. A summary of that event suggests the view.
  std::optional<EventKind> event;
  bool lists_functions = false;  // So -g, -w, -a, -i and -e apply.
  bool has_columns = false;      // For the threads or CPUs that were recorded apart.
  bool has_exports = false;   // It may be asked for together with any --format. All may with html.
  bool shows_stacks = false;  // With a frame for what each wait was for.
  bool takes_groups = false;
  bool takes_step = false;
  bool shows_parked = false;  // Else parked threads are folded into one before it sees them.
};

inline void add_stacks(Detail& detail, const ReportOptions&, TimeRange) { detail.stacks = true; }

// No option names the first, and any other view overrides -l.
extern const View kImagesView, kSymbolsView;

extern const View kDetailsView, kLinesView, kCallGraphView, kTreeView, kTimelineView, kSpikesView,
    kQualityView, kWallView, kProcessesView, kSyscallsView, kLocksView, kIoView, kSessionsView;
extern const View kInterruptsView, kEventsView;
extern const View kCallsView, kCoverageView, kErrorsView, kMemoryView, kLeaksView, kTunablesView;

// In the order of --help.
inline constexpr const View* kViews[] = {
    &kDetailsView,    &kLinesView,    &kCallGraphView, &kTreeView,     &kTimelineView, &kSpikesView,
    &kQualityView,    &kWallView,     &kProcessesView, &kSyscallsView, &kLocksView,    &kIoView,
    &kInterruptsView, &kEventsView,   &kCallsView,     &kCoverageView, &kErrorsView,   &kMemoryView,
    &kLeaksView,      &kTunablesView, &kSessionsView};

}  // namespace oprof
