// Writes a binary's names and functions as a ParsedBinary has them.
#pragma once

#include "daemon/parser/binary_rules.h"
#include "daemon/parser/parsed_binary.h"
#include "libop/image/symbol_table.h"

namespace oprof {

// Writes those two tables, and adds the variables of `with_variables` and the names that lie in
// no copied table to `parts`. Large string tables are copied whole, and their names not read.
void write_functions(const SymbolTable& symbols, const BinaryFrames& frames,
                     const ElfFile& with_variables, TableWriter& out, BinaryTables& parts);

}  // namespace oprof
