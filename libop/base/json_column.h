#pragma once

#include <string_view>

#include "libop/base/json_writer.h"

namespace oprof {

// Adds a field whose value is an array of value_of() each item.
template <typename Items, typename ValueOf>
void json_column(JsonWriter& json, std::string_view name, const Items& items, ValueOf value_of) {
  json.key(name).begin_array();
  for (const auto& item : items) json.value(value_of(item));
  json.end_array();
}

}  // namespace oprof
