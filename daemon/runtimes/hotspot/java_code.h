// What we keep of a JVM's methods and of the code that it has generated. None of it changes once it
// has been read, so threads share it.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "daemon/code/runtime_function.h"
#include "libop/cfi/rule.h"

namespace oprof {

using SharedFunction = std::shared_ptr<const RuntimeFunction>;

// Bytes of the JVM's memory that stay the same for as long as something lives there.
struct Witness {
  std::uint64_t address = 0;
  std::string bytes;
};

struct JavaMethod {
  struct Line {
    std::uint32_t bytecode = 0;  // The index of the line's first.
    std::uint32_t number = 0;
  };

  // 0 if it is not known.
  [[nodiscard]] std::uint32_t line_at(std::uint32_t bytecode_index) const;
  [[nodiscard]] std::size_t footprint() const;

  SharedFunction function;
  SharedFunction inlined;  // The same, where it was compiled into its caller.
  AddressRange bytecode;
  std::vector<Line> lines;  // In order of bytecode.
  std::vector<Witness> witnesses;
};

// One block of the code cache.
struct CodeBlob {
  enum class Kind : std::uint8_t {
    kCompiled,  // A method, or the wrapper of a native one.
    kInterpreter,
    kAdapter,   // Moves arguments between the interpreter's places and those of compiled code.
    kDispatch,  // Chooses the method of a call, and jumps to it.
    kStub,
  };
  static constexpr std::uint32_t kNoScope = ~std::uint32_t{0};
  // A method that is running, in its caller's scope if it was inlined.
  struct Scope {
    std::shared_ptr<const JavaMethod> method;
    std::uint32_t line = 0;
    std::uint32_t caller = kNoScope;
  };
  // The compiler records a scope after each call and at each safepoint.
  struct Place {
    std::uint64_t address = 0;
    std::uint32_t scope = kNoScope;
  };

  static std::uint64_t next_serial();
  // The first after that address, or null.
  [[nodiscard]] const Place* place_after(std::uint64_t address) const;
  [[nodiscard]] std::size_t footprint() const;

  Kind kind = Kind::kStub;
  AddressRange block;
  std::string identity;  // Differs from that of any other blob that has had its place.
  std::uint64_t serial = next_serial();  // Differs from that of any other, in any JVM.
  SharedFunction function;
  std::uint64_t code_start = 0;
  std::string code;
  std::uint64_t frame_size = 0;  // In bytes, with the return address. 0 if it is not fixed.

  // In the stub through which native code calls Java: where Java returns to.
  std::uint64_t call_stub_return = 0;
  // In the interpreter: the pieces that methods are entered through.
  std::vector<AddressRange> method_entries;

  // The rest is for compiled methods.
  std::shared_ptr<const JavaMethod> method;
  std::uint64_t entry = 0;
  std::uint64_t loop_entry = 0;  // Where it takes over a loop from the interpreter, or 0.
  std::uint64_t stubs_start = 0;
  // A deoptimised frame returns to one of these, and keeps its real return address in a slot.
  std::uint64_t deopt_handler = 0;
  std::uint64_t deopt_mh_handler = 0;
  std::uint64_t original_pc_offset = 0;
  std::vector<Place> places;  // In order.
  std::vector<Scope> scopes;  // Callers first.
};

// Either gives null for an address that holds none.
class JavaCode {
 public:
  virtual const CodeBlob* blob_at(std::uint64_t address) = 0;
  virtual const JavaMethod* method_at(std::uint64_t address) = 0;

 protected:
  ~JavaCode() = default;
};

}  // namespace oprof
