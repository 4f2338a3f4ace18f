#include "tests/e2e/waits/waiting.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "libop/base/text.h"

namespace oprof::test {

std::map<std::string, double> truths_of(const std::string& output) {
  std::map<std::string, double> truths;
  for (const std::string_view line : split(output, '\n')) {
    const std::vector<std::string_view> words = split_words(line);
    if (words.size() == 2) truths[std::string(words[0])] = parse_decimal(words[1]).value_or(0);
  }
  return truths;
}

double sum_of(const nlohmann::json& report, const std::string& field,
              const std::map<std::string, std::string>& where) {
  double sum = 0;
  for (const nlohmann::json& row : report.at("rows")) {
    const bool wanted = std::all_of(where.begin(), where.end(), [&](const auto& condition) {
      const nlohmann::json value = row.value(condition.first, nlohmann::json());
      const std::string text = value.is_string() ? value.get<std::string>() : value.dump();
      if (condition.first != "stack") return text == condition.second;
      return (";" + text + ";").find(";" + condition.second + ";") != std::string::npos;
    });
    if (wanted) sum += row.at(field).get<double>();
  }
  return sum;
}

std::string epoch_time(WallTime time) {
  return fmt::format("@{}.{:03}", time / kSecond, time % kSecond / kMillisecond);
}

void let_time_pass(Nanoseconds time) {
  const Nanoseconds end = monotonic_now() + time;
  eventually([&] { return monotonic_now() >= end; });
}

}  // namespace oprof::test
