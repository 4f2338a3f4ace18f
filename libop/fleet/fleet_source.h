#pragma once

#include <memory>

#include "libop/query/read_options.h"

namespace oprof {

// Adds --credentials, --ca-file and --database.
void add_access_options(CommandLine& command_line, FleetAccess& access);
// Adds those, and --fleet.
void add_fleet_options(CommandLine& command_line, ReadOptions& options);

// The fleet, if the options name one, and else what open_profiles() gives.
std::unique_ptr<ProfileSource> open_source(Specification specification, const ReadOptions& options);

}  // namespace oprof
