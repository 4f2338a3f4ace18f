#pragma once

#include <map>
#include <vector>

#include "report/opreport/symbol_layout.h"

namespace oprof {

// The sampled instructions of each row in a list of functions.
class InstructionTable {
 public:
  explicit InstructionTable(const Report& report);

  // By ascending address. Each is the function's row, but for its address, line and cells.
  [[nodiscard]] std::vector<SymbolRow> within(const SymbolRow& function) const;

 private:
  const Report& report_;
  TallyTable table_;
  std::map<RowKey, std::vector<RowId>> by_function_;
};

}  // namespace oprof
