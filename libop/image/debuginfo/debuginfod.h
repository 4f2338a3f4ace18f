#pragma once

#include <optional>
#include <string>

#include "libop/image/debuginfo/image_finder.h"

namespace oprof {

enum class Download { kBinary, kDebugFile };

// Each gives the path of a file in the user's debuginfod cache, downloading it if need be.
// Unless DEBUGINFOD_URLS is set they give nothing, and do not even load the client library.
std::optional<std::string> download_file(Download what, const std::string& build_id,
                                         const WarningHandler& on_warning);
std::optional<std::string> download_source(const std::string& build_id, const std::string& path);

}  // namespace oprof
