#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "libop/image/demangle.h"
#include "libop/query/read_options.h"

namespace oprof {

struct ListingOptions {
  bool source = false;
  bool assembly = false;
  bool call_sites = false;
  bool own_code = false;
  std::string output_dir;
  std::vector<std::string> search_dirs;
  std::vector<std::string> base_dirs;
  std::vector<std::string> included_files;
  std::vector<std::string> excluded_files;
  std::vector<std::string> included_symbols;
  std::vector<std::string> excluded_symbols;
  std::vector<std::string> disassembler_options;
  bool show_bytes = false;
  double threshold = 0;
  std::optional<std::size_t> context;
  bool colour = false;
  Demangling demangling = Demangling::kNormal;
  bool merge_threads = false;
  bool merge_processes = false;
  bool merge_cpus = false;
  ReadOptions read;
  Specification specification;
  std::string command_line;
};

// Nothing once --help or --version has been answered.
std::optional<ListingOptions> parse_listing_options(int argc, const char* const* argv);

}  // namespace oprof
