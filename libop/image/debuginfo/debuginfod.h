#pragma once

#include <optional>
#include <string>

namespace oprof {

// Each gives the path of a file in the user's debuginfod cache, downloading it if need be.
// Unless DEBUGINFOD_URLS is set they give nothing, and do not even load the client library.
std::optional<std::string> download_debug_file(const std::string& build_id);
std::optional<std::string> download_binary(const std::string& build_id);
std::optional<std::string> download_source(const std::string& build_id, const std::string& path);

}  // namespace oprof
