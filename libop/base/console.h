#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "libop/base/time.h"

namespace oprof {

// The body of every main(): an Error becomes its cause and fix on stderr, and exit status 1.
// So does output that could not be written.
int run_program(std::string_view program, const std::function<int()>& body);

// One line on stderr, made printable. warn() puts "warning: " before it.
void note(std::string_view message);
void warn(std::string_view message);

// Whether fd is a terminal whose user has not turned colour off.
bool wants_colour(int fd);

// A line on stderr that shows long work, on a terminal only, and is erased at the end.
class Progress {
 public:
  explicit Progress(std::string activity);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  void update(std::uint64_t done, std::uint64_t total);

 private:
  std::string activity_;
  Nanoseconds next_draw_;
  bool drawn_ = false;
};

}  // namespace oprof
