#include "libop/base/console.h"

#include <fmt/format.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "libop/base/exit_status.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

// Not fmt::print, which throws when stderr is closed.
void to_stderr(const std::string& text) { std::fputs(text.c_str(), stderr); }

std::atomic<bool> progress_is_drawn = false;

void erase_progress() {
  if (progress_is_drawn.exchange(false)) to_stderr("\r\033[K");
}

}  // namespace

int run_program(std::string_view program, const std::function<int()>& body) {
  try {
    const int status = body();
    if (std::fflush(stdout) != 0) throw os_error("cannot write the output");
    if (std::ferror(stdout) != 0) throw Error("cannot write all of the output");
    return status;
  } catch (const Error& error) {
    note(fmt::format("{} error: {}", program, error.what()));
    for (const std::string_view line : split(error.fix(), '\n')) {
      if (!line.empty()) note(fmt::format("  {}", line));
    }
    if (const auto* special = dynamic_cast<const ErrorWithStatus*>(&error))
      return special->status();
  } catch (const std::bad_alloc&) {
    note(fmt::format("{} error: out of memory", program));
  } catch (const std::exception& error) {
    note(fmt::format("{} error: {}", program, error.what()));
  }
  return 1;
}

void note(std::string_view message) {
  erase_progress();
  to_stderr(printable(message) + "\n");
}

void warn(std::string_view message) { note("warning: " + std::string(message)); }

bool wants_colour(int fd) {
  const char* no_colour = std::getenv("NO_COLOR");
  const char* terminal = std::getenv("TERM");
  return ::isatty(fd) == 1 && (no_colour == nullptr || *no_colour == '\0') && terminal != nullptr &&
         std::string_view(terminal) != "dumb";
}

Progress::Progress(std::string activity)
    : activity_(std::move(activity)), next_draw_(monotonic_now() + 500 * kMillisecond) {}

Progress::~Progress() {
  if (drawn_) erase_progress();
}

void Progress::update(std::uint64_t done, std::uint64_t total) {
  const Nanoseconds now = monotonic_now();
  if (now < next_draw_) return;
  next_draw_ = now + 100 * kMillisecond;
  if (::isatty(STDERR_FILENO) != 1) return;
  progress_is_drawn = drawn_ = true;
  to_stderr(fmt::format("\r{}: {}%\033[K", printable(activity_), total ? 100 * done / total : 0));
}

}  // namespace oprof
