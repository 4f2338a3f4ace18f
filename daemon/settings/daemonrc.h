// Settings as the KEY=value lines of DIR/daemonrc.
#pragma once

#include <string>
#include <string_view>

#include "daemon/settings/settings.h"

namespace oprof {

// What the text leaves out comes from `defaults`. `name` is for error messages. Only the form is
// checked, so that a stored event which no longer exists can still be replaced.
Settings parse_daemonrc(std::string_view text, const std::string& name, Settings defaults);
std::string format_daemonrc(const Settings& settings);

// The directory's defaults, if it has no daemonrc.
Settings load_settings(const std::string& directory);

// The directory's daemonrc with these settings in it. Only the lines of those that differ change.
std::string edit_daemonrc(const std::string& directory, const Settings& settings);

}  // namespace oprof
