#include "report/optop/table.h"

#include <fmt/format.h>
#include <langinfo.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <cwchar>

#include "libop/base/text.h"

namespace oprof::top {
namespace {

constexpr int kGap = 2;

struct Character {
  std::string_view bytes;
  int width = 1;
};

// Takes it off the front of the text. What the locale cannot show is a question mark.
Character take_character(std::string_view& text) {
  std::mbstate_t state{};
  wchar_t wide = 0;
  const std::size_t size = std::mbrtowc(&wide, text.data(), text.size(), &state);
  const bool valid = size >= 1 && size <= text.size();
  const Character character{text.substr(0, size), valid ? wcwidth(wide) : -1};
  text.remove_prefix(valid ? size : 1);
  return character.width < 0 ? Character{"?"} : character;
}

std::string bar(double fraction, int width) {
  std::string text;
  const long halves = std::lround(fraction * width * 2);
  for (long cell = 0; cell < halves / 2; ++cell) text += glyph("━", "=");
  if (halves % 2 != 0) text += glyph("╸", "-");
  return fit(text, width);
}

Tone heat(double percent) {
  if (percent >= 20) return Tone::kHot;
  return percent >= 5 ? Tone::kWarm : Tone::kPlain;
}

}  // namespace

bool has_unicode() { return std::strcmp(nl_langinfo(CODESET), "UTF-8") == 0; }

int text_width(std::string_view text) {
  int width = 0;
  while (!text.empty()) width += take_character(text).width;
  return width;
}

std::string fit(std::string_view text, int width) {
  if (width <= 0) return {};
  const bool cut = text_width(text) > width;
  int room = cut ? width - 1 : width;
  std::string fitted;
  while (!text.empty()) {
    const Character character = take_character(text);
    if (character.width > room) break;
    fitted += character.bytes;
    room -= character.width;
  }
  if (cut) fitted += glyph("…", "~");
  return fitted.append(room, ' ');
}

std::vector<std::string> wrap(std::string_view text, int width) {
  std::vector<std::string> lines;
  for (const std::string_view word : split_words(text)) {
    if (lines.empty() || text_width(lines.back()) + 1 + text_width(word) > width) {
      lines.emplace_back(word);
    } else {
      lines.back().append(" ").append(word);
    }
  }
  return lines;
}

TableLayout::TableLayout(const Table& table, int width) : width_(width) {
  // Starting wide keeps live columns from shifting as their numbers change.
  for (const std::string& title : table.titles.figures) {
    figure_widths_.push_back(std::max(7, text_width(title)));
  }
  int longest_name = text_width(table.titles.name);
  note_width_ = text_width(table.titles.note);
  for (const Row& row : table.rows) {
    if (row.figures.empty()) continue;
    for (std::size_t at = 0; at < row.figures.size(); ++at) {
      figure_widths_[at] = std::max(figure_widths_[at], text_width(row.figures[at]));
    }
    fullest_ = std::max(fullest_, row.percent);
    longest_name = std::max(longest_name, static_cast<int>(row.name.size()));
    note_width_ = std::max(note_width_, static_cast<int>(row.note.size()));
  }
  if (width == 0) {
    name_width_ = std::min(longest_name, 48);
    return;
  }
  if (table.bars && width >= 72) bar_width_ = width >= 110 ? 12 : 6;
  int room = width - (bar_width_ > 0 ? bar_width_ + 1 : 0);
  for (const int figure : figure_widths_) room -= figure + 1;
  room -= kGap;
  if (note_width_ > 0 && room >= 32) {
    name_width_ = std::max(std::min(longest_name, room / 2), room / 3);
    if (longest_name > room / 2) name_width_ = room - kGap - std::clamp(room / 4, 12, 24);
    note_width_ = room - kGap - name_width_;
  } else {
    name_width_ = room;
    note_width_ = 0;
  }
}

Line TableLayout::line(const Row& row) const {
  if (row.figures.empty()) return {{" " + row.name, row.name_tone}};
  Line spans;
  for (std::size_t at = 0; at < row.figures.size(); ++at) {
    spans.push_back({fmt::format(" {:>{}}", row.figures[at], figure_widths_[at]),
                     at == 0 ? heat(row.percent) : Tone::kPlain});
    if (at > 0 || bar_width_ == 0) continue;
    spans.push_back(
        {" " + bar(fullest_ > 0 ? row.percent / fullest_ : 0, bar_width_), Tone::kAccent});
  }
  const std::string gap(kGap, ' ');
  if (width_ == 0) {
    spans.push_back({fmt::format("{}{:<{}}{}{}", gap, row.name, name_width_, gap, row.note)});
    return spans;
  }
  spans.push_back({gap + fit(row.name, name_width_), row.name_tone});
  if (note_width_ > 0) spans.push_back({gap + fit(row.note, note_width_), row.note_tone});
  return spans;
}

}  // namespace oprof::top
