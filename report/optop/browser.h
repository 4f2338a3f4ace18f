#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "report/optop/tables.h"

namespace oprof::top {

// Where the user is, from groups down to code. Places are kept by key, and so they last from one
// snapshot to the next.
class Browser {
 public:
  enum class Level { kGroups, kFunctions, kCalls, kSource, kAssembly };

  Browser(Grouping grouping, ReadOptions read);

  void show(std::unique_ptr<Snapshot> snapshot);
  [[nodiscard]] const Snapshot& snapshot() const { return *snapshot_; }
  [[nodiscard]] Detail needed_detail() const { return grouping_detail(grouping_); }
  // Nothing while the chosen event has no samples.
  [[nodiscard]] std::optional<EventId> event() const;

  // Only the rows that pass the filter.
  [[nodiscard]] const Table& table() const { return shown_; }
  [[nodiscard]] std::size_t cursor() const { return cursor_; }
  [[nodiscard]] Level level() const { return places_.back().level; }
  [[nodiscard]] std::vector<std::string> trail() const;
  [[nodiscard]] const std::string& filter() const { return places_.back().filter; }

  void move(long rows);
  void move_to_next_hottest();
  void enter();
  void leave();
  // Of the function under the cursor, or of the one that is open.
  void annotate(Level level);
  void set_filter(std::string filter);
  void regroup();
  void switch_event();

 private:
  struct Place {
    Level level = Level::kGroups;
    std::string subject;  // The key of the group or function that was entered.
    std::string title;
    std::string filter;
    std::string cursor;  // Empty until the user moves: then the cursor follows that row.
  };

  [[nodiscard]] std::optional<Scope> scope() const;
  [[nodiscard]] Place place_under_cursor(Level level) const;
  void open(Place place);
  void rebuild();
  void apply_filter();

  Grouping grouping_;
  ReadOptions read_;
  std::unique_ptr<Snapshot> snapshot_ = std::make_unique<Snapshot>();
  std::optional<Lister> lister_;
  std::optional<Event> event_;
  std::vector<Place> places_ = std::vector<Place>(1);
  Table all_;
  Table shown_;
  std::size_t cursor_ = 0;
};

}  // namespace oprof::top
