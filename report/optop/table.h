// Rows of figures and names, and how they fit a line of a given width. It knows no terminal.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace oprof::top {

enum class Tone { kPlain, kFaint, kStrong, kAccent, kGood, kWarm, kHot, kKernel, kLibrary, kJit };

struct Span {
  std::string text;
  Tone tone = Tone::kPlain;
};
using Line = std::vector<Span>;

struct Row {
  std::string key;  // The same in the next snapshot. Empty if the cursor passes the row by.
  double percent = 0;
  std::vector<std::string> figures;  // A row with none is a heading.
  std::string name;
  std::string note;
  Tone name_tone = Tone::kPlain;
  Tone note_tone = Tone::kFaint;
};

struct Table {
  Row titles;
  std::vector<Row> rows;
  std::string first_key;  // Where the cursor starts, if not at the top.
  std::string message;
  bool bars = true;
};

// Whether the locale can show more than ASCII.
bool has_unicode();
inline const char* glyph(const char* unicode, const char* ascii) {
  return has_unicode() ? unicode : ascii;
}

int text_width(std::string_view text);
// Cut, with an ellipsis, or padded, to exactly that many columns.
std::string fit(std::string_view text, int width);
std::vector<std::string> wrap(std::string_view text, int width);

class TableLayout {
 public:
  // A width of 0 cuts no name, and draws no bars.
  TableLayout(const Table& table, int width);

  [[nodiscard]] Line line(const Row& row) const;

 private:
  std::vector<int> figure_widths_;
  int width_ = 0;
  int bar_width_ = 0;
  int name_width_ = 0;
  int note_width_ = 0;
  double fullest_ = 0;
};

}  // namespace oprof::top
