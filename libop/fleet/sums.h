// Has the database sum counts, and turns its rows back into counts.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <string>
#include <unordered_map>
#include <vector>

#include "libop/fleet/names.h"
#include "libop/fleet/roster.h"

namespace oprof {

// Columns of a SampleRow, and its time.
enum class SumAxis {
  kContext,
  kLabels,
  kCgroup,
  kImage,
  kCallers,
  kLeaf,
  kEvent,
  kClock,
  kOrigin,
  kHostLabels,
  kPid,
  kTid,
  kStarted,
  kCpu,
  kTime
};
inline constexpr std::size_t kSumAxes = static_cast<std::size_t>(SumAxis::kTime) + 1;

struct SumRow {
  std::array<std::uint64_t, kSumAxes> key{};  // 0 on the axes that were summed over.
  std::uint64_t samples = 0;
  std::uint64_t weight = 0;
  std::uint64_t largest = 0;

  std::uint64_t operator[](SumAxis axis) const { return key[static_cast<std::size_t>(axis)]; }
  [[nodiscard]] WallTime time() const { return static_cast<WallTime>(key.back()); }
};

// The axes that stay apart.
class SumAxes {
 public:
  SumAxes& keep(std::initializer_list<SumAxis> axes, bool wanted = true);
  // For an axis on which all rows are known to have that value.
  SumAxes& fix(SumAxis axis, std::uint64_t value);
  // Times are rounded down to whole steps; with 1, they are those of the rows.
  SumAxes& keep_time(Nanoseconds step);
  [[nodiscard]] bool has(SumAxis axis) const {
    return !columns_[static_cast<std::size_t>(axis)].empty();
  }
  [[nodiscard]] bool empty() const { return columns().empty(); }

  // SumRow::largest is the maximum of `largest`, unless that is empty.
  std::vector<SumRow> sum(ClickHouse& server, const Where& where,
                          const std::string& largest = "longest") const;
  // A term for the counts that went into these sums.
  std::string among(Where& where, const std::vector<SumRow>& rows) const;

 private:
  [[nodiscard]] std::vector<std::string> columns() const;

  std::array<std::string, kSumAxes> columns_;
  SumRow fixed_;
};

class SumDecoder {
 public:
  // With no `detail`, counts keep all of their labels.
  SumDecoder(NameReader& names, CatalogBuilder& catalog, CountTable& tasks, const Roster& roster,
             const Detail* detail)
      : names_(names), catalog_(catalog), tasks_(tasks), roster_(roster), detail_(detail) {}

  // Call it before decoding these.
  void fetch_names(const std::vector<SumRow>& rows);
  // Without its event. Nothing for a host that came after the roster was made.
  std::optional<Count> decode(const SumAxes& axes, const SumRow& row);

 private:
  struct ChosenLabels {
    LabelId id = kNoLabel;
    StackId borrowed = 0;
  };

  ChosenLabels labels_of(NameId id);

  NameReader& names_;
  CatalogBuilder& catalog_;
  CountTable& tasks_;
  const Roster& roster_;
  const Detail* detail_;
  std::unordered_map<NameId, NameReader::Context> contexts_;
  std::unordered_map<NameId, ChosenLabels> labels_;
};

}  // namespace oprof
