// The only code that knows curses.
#pragma once

#include <string>

#include "libop/base/time.h"
#include "libop/base/unique_fd.h"
#include "report/optop/table.h"

namespace oprof::top {

enum class Key {
  kNone,  // Time ran out, or the terminal was resized.
  kText,
  kUp,
  kDown,
  kLeft,
  kRight,
  kPageUp,
  kPageDown,
  kHome,
  kEnd,
  kEnter,
  kEscape,
  kBackspace,
  kQuit,  // A signal, or the terminal is gone.
};

struct Input {
  Key key = Key::kNone;
  std::string text;  // One character.
};

// Keeps what is written to stderr off a full screen, and prints it at the end.
class HeldMessages {
 public:
  HeldMessages();
  HeldMessages(const HeldMessages&) = delete;
  HeldMessages& operator=(const HeldMessages&) = delete;
  ~HeldMessages();

 private:
  UniqueFd held_;
  UniqueFd terminal_;
};

// Takes over the terminal, and gives it back as it was.
class Terminal {
 public:
  // Throws what the constructor would, without touching the screen.
  static void check();

  Terminal();
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal();

  [[nodiscard]] int width() const;
  [[nodiscard]] int height() const;

  void clear();
  // Cut or padded to the width.
  void draw(int y, const Line& line, bool highlighted = false);
  void flush();
  Input read(Nanoseconds patience);

 private:
  HeldMessages held_;
  bool colour_ = false;
};

}  // namespace oprof::top
