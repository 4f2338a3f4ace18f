#include "daemon/runtimes/v8/js_source.h"

#include <algorithm>
#include <array>
#include <boost/locale/encoding_utf.hpp>

namespace oprof {
namespace {

// One byte for each unit, which is all that the grammar needs.
std::string narrowed(Bytes text, unsigned width) {
  constexpr std::uint16_t kLineSeparator = 0x2028;  // The paragraph separator follows.
  if (width == 1) return std::string(text_of(text));
  std::string narrow(text.size() / 2, '\0');
  ByteReader units(text);
  for (char& each : narrow) {
    const auto unit = units.read<std::uint16_t>();
    each = (unit & ~1U) == kLineSeparator ? '\n' : static_cast<char>(std::min<unsigned>(unit, 255));
  }
  return narrow;
}

bool is_word_part(char each) {
  const auto lower = static_cast<unsigned char>(each | 0x20);
  return (lower >= 'a' && lower <= 'z') || (each >= '0' && each <= '9') || each == '_' ||
         each == '$' || static_cast<unsigned char>(each) > 0xa0;
}

}  // namespace

std::string utf8_of_js(Bytes text, unsigned width) {
  std::u16string units;
  for (ByteReader reader(text); reader.remaining() >= std::max(width, 1U);) {
    units += width == 2 ? reader.read<char16_t>() : reader.read<std::uint8_t>();
  }
  return boost::locale::conv::utf_to_utf<char>(units);
}

// Follows the brackets, to find each parenthesis that stands directly in a class's body.
class JsSource::Scanner {
 public:
  Scanner(std::string_view text, Bytes units, unsigned width, JsSource& source)
      : text_(text), units_(units), width_(width), source_(source) {}

  // False if the brackets do not match, as when a division was taken for a regular expression.
  bool run() {
    if (text_.starts_with("#!")) skip_past("\n");
    for (Token token = next(); !token.empty(); token = next()) {
      if (!take(token)) return false;
      earlier_ = {token, earlier_[0], earlier_[1]};
    }
    return open_.empty();
  }

 private:
  using Token = std::string_view;
  static constexpr std::uint32_t kNoClass = ~std::uint32_t{0};
  struct Bracket {
    char closer = 0;  // A backquote for a template's ${.
    bool holds_condition = false;
    std::uint32_t class_number = kNoClass;
  };
  struct ClassHead {
    std::size_t depth = 0;
    Token name;
  };

  void skip_past(std::string_view end) {
    const std::size_t found = text_.find(end, at_);
    at_ = found == std::string_view::npos ? text_.size() : found + end.size();
  }

  // The rest of a string, a regular expression, or a template up to its next expression.
  void skip_literal(char end) {
    bool in_set = false;
    while (at_ < text_.size()) {
      const char each = text_[at_++];
      if (each == '\\') at_ = std::min(at_ + 1, text_.size());
      if (end == '/' && (each == '[' || each == ']')) in_set = each == '[';
      if (each == end && !in_set) return;
      if (end == '`' && each == '$' && text_.substr(at_).starts_with('{')) {
        ++at_;
        return open_.push_back({'`'});
      }
    }
  }

  [[nodiscard]] bool expects_operand() const {
    constexpr auto kKeywords =
        std::to_array<Token>({"await", "case", "delete", "do", "else", "in", "of", "return",
                              "throw", "typeof", "void", "yield"});
    const Token last = earlier_[0];
    if (last.empty() || last.ends_with("${")) return true;
    if (is_word_part(last[0]))
      return earlier_[1] != "." && std::ranges::count(kKeywords, last) != 0;
    if (last == ")") return closed_condition_;
    if (last == "+" || last == "-") return earlier_[1] != last;
    return last.size() == 1 && last != "]";
  }

  Token next() {
    while (at_ < text_.size()) {
      const std::size_t start = at_;
      const char first = text_[at_++];
      const char second = at_ < text_.size() ? text_[at_] : '\0';
      if (static_cast<unsigned char>(first) <= ' ') continue;
      if (first == '/' && (second == '/' || second == '*')) {
        ++at_;
        skip_past(second == '/' ? "\n" : "*/");
        continue;
      }
      if (is_word_part(first)) {
        while (at_ < text_.size() && is_word_part(text_[at_])) ++at_;
      } else if (first == '}' && !open_.empty() && open_.back().closer == '`') {
        open_.pop_back();
        skip_literal('`');
      } else if (first == '"' || first == '\'' || first == '`' ||
                 (first == '/' && expects_operand())) {
        skip_literal(first);
      }
      return text_.substr(start, at_ - start);
    }
    return {};
  }

  [[nodiscard]] std::uint32_t position_of(Token token) const {
    return static_cast<std::uint32_t>(token.data() - text_.data());
  }

  // A class without a name has that of the variable which it is assigned to.
  void begin_class(Token after_keyword) {
    const bool is_named = after_keyword != "{" && after_keyword != "extends";
    const bool is_assigned =
        earlier_[1] == "=" && !earlier_[2].empty() && is_word_part(earlier_[2][0]);
    heads_.push_back({open_.size(), is_named      ? after_keyword
                                    : is_assigned ? earlier_[2]
                                                  : Token()});
  }

  void open_brace() {
    constexpr std::size_t kLongestName = 256;
    Bracket brace{'}'};
    if (!heads_.empty() && heads_.back().depth == open_.size()) {
      if (const Token name = heads_.back().name.substr(0, kLongestName); !name.empty()) {
        brace.class_number = static_cast<std::uint32_t>(source_.classes_.size());
        source_.classes_.push_back(utf8_of_js(
            units_.subspan(std::size_t{position_of(name)} * width_, name.size() * width_), width_));
      }
      heads_.pop_back();
    }
    open_.push_back(brace);
  }

  bool take(Token token) {
    if (earlier_[0] == "class" && earlier_[1] != "." && (token == "{" || is_word_part(token[0]))) {
      begin_class(token);
    }
    if (token == "{") {
      open_brace();
    } else if (token == "[") {
      open_.push_back({']'});
    } else if (token == "(") {
      if (!open_.empty() && open_.back().class_number != kNoClass) {
        source_.members_.push_back({position_of(token), open_.back().class_number});
      }
      open_.push_back({')', earlier_[0] == "if" || earlier_[0] == "while" || earlier_[0] == "for"});
    } else if (token == ")" || token == "]" || token == "}") {
      if (open_.empty() || open_.back().closer != token[0]) return false;
      closed_condition_ = open_.back().holds_condition;
      open_.pop_back();
    }
    return true;
  }

  const std::string_view text_;
  const Bytes units_;
  const unsigned width_;
  JsSource& source_;
  std::size_t at_ = 0;
  std::array<Token, 3> earlier_;  // The last first.
  std::vector<Bracket> open_;
  std::vector<ClassHead> heads_;
  bool closed_condition_ = false;
};

JsSource::JsSource(Bytes text, unsigned width) {
  const std::string narrow = narrowed(text, width);
  for (std::uint32_t at = 0; at < narrow.size(); ++at) {
    if (narrow[at] == '\n' || (narrow[at] == '\r' && narrow[at + 1] != '\n')) {
      line_ends_.push_back(at);
    }
  }
  if (narrow.find("class") != std::string::npos && !Scanner(narrow, text, width, *this).run()) {
    classes_ = {};
    members_ = {};
  }
}

std::uint32_t JsSource::line_at(std::uint32_t position) const {
  return 1 + static_cast<std::uint32_t>(std::ranges::lower_bound(line_ends_, position) -
                                        line_ends_.begin());
}

std::string_view JsSource::class_at(std::uint32_t position) const {
  const auto found = std::ranges::lower_bound(members_, position, {}, &Member::position);
  if (found == members_.end() || found->position != position) return {};
  return classes_[found->class_number];
}

std::size_t JsSource::footprint() const {
  return sizeof(JsSource) + line_ends_.capacity() * sizeof(std::uint32_t) +
         classes_.capacity() * 2 * sizeof(std::string) + members_.capacity() * sizeof(Member);
}

}  // namespace oprof
