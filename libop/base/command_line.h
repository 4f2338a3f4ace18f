#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace oprof {

struct ProgramHelp {
  std::string name;
  std::string operands;  // After "Usage: NAME [OPTION...]".
  std::string summary;
  std::string examples;  // Lines, printed as given under "Examples:".
  char help_letter = '?';
};

// A command's options, over libpopt. --help, --usage and --version are added for it.
// It forgives what word processors do to pasted commands: a typographic dash for "--", and
// spaces around "=". Handlers run in the order typed, and may throw Error.
// "~" is expanded in a value named FILE, DIR or PATH, and in a list named DIRS or "PATH,...".
class CommandLine {
 public:
  using Handler = std::function<void(const std::string& value)>;

  explicit CommandLine(ProgramHelp help) : help_(std::move(help)) {}

  // `letter` is the short form, or 0. An option with empty `help` is not listed.
  void flag(std::string name, char letter, std::string help, bool& target);
  void flag(std::string name, char letter, std::string help, std::function<void()> handler);
  void option(std::string name, char letter, std::string value_name, std::string help,
              std::string& target);
  void option(std::string name, char letter, std::string value_name, std::string help,
              Handler handler);
  // The value may be left out; it is taken only after "=", or joined to the letter.
  void optional_value(std::string name, char letter, std::string value_name, std::string help,
                      Handler handler);
  // Starts a titled group in --help.
  void heading(std::string title);
  // For tools that run a command: the first operand and all after it are left as typed.
  void stop_at_first_operand() { stop_at_operand_ = true; }

  // The operands, or nothing once --help, --usage or --version has been answered.
  std::optional<std::vector<std::string>> parse(int argc, const char* const* argv) const;
  [[nodiscard]] std::string help_text() const;

 private:
  enum class Value { kNone, kRequired, kOptional };
  struct Option {
    std::string name;  // Empty for a heading.
    char letter = 0;
    Value value = Value::kNone;
    std::string value_name;
    std::string help;
    Handler handler;
  };

  [[nodiscard]] std::vector<Option> with_standard_options(std::string* answer) const;
  [[nodiscard]] std::vector<std::string> mend(const std::vector<Option>& options,
                                              std::vector<std::string> words) const;

  ProgramHelp help_;
  std::vector<Option> options_;
  bool stop_at_operand_ = false;
};

}  // namespace oprof
