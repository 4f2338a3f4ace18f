// How opserve has opreport answer one request, in a process of its own:
//
//   opreport --request KIND MOST_BYTES [WHERE-TO-READ OPTION...] -- WORDS
//
// Only WORDS, which is one argument, comes from the request. Stdout is a file.
#pragma once

#include <string>
#include <string_view>

#include "libop/base/json_writer.h"

namespace oprof {

inline constexpr const char* kRequestFlag = "--request";

inline constexpr const char* kReportRequest = "report";  // opreport's JSON.
inline constexpr const char* kPageRequest = "page";      // The page's data.
inline constexpr const char* kCheckRequest = "check";  // Fails, on stderr, if nothing can be read.

// With the first three of these exit statuses, stdout holds an error_json(). Those from 2 up to
// them are opreport's own, and come with an answer.
enum RequestFailure : int {
  kRequestRefused = 64,  // The words are wrong, or not allowed.
  kRequestEmpty,
  kRequestFailed,
  kRequestOutOfMemory,
};

inline std::string error_json(std::string_view cause, std::string_view fix) {
  std::string text;
  JsonWriter(text).begin_object().field("error", cause).field("fix", fix).end_object();
  return text + "\n";
}

}  // namespace oprof
