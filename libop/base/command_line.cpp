#include "libop/base/command_line.h"

#include <fmt/format.h>
#include <popt.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "libop/base/error.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/base/version.h"

namespace oprof {
namespace {

// The length of the run of hyphens, en and em dashes and minus signs that starts `word`.
std::size_t leading_dashes(std::string_view word) {
  static constexpr std::string_view kDashes[] = {"-",      "\u2010", "\u2011", "\u2012",
                                                 "\u2013", "\u2014", "\u2212"};
  for (const std::string_view dash : kDashes) {
    if (word.starts_with(dash)) return dash.size() + leading_dashes(word.substr(dash.size()));
  }
  return 0;
}

std::string wrap_help(std::string line, std::string_view help) {
  constexpr std::size_t kIndent = 32;
  constexpr std::size_t kWidth = 80;
  std::string done;
  bool fresh = true;
  for (const std::string_view word : split_words(help)) {
    if (fresh ? line.size() >= kIndent - 1 : line.size() + 1 + word.size() > kWidth) {
      done += line + "\n";
      line.clear();
    }
    line.resize(std::max(line.size(), kIndent - 1), ' ');
    line.append(" ").append(word);
    fresh = false;
  }
  return done + line + "\n";
}

std::string with_homes_expanded(std::string_view value_name, std::string_view value) {
  if (value_name == "FILE" || value_name == "DIR" || value_name == "PATH")
    return expand_home(value);
  if (value_name != "DIRS" && value_name != "PATH,...") return std::string(value);
  std::vector<std::string> items;
  for (const std::string_view item : split(value, ',')) {
    const std::string_view path = trim(item);
    items.push_back(path.starts_with('~') ? expand_home(path) : std::string(item));
  }
  return join(items, ",");
}

}  // namespace

void CommandLine::flag(std::string name, char letter, std::string help, bool& target) {
  flag(std::move(name), letter, std::move(help), [&target] { target = true; });
}

void CommandLine::flag(std::string name, char letter, std::string help,
                       std::function<void()> handler) {
  options_.push_back({std::move(name), letter, Value::kNone, "", std::move(help),
                      [run = std::move(handler)](const std::string&) { run(); }});
}

void CommandLine::option(std::string name, char letter, std::string value_name, std::string help,
                         std::string& target) {
  option(std::move(name), letter, std::move(value_name), std::move(help),
         [&target](const std::string& value) { target = value; });
}

void CommandLine::option(std::string name, char letter, std::string value_name, std::string help,
                         Handler handler) {
  options_.push_back({std::move(name), letter, Value::kRequired, std::move(value_name),
                      std::move(help), std::move(handler)});
}

void CommandLine::optional_value(std::string name, char letter, std::string value_name,
                                 std::string help, Handler handler) {
  option(std::move(name), letter, std::move(value_name), std::move(help), std::move(handler));
  options_.back().value = Value::kOptional;
}

void CommandLine::heading(std::string title) { options_.push_back({.help = std::move(title)}); }

std::vector<CommandLine::Option> CommandLine::with_standard_options(std::string* answer) const {
  CommandLine all = *this;
  const auto if_free = [&](char letter) {
    const auto taken = [&](const Option& option) { return option.letter == letter; };
    return std::any_of(options_.begin(), options_.end(), taken) ? '\0' : letter;
  };
  all.heading("Help");
  all.flag("help", help_.help_letter, "show this help", [=, this] { *answer = help_text(); });
  all.flag("usage", help_.help_letter == 'h' ? if_free('u') : '\0', "",
           [=, this] { *answer = help_text(); });
  all.flag("version", if_free('v'), "show the version",
           [=, this] { *answer = version_line(help_.name) + "\n"; });
  return all.options_;
}

std::vector<std::string> CommandLine::mend(const std::vector<Option>& options,
                                           std::vector<std::string> words) const {
  const auto find = [&](auto matches) {
    const auto found = std::find_if(options.begin(), options.end(), matches);
    return found == options.end() ? nullptr : &*found;
  };
  for (std::size_t i = 1; i < words.size() && words[i] != "--"; ++i) {
    const std::size_t dashes = leading_dashes(words[i]);
    const std::string body = words[i].substr(dashes);
    if (dashes == 0 || body.empty()) {
      if (stop_at_operand_) break;
      continue;
    }
    const auto join_next = [&] {
      words[i] += words[i + 1];
      words.erase(words.begin() + static_cast<std::ptrdiff_t>(i) + 1);
    };
    const std::string name = body.substr(0, body.find('='));
    const Option* named = find([&](const Option& o) { return !name.empty() && o.name == name; });
    if (dashes == 1 || (named == nullptr && !words[i].starts_with("--"))) {
      words[i] = "-" + body;
      for (std::size_t at = 0; at < body.size(); ++at) {
        const Option* lettered = find([&](const Option& o) { return o.letter == body[at]; });
        if (lettered == nullptr || lettered->value == Value::kNone) continue;
        const bool last = at + 1 == body.size();
        if (last && lettered->value == Value::kOptional) words.insert(words.begin() + i + 1, "");
        if (last) ++i;
        break;
      }
      continue;
    }
    words[i] = "--" + body;
    if (named == nullptr || named->value == Value::kNone) continue;
    if (name == body && i + 1 < words.size() && words[i + 1].starts_with('=')) join_next();
    const bool ends_at_equals = words[i] == "--" + name + "=";
    if (ends_at_equals && i + 1 < words.size() && leading_dashes(words[i + 1]) == 0) {
      join_next();
    } else if (ends_at_equals || (words[i] == "--" + name && named->value == Value::kOptional)) {
      words[i] = "--" + name;  // An empty word of its own keeps popt from taking the next.
      words.insert(words.begin() + ++i, "");
    } else if (words[i] == "--" + name) {
      ++i;
    }
  }
  return words;
}

std::optional<std::vector<std::string>> CommandLine::parse(int argc,
                                                           const char* const* argv) const {
  std::string answer;
  const std::vector<Option> options = with_standard_options(&answer);
  std::vector<poptOption> table;
  std::vector<std::string> names;
  for (const Option& option : options) {
    if (option.name.empty()) continue;
    const unsigned kind = option.value == Value::kNone ? POPT_ARG_NONE : POPT_ARG_STRING;
    const int number = static_cast<int>(&option - options.data()) + 1;
    table.push_back({option.name.c_str(), option.letter, kind, nullptr, number, nullptr, nullptr});
    names.push_back("--" + option.name);
  }
  table.push_back({});

  const std::vector<std::string> words = mend(options, {argv, argv + argc});
  std::vector<const char*> pointers(words.size() + 1);
  std::transform(words.begin(), words.end(), pointers.begin(),
                 [](const std::string& word) { return word.c_str(); });
  const std::unique_ptr<poptContext_s, poptContext (*)(poptContext)> context(
      poptGetContext(nullptr, static_cast<int>(words.size()), pointers.data(), table.data(),
                     stop_at_operand_ ? POPT_CONTEXT_POSIXMEHARDER : 0),
      poptFreeContext);

  int result = 0;
  while (answer.empty() && (result = poptGetNextOpt(context.get())) > 0) {
    const std::unique_ptr<char, void (*)(void*)> value(poptGetOptArg(context.get()), std::free);
    const Option& option = options[result - 1];
    if (option.value == Value::kRequired && (!value || *value == '\0')) {
      throw Error(fmt::format("--{} needs a value", option.name),
                  fmt::format("write --{}={}", option.name, option.value_name));
    }
    option.handler(with_homes_expanded(option.value_name, value ? value.get() : ""));
  }
  if (!answer.empty()) {
    fmt::print("{}", answer);
    return std::nullopt;
  }
  if (result < -1) {
    const std::string word = poptBadOption(context.get(), POPT_BADOPTION_NOALIAS);
    const std::string see = fmt::format("See {} --help", help_.name);
    if (result != POPT_ERROR_BADOPT) {
      throw Error(fmt::format("Option \"{}\": {}. {}", word, poptStrerror(result), see));
    }
    const std::vector<std::string> near = nearest_words(word.substr(0, word.find('=')), names);
    throw Error(fmt::format("Unknown option \"{}\". {}", word, see),
                near.empty() || word.size() < 4 ? "" : "did you mean " + join(near, " or ") + "?");
  }
  std::vector<std::string> operands;
  while (const char* operand = poptGetArg(context.get())) operands.emplace_back(operand);
  return operands;
}

std::string CommandLine::help_text() const {
  std::string text = fmt::format("Usage: {} [OPTION...]{}{}\n{}\n", help_.name,
                                 help_.operands.empty() ? "" : " ", help_.operands, help_.summary);
  if (!options_.empty() && !options_.front().name.empty()) text += "\nOptions:\n";
  for (const Option& option : with_standard_options(nullptr)) {
    if (option.name.empty()) {
      text += fmt::format("\n{}:\n", option.help);
    } else if (!option.help.empty()) {
      std::string line = option.letter ? fmt::format("  -{}, ", option.letter) : "      ";
      line += "--" + option.name;
      if (option.value == Value::kRequired) line += "=" + option.value_name;
      if (option.value == Value::kOptional) line += "[=" + option.value_name + "]";
      text += wrap_help(line, option.help);
    }
  }
  text += "\nExamples:\n";
  for (const std::string_view line : split(trim(help_.examples), '\n')) {
    text += fmt::format("  {}\n", line);
  }
  return text;
}

}  // namespace oprof
