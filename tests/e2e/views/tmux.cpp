#include "tests/e2e/views/tmux.h"

#include <algorithm>

#include "tests/support/catch.h"
#include "tests/support/shell.h"

namespace oprof::test {

Tmux::Tmux(const std::string& command) {
  const std::string script =
      directory_.write("run", "export LC_ALL=C.UTF-8 TERM=screen-256color\nunset NO_COLOR\n" +
                                  command + "\necho \"exit $?\"\nread -r _\n");
  control("new-session -d -x 80 -y 24 bash " + script);
}

Tmux::~Tmux() { run("tmux -S " + directory_ / "socket" + " kill-server"); }

std::string Tmux::control(const std::string& arguments) const {
  return output_of("tmux -u -f /dev/null -S " + directory_ / "socket" + " " + arguments);
}

void Tmux::press(const std::string& keys) const { control("send-keys -- " + keys); }

void Tmux::resize(int width, int height) const {
  control("resize-window -x " + std::to_string(width) + " -y " + std::to_string(height));
}

std::string Tmux::screen(bool with_attributes) const {
  return control(with_attributes ? "capture-pane -p -e" : "capture-pane -p");
}

void Tmux::expect(const std::string& words) const { wait_for(words, true); }
void Tmux::expect_gone(const std::string& words) const { wait_for(words, false); }

void Tmux::wait_for(const std::string& words, bool present) const {
  std::string text;
  const auto seen = [&] { return (squeezed(text).find(words) != std::string::npos) == present; };
  eventually([&] {
    text = screen();
    for (const std::string bar : {"━", "╸"}) {
      for (std::size_t at = 0; (at = text.find(bar, at)) != std::string::npos;) {
        text.erase(at, bar.size());
      }
    }
    return seen() || ("\n" + text).find("\nexit ") != std::string::npos;
  });
  INFO((present ? "never saw '" : "still see '") << words << "' in:\n" << text);
  REQUIRE(seen());
}

std::string squeezed(std::string text) {
  const auto both_spaces = [](char a, char b) { return a == ' ' && b == ' '; };
  text.erase(std::unique(text.begin(), text.end(), both_spaces), text.end());
  return text;
}

}  // namespace oprof::test
