#include "libop/cfi/frame_edge.h"

#include <string>
#include <vector>

#include "tests/support/catch.h"

namespace oprof::test {
namespace {

constexpr int kInFrame = -1;
constexpr int kNowhere = -2;

// An instruction, and how far above the stack pointer the return address is before it runs.
struct Line {
  std::string bytes;
  int return_slot = kInFrame;
};

void check_each_line(const std::vector<Line>& function) {
  std::string code;
  for (const Line& line : function) code += line.bytes;
  std::size_t at = 0;
  for (const Line& line : function) {
    const Rule rule = rule_at_frame_edge(bytes_of(code).subspan(at), kX86_64);
    const int found = rule.kind == Rule::Kind::kUnknown ? kInFrame
                      : rule.kind == Rule::Kind::kUnusable
                          ? kNowhere
                          : rule.cfa_offset + rule.return_address.offset;
    INFO("at byte " << at);
    CHECK(found == line.return_slot);
    at += line.bytes.size();
  }
}

TEST_CASE("the edges of a frame are found in code of V8's kind") {
  check_each_line({{"\xf6\x43\x17\x20", 0},         // test byte [rbx+0x17], 0x20
                   {"\x75\x70", 0},                 // jne elsewhere
                   {"\x55", 0},                     // push rbp
                   {"\x48\x8b\xec", 8},             // mov rbp, rsp
                   {"\x56"},                        // push rsi
                   {"\x41\xff\xd2"},                // call r10
                   {"\x48\x8b\xe5"},                // mov rsp, rbp
                   {"\x5d"},                        // pop rbp
                   {"\x48\x83\xf9\x02", 0},         // cmp rcx, 2
                   {"\x7f\x03", 0},                 // jg the next but one
                   {"\xc2\x10\x01", 0},             // ret 0x110
                   {"\x41\x5a", kNowhere},          // pop r10
                   {"\x48\x8d\x24\xcc", kNowhere},  // lea rsp, [rsp+rcx*8]
                   {"\x41\x52", kNowhere},          // push r10
                   {"\xc3", 0}});
}

TEST_CASE("the edges of a frame are found in code of HotSpot's kind") {
  check_each_line({{"\x89\x84\x24\x01\xc0\xfe\xff", 0},  // mov [rsp-0x13fff], eax
                   {"\x55", 0},                          // push rbp
                   {"\x48\x8b\xec", 8},                  // mov rbp, rsp
                   {"\x48\x83\xec\x20"},                 // sub rsp, 0x20
                   {"\x48\x83\xc4\x20"},                 // add rsp, 0x20
                   {"\x5d"},                             // pop rbp
                   {"\x49\x3b\x67\x40", 0},              // cmp rsp, [r15+0x40]
                   {"\x77\x10", 0},                      // ja elsewhere
                   {"\xc3", 0}});
}

TEST_CASE("on aarch64, the link register holds the caller outside the frame") {
  const std::vector<std::pair<std::uint32_t, bool>> function = {
      {0xa9bf7bfd, true},   // stp x29, x30, [sp, #-16]!
      {0x910003fd, true},   // mov x29, sp
      {0xf1000400, false},  // subs x0, x0, #1
      {0xd63f0020, false},  // blr x1
      {0xa8c17bfd, false},  // ldp x29, x30, [sp], #16
      {0xd65f03c0, true}};  // ret
  std::vector<std::uint32_t> code(function.size());
  std::ranges::transform(function, code.begin(), [](const auto& line) { return line.first; });
  for (std::size_t at = 0; at < code.size(); ++at) {
    const Rule rule = rule_at_frame_edge(std::as_bytes(std::span(code).subspan(at)), kAarch64);
    CHECK((rule.return_address.where == SavedRegister::Where::kInRegister) == function[at].second);
  }
}

}  // namespace
}  // namespace oprof::test
