#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "libop/base/error.h"
#include "libop/query/read_options.h"

namespace oprof {

// A failure that may pass by itself. The request may have been carried out all the same.
class FleetUnavailable : public Error {
 public:
  using Error::Error;
};

struct HttpRequest {
  using Fields = std::vector<std::pair<std::string, std::string>>;

  Fields parameters;    // Of the URL.
  Fields files;         // Sent as a form,
  std::string gzipped;  // or else this is.
  // libcurl repeats a request by itself if a connection that it has used before is cut.
  bool may_repeat = true;
};

struct HttpAnswer {
  long status = 0;
  std::string body;
};

// POSTs to one server, over one connection. It verifies TLS, and follows no redirection.
class HttpClient {
 public:
  // Throws on a bad URL or file. No message holds a password. It waits for `patience` at most
  // while nothing moves.
  HttpClient(const FleetAccess& access, Nanoseconds patience);
  ~HttpClient();

  HttpAnswer post(const HttpRequest& request);
  [[nodiscard]] const std::string& url() const { return url_; }

 private:
  std::string url_;
  std::unique_ptr<void, void (*)(void*)> handle_;
};

}  // namespace oprof
