#pragma once

#include <concepts>
#include <string>
#include <string_view>

namespace oprof {

// Appends compact JSON to a string. Any bytes are accepted as text, and the result is also safe
// inside an HTML <script> element.
class JsonWriter {
 public:
  explicit JsonWriter(std::string& out) : out_(out) {}

  JsonWriter& begin_object() { return open('{'); }
  JsonWriter& end_object() { return close('}'); }
  JsonWriter& begin_array() { return open('['); }
  JsonWriter& end_array() { return close(']'); }
  JsonWriter& key(std::string_view name);

  JsonWriter& null() { return literal("null"); }
  JsonWriter& value(std::string_view text);
  JsonWriter& value(const char* text) { return value(std::string_view(text)); }
  JsonWriter& value(bool truth) { return literal(truth ? "true" : "false"); }
  JsonWriter& value(double number);  // null if it is not finite.
  JsonWriter& value(std::integral auto number) { return literal(std::to_string(number)); }

  template <typename T>
  JsonWriter& field(std::string_view name, const T& content) {
    return key(name).value(content);
  }

 private:
  JsonWriter& open(char bracket);
  JsonWriter& close(char bracket);
  JsonWriter& literal(std::string_view text);

  std::string& out_;
  bool needs_comma_ = false;
};

}  // namespace oprof
