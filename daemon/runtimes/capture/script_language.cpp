#include "daemon/runtimes/capture/script_language.h"

#include <elf.h>
#include <fmt/format.h>

#include <boost/locale/encoding_utf.hpp>

namespace oprof {

bool is_for_known_cpu(const ParsedBinary& binary) {
  return binary.facts().machine == EM_X86_64 || binary.facts().machine == EM_AARCH64;
}

Error unknown_interpreter(std::string_view which, std::string_view known) {
  return Error(fmt::format("the frames of {} cannot be read", which),
               fmt::format("use a 64-bit release of {}, or a newer oprof", known));
}

std::string utf8_of(char32_t character) {
  return boost::locale::conv::utf_to_utf<char>(&character, &character + 1);
}

}  // namespace oprof
