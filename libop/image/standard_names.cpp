#include "libop/image/standard_names.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <vector>

#include "libop/base/text.h"

namespace oprof {
namespace {

void erase_every(std::string& text, std::string_view part, std::size_t kept_prefix = 0) {
  for (std::size_t at = 0; (at = text.find(part, at)) != std::string::npos;) {
    text.erase(at + kept_prefix, part.size() - kept_prefix);
  }
}

std::string instance(std::string_view name, const std::vector<std::string>& arguments) {
  return std::string(name) + "<" + join(arguments, ", ") + ">";
}

// Whether the last argument is what the template would have had without it.
bool ends_with_default(std::string_view name, const std::vector<std::string>& arguments) {
  constexpr std::array<std::string_view, 17> kTemplates = {"vector",
                                                           "deque",
                                                           "list",
                                                           "forward_list",
                                                           "set",
                                                           "multiset",
                                                           "map",
                                                           "multimap",
                                                           "unordered_set",
                                                           "unordered_map",
                                                           "stack",
                                                           "unordered_multiset",
                                                           "queue",
                                                           "unique_ptr",
                                                           "unordered_multimap",
                                                           "priority_queue",
                                                           "_Vector_base"};
  if (arguments.size() < 2 || !name.starts_with("std::")) return false;
  name.remove_prefix(5);
  if (!name.starts_with("basic_") &&
      std::find(kTemplates.begin(), kTemplates.end(), name) == kTemplates.end()) {
    return false;
  }
  const std::string& first = arguments.front();
  const auto is = [&](std::string_view helper) {
    return arguments.back() == instance(helper, {first});
  };
  const bool is_map = name.ends_with("map");
  if (is_map && arguments.size() == 2) return false;
  if (name == "stack" || name == "queue") return is("std::deque");
  if (name == "priority_queue") return is("std::less") || is("std::vector");
  return is("std::allocator") || is("std::char_traits") || is("std::less") || is("std::hash") ||
         is("std::equal_to") || is("std::default_delete") ||
         (is_map &&
          arguments.back() == instance("std::allocator",
                                       {instance("std::pair", {first + " const", arguments[1]})}));
}

std::string shortest_spelling(std::string_view name, std::vector<std::string> arguments) {
  while (ends_with_default(name, arguments)) arguments.pop_back();
  constexpr std::string_view kBasic = "std::basic_";
  if (name.starts_with(kBasic) && arguments.size() == 1) {
    const std::string rest(name.substr(kBasic.size()));
    if (arguments[0] == "char") return "std::" + rest;
    if (arguments[0] == "wchar_t") return "std::w" + rest;
  }
  if (name == "__gnu_cxx::__normal_iterator" && arguments.size() == 2) {
    return arguments[1] + (arguments[0].ends_with(" const*") ? "::const_iterator" : "::iterator");
  }
  return instance(name, arguments);
}

bool is_name_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == ':';
}

// Rewrites templates from the inside out, so that arguments are compared in their short forms.
class TemplateRewriter {
 public:
  using Spelling = std::string (*)(std::string_view name, std::vector<std::string> arguments);

  explicit TemplateRewriter(Spelling spelling) : spelling_(spelling) {}

  // Empty if the brackets do not pair up.
  std::string rewrite(std::string_view text) {
    for (const char c : text) {
      Level& level = levels_.back();
      const bool in_arguments = levels_.size() > 1 && level.parentheses == 0;
      if (c == '<' && !spells_operator(c)) {
        levels_.emplace_back();
      } else if (c == '>' && in_arguments && !spells_operator(c)) {
        close();
      } else if (c == ',' && in_arguments) {
        level.end_argument();
      } else {
        level.parentheses += (c == '(') - (c == ')');
        level.text += c;
      }
    }
    return levels_.size() == 1 ? levels_.back().text : "";
  }

 private:
  struct Level {
    std::vector<std::string> arguments;
    std::string text;
    int parentheses = 0;

    void end_argument() {
      arguments.emplace_back(trim(text));
      text.clear();
    }
  };

  [[nodiscard]] bool spells_operator(char next) const {
    const std::string& text = levels_.back().text;
    const auto after = [&](std::string_view end) { return text.ends_with(end); };
    return after("operator") ||
           (next == '<' ? after("operator<")
                        : after("operator>") || after("operator-") || after("operator<="));
  }

  void close() {
    levels_.back().end_argument();
    std::vector<std::string> arguments = std::move(levels_.back().arguments);
    levels_.pop_back();
    std::string& text = levels_.back().text;
    const std::size_t start =
        std::find_if_not(text.rbegin(), text.rend(), is_name_character).base() - text.begin();
    text.replace(start, std::string::npos,
                 spelling_(std::string_view(text).substr(start), std::move(arguments)));
  }

  Spelling spelling_;
  std::vector<Level> levels_ = std::vector<Level>(1);
};

std::string respell(std::string_view name, TemplateRewriter::Spelling spelling) {
  std::string plain(name);
  erase_every(plain, "[abi:cxx11]");
  for (const std::string_view hidden : {"std::__cxx11::", "std::__1::", "std::__ndk1::"}) {
    erase_every(plain, hidden, std::string_view("std::").size());
  }
  std::string shorter = TemplateRewriter(spelling).rewrite(plain);
  return shorter.empty() ? plain : shorter;
}

}  // namespace

std::string shorten_standard_names(std::string_view name) {
  return respell(name, shortest_spelling);
}

std::string without_template_arguments(std::string_view name) {
  return respell(name, [](std::string_view generic, std::vector<std::string> arguments) {
    arguments.clear();
    return instance(generic, arguments);
  });
}

}  // namespace oprof
