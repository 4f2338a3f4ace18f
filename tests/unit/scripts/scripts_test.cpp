#include <fmt/format.h>

#include <random>

#include "daemon/code/code_image.h"
#include "daemon/runtimes/capture/mixed_stack.h"
#include "daemon/runtimes/capture/script_codes.h"
#include "daemon/runtimes/python/python.h"
#include "tests/support/catch.h"

namespace oprof::test {
namespace {

struct InterpreterImage final : CodeImage {
  InterpreterImage() { interpreter_loop[0] = {'L', 'L' + 1}; }
  [[nodiscard]] Image describe() const override { return {}; }
  [[nodiscard]] std::optional<NamedCode> function_at(std::uint64_t, Nanoseconds) const override {
    return std::nullopt;
  }
};

// Each frame is a letter, innermost first. Native ones take 100 bytes of stack, and L is the loop.
// In the result, a script frame is followed by the native ones that it stands for, in brackets.
std::string mixed(std::string_view native, const std::vector<std::pair<char, int>>& script,
                  StackEnd end = StackEnd::kWhole, std::uint32_t depth = 100,
                  LoopShape shape = LoopShape::kOneFunction) {
  InterpreterImage image;
  Frames stack{.end = end};
  for (const char letter : native) {
    stack.frames.push_back({.image = &image,
                            .address = static_cast<std::uint64_t>(letter),
                            .stack_offset = static_cast<std::uint32_t>(100 * stack.frames.size())});
  }
  std::vector<CapturedFrame> captured;
  for (const auto& [letter, offset] : script) {
    captured.push_back({{&image, static_cast<std::uint64_t>(letter)}, offset});
    stack.name(captured.back().frame, {});
  }
  mix_script_frames(captured, {shape}, depth, stack);
  std::string text;
  for (const Frame& frame : stack.frames) {
    text += static_cast<char>(frame.address);
    std::string replaced;
    for (Frame link = frame; link.name != Frame::kByImage;) {
      link = stack.names[link.name].native;
      if (link.image != nullptr) replaced += static_cast<char>(link.address);
    }
    if (!replaced.empty()) text += fmt::format("({})", replaced);
  }
  return stack.end == StackEnd::kDepthLimit ? text + "..." : text;
}

TEST_CASE("script frames take the place of the native frame that holds their mark") {
  CHECK(mixed("ALBLC", {{'a', 0}, {'b', 150}, {'c', 350}}) == "Aab(L)Bc(L)C");
  // A call that has no frame yet; and a part of the loop that has no name.
  CHECK(mixed("LBLC", {{'c', 250}}) == "LBc(L)C");
  CHECK(mixed("AXBLC", {{'a', 150}, {'c', 350}}) == "Aa(X)Bc(L)C");
}

TEST_CASE("without marks, script frames are counted off against the loop's") {
  const std::vector<std::pair<char, int>> script = {{'a', -1}, {'b', -1}};
  CHECK(mixed("ALBLC", script) == "Aa(L)Bb(L)C");
  CHECK(mixed("LALBLC", script) == "LAa(L)Bb(L)C");
  CHECK(mixed("LALBLCLD", script) == "LALBa(L)Cb(L)D");
  CHECK(mixed("ALC", script) == "Aab(L)C");
  // The last has no call of its own, as Perl's main program while a BEGIN block runs.
  CHECK(mixed("ALBLC", {{'a', -1}, {'b', 0}}) == "ALBa(L)bC");
}

TEST_CASE("a loop that only dispatches is replaced with the function that it calls") {
  const auto dispatched = [](std::string_view native) {
    return mixed(native, {{'a', -1}, {'b', -1}}, StackEnd::kWhole, 100, LoopShape::kDispatcher);
  };
  CHECK(dispatched("APLBQLC") == "Aa(LP)Bb(LQ)C");
  CHECK(dispatched("PLQLRLC") == "a(LP)QLb(LR)C");
  CHECK(dispatched("LLC") == "a(L)b(L)C");
}

TEST_CASE("a truncated native stack loses no script frame") {
  const std::vector<std::pair<char, int>> script = {{'a', 150}, {'b', 950}};
  CHECK(mixed("ALB", script, StackEnd::kCopyEnded) == "Aa(L)Bb");
  CHECK(mixed("A", script, StackEnd::kNoRule) == "Aab");
  CHECK(mixed("ABC", {{'a', 950}}) == "AaBC");
}

TEST_CASE("a mixed stack keeps to the depth that was asked for") {
  const std::vector<std::pair<char, int>> script = {{'a', 0}, {'b', 0}, {'c', 150}};
  CHECK(mixed("ALB", script, StackEnd::kWhole, 3) == "Aab...");
}

std::string description_of(bpf::code_description head, std::string_view rest) {
  return std::string(text_of(std::as_bytes(std::span(&head, 1)))).append(rest);
}

TEST_CASE("described code is named until it is old") {
  ScriptCodes codes;
  // Latin-1; UCS-2 with a byte that was no UTF-8; 4 bytes on line 7, then 2 on line 9.
  using namespace std::string_view_literals;
  const unsigned form = 10 | 1 << bpf::kNameWidthShift | 2 << bpf::kFileWidthShift;
  codes.add(bytes_of(description_of({1, 5, form, bpf::kPythonLanguage, {0, 2, 4}},
                                    "f\xe9\xac\x20\xff\xdc\4\2\2\2"sv)),
            kPython, kSecond);
  codes.forget_old(30 * kSecond);
  const FrameName name = codes.name_of({1, 1});
  REQUIRE(name.function);
  CHECK(name.function->code.name == "fé");
  CHECK(name.function->file == "€\xff");
  CHECK(name.line == 7);
  CHECK(codes.name_of({1, -1}).line == 5);
  CHECK(codes.name_of({1, 2}).line == 9);
  CHECK(codes.name_of({1, 3}).line == 0);
  CHECK_FALSE(codes.name_of({2, 0}).function);
  codes.forget_old(kMinute);
  CHECK_FALSE(codes.name_of({1, 1}).function);
}

TEST_CASE("whatever a process holds for a table of lines, its rows are in order") {
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp)
  for (unsigned round = 0; round < 300; ++round) {
    std::vector<std::byte> table(random() % 200);
    for (std::byte& byte : table) byte = static_cast<std::byte>(random());
    const std::vector<ScriptLine> rows = read_python_lines(table, 9 + round % 3, random());
    REQUIRE(rows.size() <= table.size() + 1);
    REQUIRE(std::ranges::is_sorted(rows, {}, &ScriptLine::instruction));
  }
}

}  // namespace
}  // namespace oprof::test
