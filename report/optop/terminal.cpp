#include "report/optop/terminal.h"

#include <curses.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <climits>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cwchar>
#include <cwctype>

#include "libop/base/console.h"
#include "libop/base/error.h"

// From term.h, whose hundreds of lower-case macros would reach the rest of a unity build.
extern "C" int setupterm(const char* name, int fd, int* error);

namespace oprof::top {
namespace {

constexpr const char* kUseBatch = "for plain text, run optop --batch";

volatile std::sig_atomic_t told_to_quit = 0;

struct Ink {
  Tone tone;
  short basic;
  short of_256;  // Mid tones, to be read on a light ground as well as a dark one.
};
constexpr Ink kInks[] = {{Tone::kAccent, COLOR_CYAN, 32},    {Tone::kGood, COLOR_GREEN, 35},
                         {Tone::kWarm, COLOR_YELLOW, 172},   {Tone::kHot, COLOR_RED, 203},
                         {Tone::kKernel, COLOR_YELLOW, 172}, {Tone::kLibrary, COLOR_CYAN, 68},
                         {Tone::kJit, COLOR_MAGENTA, 134}};

attr_t attributes_of(Tone tone, bool colour) {
  if (tone == Tone::kPlain) return A_NORMAL;
  if (tone == Tone::kFaint) return A_DIM;
  if (tone == Tone::kStrong) return A_BOLD;
  return (colour ? COLOR_PAIR(static_cast<int>(tone)) : 0) | (tone == Tone::kHot ? A_BOLD : 0);
}

Key function_key(wint_t code) {
  constexpr std::pair<wint_t, Key> kKeys[] = {
      {KEY_UP, Key::kUp},        {KEY_DOWN, Key::kDown},
      {KEY_LEFT, Key::kLeft},    {KEY_RIGHT, Key::kRight},
      {KEY_PPAGE, Key::kPageUp}, {KEY_NPAGE, Key::kPageDown},
      {KEY_HOME, Key::kHome},    {KEY_END, Key::kEnd},
      {KEY_ENTER, Key::kEnter},  {KEY_BACKSPACE, Key::kBackspace}};
  for (const auto& [known, key] : kKeys) {
    if (known == code) return key;
  }
  return Key::kNone;
}

Input character_input(wint_t code) {
  if (code == '\n' || code == '\r') return {Key::kEnter};
  if (code == '\033') return {Key::kEscape};
  if (code == '\b' || code == '\177') return {Key::kBackspace};
  if (code == '\f') clearok(curscr, TRUE);
  char bytes[MB_LEN_MAX];
  std::mbstate_t state{};
  const std::size_t size = std::wcrtomb(bytes, static_cast<wchar_t>(code), &state);
  if (!std::iswprint(code) || size > sizeof bytes) return {};
  return {Key::kText, std::string(bytes, size)};
}

bool hung_up() {
  pollfd input{STDIN_FILENO, POLLIN, 0};
  return poll(&input, 1, 0) > 0 && (input.revents & (POLLHUP | POLLERR | POLLNVAL)) != 0;
}

}  // namespace

HeldMessages::HeldMessages()
    : held_(memfd_create("messages", MFD_CLOEXEC)),
      terminal_(isatty(STDERR_FILENO) == 1 ? fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0) : -1) {
  if (held_ && terminal_) dup2(held_.get(), STDERR_FILENO);
}

HeldMessages::~HeldMessages() {
  if (!held_ || !terminal_) return;
  dup2(terminal_.get(), STDERR_FILENO);
  lseek(held_.get(), 0, SEEK_SET);
  char text[4096];
  for (ssize_t size = 0; (size = ::read(held_.get(), text, sizeof text)) > 0;) {
    std::fwrite(text, 1, size, stderr);
  }
}

void Terminal::check() {
  if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO)) {
    throw Error("the input or the output is not a terminal", kUseBatch);
  }
  int unused = 0;
  if (setupterm(nullptr, STDOUT_FILENO, &unused) != OK || tigetstr("cup") == nullptr) {
    const char* name = std::getenv("TERM");
    throw Error(std::string("cannot draw on a terminal of type '") + (name ? name : "") + "'",
                std::string("set TERM, to xterm-256color for one; or ") + kUseBatch);
  }
}

Terminal::Terminal() {
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    struct sigaction action {};
    action.sa_handler = [](int) { told_to_quit = 1; };
    sigaction(number, &action, nullptr);
  }
  initscr();
  cbreak();
  noecho();
  keypad(stdscr, TRUE);
  set_escdelay(50);
  curs_set(0);
  colour_ = wants_colour(STDOUT_FILENO) && has_colors() && start_color() == OK &&
            use_default_colors() == OK;
  if (!colour_) return;
  for (const Ink& ink : kInks) {
    init_pair(static_cast<short>(ink.tone), COLORS >= 256 ? ink.of_256 : ink.basic, -1);
  }
}

Terminal::~Terminal() { endwin(); }

int Terminal::width() const { return COLS; }
int Terminal::height() const { return LINES; }
void Terminal::clear() { werase(stdscr); }
void Terminal::flush() { wrefresh(stdscr); }

void Terminal::draw(int y, const Line& line, bool highlighted) {
  if (wmove(stdscr, y, 0) != OK) return;
  int room = width();
  const auto put = [&](const std::string& text, int columns, Tone tone) {
    wattrset(stdscr, static_cast<int>(highlighted ? A_REVERSE : attributes_of(tone, colour_)));
    waddstr(stdscr, fit(text, columns).c_str());
    room -= columns;
  };
  for (const Span& span : line) put(span.text, std::min(room, text_width(span.text)), span.tone);
  put("", room, Tone::kPlain);
}

Input Terminal::read(Nanoseconds patience) {
  wint_t code = 0;
  wtimeout(stdscr, static_cast<int>(std::max<Nanoseconds>(patience, 0) / kMillisecond));
  const int kind = told_to_quit ? ERR : wget_wch(stdscr, &code);
  if (told_to_quit || (kind == ERR && hung_up())) return {Key::kQuit};
  if (kind == ERR) return {};
  return kind == KEY_CODE_YES ? Input{function_key(code)} : character_input(code);
}

}  // namespace oprof::top
