// The source and the instructions behind sampled addresses, as data. Callers weigh them.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "annotate/disassembly/disassembler.h"
#include "annotate/source_files.h"
#include "libop/image/debuginfo/image_finder.h"
#include "libop/image/demangle.h"
#include "libop/query/read_options.h"

namespace oprof {

class AddressNames;

struct AnnotatorOptions {
  ImageSearch images;
  SourceSearch sources;
  Demangling demangling = Demangling::kNormal;  // For the names within instructions.
  std::string disassembler_options;             // As for objdump -M, such as "intel".

  static AnnotatorOptions of(const Profile& profile, const ReadOptions& options);
};

// It keeps what it has opened, and refers to no Profile, so it may serve one after another.
//
//   Binary& binary = annotator.binary(image);
//   if (!binary.has_lines()) show(binary.why_no_lines());
//   const SourceLine line = binary.line_at(location.address);
//   show(annotator.source(line.file, image).line(line.line));
class Annotator {
 public:
  explicit Annotator(AnnotatorOptions options);
  ~Annotator();

  ImageFinder& finder() { return finder_; }
  Binary& binary(const Image& image) { return finder_.binary(image); }
  // `code` is that of the function's Definition.
  Binary& binary(const Image& image, const Symbol& function, std::string_view code) {
    return finder_.binary(image, function, code);
  }
  // If it is not found(), SourceFiles::why_missing() says what to do.
  const SourceFile& source(std::string_view path, const Image& image) {
    return sources_.get(path, binary(image));
  }

  // Those that start in the range, such as a Symbol's, with addresses as in the Catalog. Throws
  // Error, with the remedy, if the version that ran or a disassembler for its CPU cannot be found.
  // `recorded` names the targets that a partial copy cannot.
  std::vector<Instruction> disassemble(Binary& found, std::uint64_t start, std::uint64_t size,
                                       const Catalog& recorded);

 private:
  Disassembler& disassembler_for(const ElfFile& file);

  AnnotatorOptions options_;
  ImageFinder finder_;
  SourceFiles sources_;
  std::map<std::uint16_t, std::unique_ptr<Disassembler>> disassemblers_;  // By ELF machine.
  std::map<const Binary*, std::unique_ptr<AddressNames>> names_;
};

}  // namespace oprof
