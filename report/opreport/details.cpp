#include "report/opreport/details.h"

#include <algorithm>

namespace oprof {

InstructionTable::InstructionTable(const Report& report)
    : report_(report), table_(tabulate(report, [&](const Count& count) {
        RowKey key = function_key(report, count);
        key.place = count.leaf;
        return key;
      })) {
  for (RowId id = 0; id < table_.size(); ++id) {
    RowKey function = table_.key(id);
    function.place = 0;
    by_function_[function].push_back(id);
  }
}

std::vector<SymbolRow> InstructionTable::within(const SymbolRow& function) const {
  std::vector<SymbolRow> rows;
  for (const RowId id : by_function_.at(function.key)) {
    const Location& location = report_.profile.locations[table_.key(id).place];
    rows.push_back({&report_, id, function.key, table_.cells(id), location.address});
    if (report_.options.debug_info) {
      rows.back().line = report_.binary(location.image).line_at(location.address);
    }
  }
  std::ranges::sort(rows, {}, &SymbolRow::address);
  return rows;
}

}  // namespace oprof
