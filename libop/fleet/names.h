// A catalog's rows in a fleet. Each is stored once for all hosts, under the hash of its content,
// and refers to others by their hashes. So the same stack has the same id everywhere, and the
// database can sum it.
#pragma once

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "libop/base/id_index.h"
#include "libop/fleet/clickhouse.h"
#include "libop/model/catalog_builder.h"

namespace oprof {

// Those below kStackRoots stand for themselves: a stack's root, or row 0 of any other table.
using NameId = std::uint64_t;

// Stored: new values go at the end.
enum class NameKind : std::uint8_t {
  kEvent,
  kImage,
  kSymbol,
  kLocation,
  kStack,
  kLabels,
  kContext,
  kCgroup
};

std::uint64_t hash_of_content(std::string_view bytes, std::uint64_t seed = 0);

// Rows for the table `names`.
struct NewNames {
  std::uint32_t period = 0;
  std::unordered_set<NameId> known;  // In that period: those in `rows`, and those sent before.
  BlockWriter rows;
};

// Gives the ids of one catalog's rows, and adds those that are new.
class NameWriter {
 public:
  NameWriter(const Catalog& catalog, NewNames& names);

  NameId event(EventId id);
  NameId image(ImageId id);
  NameId location(LocationId id);
  NameId stack(StackId id);
  NameId cgroup(StringId id);
  // These two are the columns of a SampleRow.
  NameId context(const Task& task, LabelId label);
  NameId all_labels(LabelId id);

 private:
  NameId symbol(SymbolId id);
  NameId labels(const Labels& labels);
  template <typename... Fields>
  NameId add(NameKind kind, const std::vector<NameId>& references, const Fields&... fields);

  const Catalog& catalog_;
  NewNames& names_;
  std::vector<NameId> events_, images_, symbols_, locations_, stacks_, cgroups_;
  std::unordered_map<LabelId, std::pair<NameId, NameId>> labels_;  // Those always kept, and all.
  std::map<std::tuple<ImageId, StringId, NameId>, NameId> contexts_;
  std::vector<StackId> path_;
};

// Fetches names, and enters them into a catalog. One that is missing or damaged becomes row 0.
class NameReader {
 public:
  struct Context {
    ImageId application = 0;
    StringId comm = 0;
    NameId labels = 0;
  };
  struct NumberedEvent {
    NameId id = 0;
    std::uint64_t position = 0;  // In its recording, which is the order of a report's columns.
    Event event;
  };

  NameReader(ClickHouse& server, TimeRange time, CatalogBuilder& catalog);

  // All that any host had in that time, by position.
  std::vector<NumberedEvent> events();
  // Fetches these, and all that they refer to. Call it before the rest.
  void fetch(std::vector<NameId> ids);

  ImageId image(NameId id);
  LocationId location(NameId id);
  StackId stack(NameId id);
  StringId cgroup(NameId id);
  Context context(NameId id);
  Labels labels(NameId id);

  [[nodiscard]] std::size_t missing() const { return missing_; }

 private:
  struct Name {
    NameId id = 0;
    NameKind kind = NameKind::kEvent;
    std::vector<NameId> references;
    std::string fields;
    bool found = false;
    bool sought = false;
    bool entered = false;
    std::uint32_t row = 0;
  };

  SymbolId symbol(NameId id);
  void select(const Where& where, const std::function<void(NameId, const Name&)>& visit);
  Name& entry(NameId id);  // A blank one if it is new.
  Name* find(NameId id, NameKind kind, std::size_t fewest_references);
  template <typename Enter>
  std::uint32_t enter_once(NameId id, NameKind kind, std::size_t fewest_references, Enter enter);

  ClickHouse& server_;
  Where periods_;
  CatalogBuilder& catalog_;
  std::deque<Name> names_;
  IdIndex index_;
  std::size_t missing_ = 0;
};

}  // namespace oprof
