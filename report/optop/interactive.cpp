#include <chrono>
#include <future>
#include <limits>
#include <utility>

#include "report/optop/run.h"
#include "report/optop/screen.h"
#include "report/optop/status.h"

namespace oprof::top {
namespace {

constexpr Nanoseconds kLoadPoll = 20 * kMillisecond;
constexpr Nanoseconds kFirstRefresh = 300 * kMillisecond;
constexpr Nanoseconds kSlowLoad = 300 * kMillisecond;
constexpr long kAllRows = std::numeric_limits<int>::max();

void erase_last_character(std::string& text) {
  while (!text.empty() && (text.back() & 0xc0) == 0x80) text.pop_back();
  if (!text.empty()) text.pop_back();
}

// Snapshots load on another thread, so keys answer whatever the daemon and the disk do.
class Session {
 public:
  Session(Feed& feed, const ViewOptions& options, Browser& browser)
      : feed_(feed),
        options_(options),
        browser_(browser),
        window_(options.window),
        loaded_(window_),
        loading_window_(window_),
        surroundings_{.origin = feed.origin(), .live = feed.live()},
        due_(monotonic_now() + kFirstRefresh) {}

  void run() {
    for (bool changed = true; running_;) {
      if (changed) {
        surroundings_.status = status_line(browser_.snapshot(), browser_.event(), loaded_);
        if (slow_) surroundings_.status.front() = {"reading...", Tone::kWarm};
        screen_.draw(browser_, surroundings_);
      }
      const std::pair size(terminal_.width(), terminal_.height());
      const Input input = terminal_.read(patience());
      press(input);
      changed = input.key != Key::kNone || size != std::pair(terminal_.width(), terminal_.height());
      changed |= collect();
      request();
    }
  }

 private:
  [[nodiscard]] bool following() const { return feed_.live() && !window_.end; }

  [[nodiscard]] Nanoseconds patience() const {
    if (loading_.valid()) return kLoadPoll;
    return following() ? std::min(kSecond, due_ - monotonic_now() + kMillisecond) : kSecond;
  }

  // Whether there is something new to draw.
  bool collect() {
    if (!loading_.valid()) return false;
    const Nanoseconds now = monotonic_now();
    if (loading_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
      return window_ != loaded_ && now - started_ > kSlowLoad && !std::exchange(slow_, true);
    }
    std::unique_ptr<Snapshot> snapshot = loading_.get();
    slow_ = false;
    // A window that is slow to read is refreshed less often, not all the time.
    due_ = started_ + std::max(options_.interval, 3 * (now - started_));
    // One that was under way at a pause would change the paused screen.
    if (loading_window_.end || !window_.end) {
      browser_.show(std::move(snapshot));
      loaded_ = loading_window_;
    }
    return true;
  }

  void request() {
    const Nanoseconds now = monotonic_now();
    const bool stale = window_ != loaded_ || !browser_.snapshot().has(browser_.needed_detail());
    if (loading_.valid() || !running_ || !(stale || (following() && now >= due_))) return;
    started_ = now;
    loading_window_ = window_;
    loading_ =
        std::async(std::launch::async, &Feed::load, &feed_, window_, browser_.needed_detail());
  }

  void press(const Input& input) {
    if (input.key == Key::kQuit) running_ = false;
    if (input.key == Key::kNone || std::exchange(surroundings_.help, false)) return;
    if (surroundings_.typing && edit_filter(input)) return;
    if (input.key == Key::kText) return command(input.text.front());
    navigate(input.key);
  }

  // Whether the key was for the filter. Up and down still choose among its rows.
  bool edit_filter(const Input& input) {
    std::string filter = browser_.filter();
    if (input.key == Key::kText) {
      filter += input.text;
    } else if (input.key == Key::kBackspace) {
      erase_last_character(filter);
    } else {
      surroundings_.typing = input.key == Key::kUp || input.key == Key::kDown;
      if (input.key != Key::kEscape) return input.key == Key::kEnter;
      filter.clear();
    }
    browser_.set_filter(filter);
    return true;
  }

  void navigate(Key key) {
    switch (key) {
      case Key::kUp:
        return browser_.move(-1);
      case Key::kDown:
        return browser_.move(1);
      case Key::kPageUp:
        return browser_.move(-screen_.page_rows());
      case Key::kPageDown:
        return browser_.move(screen_.page_rows());
      case Key::kHome:
        return browser_.move(-kAllRows);
      case Key::kEnd:
        return browser_.move(kAllRows);
      case Key::kRight:
      case Key::kEnter:
        return browser_.enter();
      case Key::kLeft:
      case Key::kBackspace:
        return browser_.leave();
      case Key::kEscape:
        return browser_.filter().empty() ? browser_.leave() : browser_.set_filter("");
      default:
        return;
    }
  }

  void command(char letter) {
    switch (letter) {
      case 'q':
        running_ = false;
        return;
      case '?':
      case 'h':
        surroundings_.help = true;
        return;
      case '/':
        surroundings_.typing = true;
        return;
      case 'j':
        return browser_.move(1);
      case 'k':
        return browser_.move(-1);
      case 'n':
        return browser_.move_to_next_hottest();
      case 's':
        return browser_.annotate(Browser::Level::kSource);
      case 'a':
        return browser_.annotate(Browser::Level::kAssembly);
      case 'g':
        return browser_.regroup();
      case 'e':
        return browser_.switch_event();
      default:
        return move_window(letter);
    }
  }

  void move_window(char letter) {
    const Snapshot& snapshot = browser_.snapshot();
    if (snapshot.stored.empty()) return window_.end.reset();
    if (letter == 'p' || letter == ' ') toggle_pause();
    if (letter == '[') window_.step_back(snapshot.shown, snapshot.stored);
    if (letter == ']') window_.step_forward(snapshot.shown, snapshot.stored);
    if (letter == '+' || letter == '=') window_.lengthen();
    if (letter == '-') window_.shorten();
    if (letter == 'w') window_ = {.length = window_.length, .whole = !window_.whole};
  }

  void toggle_pause() {
    if (!feed_.live()) return;
    if (window_.end) return window_.end.reset();
    const bool current = window_ == loaded_;
    window_.end = browser_.snapshot().shown.end;
    if (current) loaded_ = window_;
  }

  Feed& feed_;
  const ViewOptions& options_;
  Browser& browser_;
  std::future<std::unique_ptr<Snapshot>> loading_;  // Waited for after the terminal is restored.
  Terminal terminal_;
  Screen screen_{terminal_};
  Window window_;
  Window loaded_;
  Window loading_window_;
  Surroundings surroundings_;
  Nanoseconds due_;
  Nanoseconds started_ = 0;
  bool slow_ = false;
  bool running_ = true;
};

}  // namespace

void run_interactive(Feed& feed, const ViewOptions& options, const ReadOptions& read) {
  Browser browser(options.grouping, read);
  browser.show(feed.load(options.window, browser.needed_detail()));
  Session(feed, options, browser).run();
}

}  // namespace oprof::top
