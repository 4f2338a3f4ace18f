#include "report/optop/screen.h"

#include <fmt/format.h>

#include <algorithm>

#include "libop/base/text.h"
#include "libop/present/header.h"
#include "report/optop/status.h"

namespace oprof::top {
namespace {

constexpr int kTitlesRow = 3;

struct KeyHelp {
  std::string keys;
  std::string meaning;
};

int line_width(const Line& line) {
  int width = 0;
  for (const Span& span : line) width += text_width(span.text);
  return width;
}

// The right part is left out where there is no room for it.
Line spread(Line left, const Span& right, int width) {
  left.insert(left.begin(), Span{" "});
  const int gap = width - line_width(left) - text_width(right.text) - 1;
  if (gap < 2) return left;
  left.push_back({std::string(gap, ' ')});
  left.push_back(right);
  return left;
}

// Outer places give way first.
Line trail_line(const std::vector<std::string>& titles, int width) {
  const std::string separator = glyph(" › ", " > ");
  Line parts;
  for (const std::string& title : titles) {
    parts.push_back({fit(title, std::min(text_width(title), std::max(12, width - 30)))});
  }
  parts.back().tone = Tone::kStrong;
  while (parts.size() > 3 && line_width(join_spans(parts, separator)) > width) {
    parts.erase(parts.begin());
    parts.front() = {glyph("…", "..."), Tone::kFaint};
  }
  return join_spans(parts, separator);
}

// The most useful first.
std::vector<KeyHelp> keys_for(const Browser& browser, bool live) {
  using Level = Browser::Level;
  const Level level = browser.level();
  std::vector<KeyHelp> keys = {{"?", "help"}, {"q", "quit"}};
  if (level < Level::kSource) keys.push_back({glyph("→", "Right"), "open"});
  if (level != Level::kGroups) keys.push_back({glyph("←", "Left"), "back"});
  keys.push_back({"/", "filter"});
  if (level == Level::kGroups) keys.push_back({"g", "group"});
  if (level >= Level::kSource) keys.push_back({"n", "next hot"});
  if (live) keys.push_back({"p", "pause"});
  if (level != Level::kGroups && level != Level::kSource) keys.push_back({"s", "source"});
  if (level != Level::kGroups && level != Level::kAssembly) keys.push_back({"a", "assembly"});
  if (counted_events(browser.snapshot().scales).size() > 1) keys.push_back({"e", "event"});
  keys.push_back({"[ ]", "history"});
  keys.push_back({"- +", "window"});
  return keys;
}

Line key_line(const std::vector<KeyHelp>& keys, int width, Line line = {}) {
  for (const KeyHelp& key : keys) {
    const Line pair = {{" " + key.keys, Tone::kAccent}, {" " + key.meaning + " ", Tone::kFaint}};
    if (line_width(line) + line_width(pair) > width) break;
    line.insert(line.end(), pair.begin(), pair.end());
  }
  return line;
}

Span filter_summary(const Browser& browser) {
  if (browser.filter().empty()) return {};
  const std::vector<Row>& rows = browser.table().rows;
  double percent = 0;
  for (const Row& row : rows) percent += row.percent;
  std::string text = fmt::format("/{}  {} found", browser.filter(), rows.size());
  if (browser.level() != Browser::Level::kCalls) text += fmt::format(", {:.2f}%", percent);
  return {text, Tone::kWarm};
}

}  // namespace

int Screen::page_rows() const { return std::max(1, terminal_.height() - kTitlesRow - 2); }

void Screen::draw(const Browser& browser, const Surroundings& surroundings) {
  const int width = terminal_.width();
  terminal_.clear();
  Line status = {{"optop  ", Tone::kStrong}};
  status.insert(status.end(), surroundings.status.begin(), surroundings.status.end());
  terminal_.draw(0, spread(status, {printable(surroundings.origin), Tone::kFaint}, width));
  const Span filter = filter_summary(browser);
  const Line trail = trail_line(browser.trail(), width - 4 - text_width(filter.text));
  terminal_.draw(1, spread(trail, filter, width));

  Line keys = key_line(keys_for(browser, surroundings.live), width);
  if (surroundings.typing) {
    keys = key_line({{"Enter", "keep"}, {"Esc", "clear"}}, width,
                    {{" Filter: ", Tone::kStrong}, {browser.filter() + "_   "}});
  }
  if (surroundings.help) {
    draw_help();
    keys = key_line({{"Any key", "returns"}}, width);
  } else {
    draw_table(browser);
  }
  terminal_.draw(terminal_.height() - 1, keys);
  terminal_.flush();
}

void Screen::draw_table(const Browser& browser) {
  const Table& table = browser.table();
  int y = kTitlesRow;
  for (const std::string& text : wrap(table.message, terminal_.width() - 2)) {
    terminal_.draw(y++, {{" " + text, table.rows.empty() ? Tone::kPlain : Tone::kWarm}});
  }
  if (table.rows.empty()) return;
  if (y > kTitlesRow) ++y;
  const TableLayout layout(table, terminal_.width());
  Line titles = layout.line(table.titles);
  for (Span& span : titles) span.tone = Tone::kStrong;
  terminal_.draw(y++, titles);

  const std::size_t room = std::max(1, terminal_.height() - 1 - y);
  const std::size_t cursor = browser.cursor();
  if (cursor + 1 == first_row_ || cursor == first_row_ + room) {
    first_row_ = cursor < first_row_ ? cursor : first_row_ + 1;
  } else if (cursor < first_row_ || cursor > first_row_ + room) {
    first_row_ = cursor - std::min(cursor, room / 2);
  }
  if (cursor <= 1 && room > 1) first_row_ = 0;
  first_row_ = std::min(first_row_, table.rows.size() - std::min(table.rows.size(), room));
  for (std::size_t at = first_row_; at < std::min(table.rows.size(), first_row_ + room); ++at) {
    terminal_.draw(y++, layout.line(table.rows[at]), at == cursor);
  }
}

void Screen::draw_help() {
  const std::vector<KeyHelp> keys = {
      {"Up Down", "choose a row; also PgUp, PgDn, Home and End"},
      {"Right Enter", "open: functions, then callers and callees, then code"},
      {"Left Esc", "go back"},
      {"/", "filter the rows as you type"},
      {"s  a", "source or assembly of the chosen function"},
      {"n", "go to the next hottest line"},
      {"g", "group by program, process, thread, CPU or cgroup"},
      {"e", "switch event"},
      {"p Space", "pause, or return to the present"},
      {"[  ]", "step back or forward through history"},
      {"-  +", "shorten or lengthen the window of time"},
      {"w", "the whole recording, or the window again"},
      {"q", "quit"}};
  int y = kTitlesRow;
  for (const KeyHelp& key : keys) {
    terminal_.draw(y++, {{"  " + fit(key.keys, 14), Tone::kAccent}, {key.meaning}});
  }
}

}  // namespace oprof::top
