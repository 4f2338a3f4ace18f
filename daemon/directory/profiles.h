// Saving and erasing DIR/samples/current. Each is one rename, so a crash leaves a whole profile
// or none. Call these while no segment is open.
#pragma once

#include <string>

namespace oprof {

// Throws if the name is not allowed, or is taken.
void check_save_name(const std::string& directory, const std::string& name);
// False if there was nothing to save.
bool save_current_profile(const std::string& directory, const std::string& name);

// Hides a profile at once. It takes up space until empty_trash().
void trash_profile(const std::string& directory, const std::string& name);
// Undoes that.
void restore_profile(const std::string& directory, const std::string& name);
void empty_trash(const std::string& directory);

}  // namespace oprof
