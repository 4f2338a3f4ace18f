#include "report/serve/queries.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <memory>

#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/spawn.h"
#include "libop/base/text.h"
#include "report/opreport/request_protocol.h"

namespace oprof::serve {
namespace {

constexpr int kLifelineFd = 3;  // The child holds it open for as long as it lives.

enum class Ending { kExited, kTimedOut, kClientLeft };

std::string ask_for_less(const char* option) {
  return fmt::format("select a shorter time or fewer hosts, or raise opserve's {}", option);
}

Ending await_query(int lifeline, int client, Nanoseconds patience) {
  const Nanoseconds deadline = monotonic_now() + patience;
  for (Nanoseconds left = patience; left > 0; left = deadline - monotonic_now()) {
    pollfd watched[] = {{.fd = lifeline}, {.fd = client, .events = POLLRDHUP}};
    const timespec timeout{.tv_sec = left / kSecond, .tv_nsec = static_cast<long>(left % kSecond)};
    if (::ppoll(watched, 2, &timeout, nullptr) <= 0) continue;
    return watched[0].revents != 0 ? Ending::kExited : Ending::kClientLeft;
  }
  return Ending::kTimedOut;
}

Answer answer_of(int wait_status, UniqueFd output, const Limits& limits) {
  if (WIFSIGNALED(wait_status)) {
    return refusal(500, fmt::format("the query was ended by signal {}", WTERMSIG(wait_status)),
                   "see opserve's stderr, or give the same words to opreport");
  }
  const int status = WEXITSTATUS(wait_status);
  switch (status) {
    case kRequestRefused:
      return {.status = 400, .file = std::move(output)};
    case kRequestEmpty:
      return {.status = 404, .file = std::move(output)};
    case kRequestFailed:
      return {.status = 422, .file = std::move(output)};
    case kRequestOutOfMemory:
      return refusal(507, "the query needs more than " + format_size(limits.memory) + " of memory",
                     ask_for_less("--max-memory"));
    default:
      if (status == 1 || status > kRequestRefused) {
        return refusal(500, fmt::format("the query failed with status {}", status),
                       "see opserve's stderr, or give the same words to opreport");
      }
      return {.file = std::move(output), .headers = {{"Opreport-Status", std::to_string(status)}}};
  }
}

}  // namespace

Answer refusal(unsigned status, const std::string& cause, const std::string& fix) {
  return {.status = status, .text = error_json(cause, fix)};
}

Queries::Queries(std::vector<std::string> source, Limits limits)
    : program_(own_directory() + "/opreport"), source_(std::move(source)), limits_(limits) {}

bool Queries::can_read_source() const {
  const Nanoseconds patience = std::max(limits_.time, kMinute);
  const unsigned status = run(kCheckRequest, "", -1, patience).status;
  if (status == 504) {
    throw Error("the source did not answer within " + format_duration(patience),
                "check it with opreport, or raise --max-time");
  }
  return status == 200;
}

Answer Queries::answer(const char* kind, const std::string& words, int client) {
  const auto leave = [](std::atomic<std::uint64_t>* count) { --*count; };
  const std::unique_ptr<std::atomic<std::uint64_t>, decltype(leave)> place(&running_, leave);
  if (++running_ > limits_.queries) {
    Answer busy =
        refusal(429, fmt::format("too many queries: the limit is {} at once", limits_.queries),
                "try again, or raise opserve's --max-queries");
    busy.headers = {{"Retry-After", "1"}};
    return busy;
  }
  return run(kind, words, client, limits_.time);
}

Answer Queries::run(const char* kind, const std::string& words, int client,
                    Nanoseconds patience) const {
  UniqueFd output(::memfd_create("answer", MFD_CLOEXEC));
  int ends[2] = {};
  if (!output || ::pipe2(ends, O_CLOEXEC) != 0) throw os_error("cannot prepare a query");
  const UniqueFd lifeline(ends[0]);
  UniqueFd childs_end(ends[1]);

  Spawn how{.words = {"opreport", kRequestFlag, kind, std::to_string(limits_.memory)},
            .program = program_,
            .redirections = {{STDIN_FILENO},
                             {STDOUT_FILENO, output.get()},
                             {kLifelineFd, childs_end.get()}},
            .close_from = kLifelineFd + 1,
            .own_session = true};
  how.words.insert(how.words.end(), source_.begin(), source_.end());
  how.words.insert(how.words.end(), {"--", words});
  const pid_t child = spawn(how);
  if (child < 0) throw os_error("cannot run " + program_);
  childs_end.reset();

  const Ending ending = await_query(lifeline.get(), client, patience);
  ::kill(-child, SIGKILL);  // With what it started. One that is exiting keeps its status.
  const int status = wait_for_child(child);
  if (ending == Ending::kClientLeft) return refusal(503, "the connection was closed", "");
  if (ending == Ending::kTimedOut) {
    return refusal(504, "the query took more than " + format_duration(patience),
                   ask_for_less("--max-time"));
  }
  return answer_of(status, std::move(output), limits_);
}

}  // namespace oprof::serve
