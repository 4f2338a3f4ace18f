#pragma once

#include <string>

#include "tests/support/temp_dir.h"

namespace oprof::test {

// A command in an 80 by 24 terminal, on a tmux server of its own. The shell that ran it then
// prints "exit N".
class Tmux {
 public:
  explicit Tmux(const std::string& command);
  ~Tmux();

  // As send-keys takes them: "Down Enter", "/ m i x".
  void press(const std::string& keys) const;
  void resize(int width, int height) const;

  [[nodiscard]] std::string screen(bool with_attributes = false) const;
  // Waits until a line holds these words in a row, whatever the spaces between them.
  // Fails the test, with the screen, if none ever does.
  void expect(const std::string& words) const;
  void expect_gone(const std::string& words) const;

 private:
  std::string control(const std::string& arguments) const;
  void wait_for(const std::string& words, bool present) const;

  TempDir directory_;
};

// With every run of spaces as one.
std::string squeezed(std::string text);

}  // namespace oprof::test
