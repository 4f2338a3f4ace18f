// Has opreport answer each query, within the limits.
#pragma once

#include <atomic>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "libop/base/time.h"
#include "libop/base/unique_fd.h"

namespace oprof::serve {

struct Limits {
  Nanoseconds time = kMinute;
  std::uint64_t memory = std::uint64_t{2} << 30;
  std::uint64_t queries = 4;  // At once.
};

struct Answer {
  unsigned status = 200;  // HTTP's.
  std::string type = "application/json";
  std::string text;
  UniqueFd file;  // If there is one, it is the body.
  std::vector<std::pair<std::string, std::string>> headers;
};

Answer refusal(unsigned status, const std::string& cause, const std::string& fix);

class Queries {
 public:
  // `source` is opreport's options that say where to read.
  Queries(std::vector<std::string> source, Limits limits);

  // If not, stderr has been told why.
  [[nodiscard]] bool can_read_source() const;
  // On any thread. `kind` is one of request_protocol.h. It gives up if the socket `client` closes.
  Answer answer(const char* kind, const std::string& words, int client);

 private:
  [[nodiscard]] Answer run(const char* kind, const std::string& words, int client,
                           Nanoseconds patience) const;

  std::string program_;
  std::vector<std::string> source_;
  Limits limits_;
  std::atomic<std::uint64_t> running_ = 0;
};

}  // namespace oprof::serve
