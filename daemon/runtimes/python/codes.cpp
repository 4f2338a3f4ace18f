#include "daemon/runtimes/python/python.h"

namespace oprof {
namespace {

std::string decode_python_text(std::string_view bytes, unsigned width) {
  ByteReader characters(bytes_of(bytes));
  std::string text;
  if (width != 1 && width != 2 && width != 4) return text;
  while (characters.remaining() >= width) {
    const char32_t character = width == 1   ? characters.read<std::uint8_t>()
                               : width == 2 ? characters.read<std::uint16_t>()
                                            : characters.read<std::uint32_t>();
    // This is how Python keeps the bytes of a file name that are not UTF-8.
    const bool is_byte = character >= 0xdc80 && character <= 0xdcff;
    text += is_byte ? std::string(1, static_cast<char>(character)) : utf8_of(character);
  }
  return text;
}

}  // namespace

ScriptCode read_python_code(const DescribedCode& described) {
  constexpr unsigned kFirstWithQualifiedCode = 11;
  const unsigned minor_version = described.form & 0xff;
  ScriptCode code{decode_python_text(described.name, described.form >> bpf::kNameWidthShift & 0xff),
                  decode_python_text(described.file, described.form >> bpf::kFileWidthShift & 0xff),
                  read_python_lines(described.line_table, minor_version, described.first_line)};
  code.lacks_scope = minor_version < kFirstWithQualifiedCode && !code.name.starts_with('<') &&
                     code.file.starts_with('/');
  return code;
}

}  // namespace oprof
