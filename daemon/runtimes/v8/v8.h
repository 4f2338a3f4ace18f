// The V8 of Node 18 to 26, on x86-64.
#pragma once

#include "daemon/runtimes/capture/script_namer.h"

namespace oprof {

namespace bpf {
#include "daemon/runtimes/v8/bpf/layout.h"
}

bool is_likely_node(std::string_view base_name);
std::optional<Interpreter> recognise_v8(const ParsedBinary& binary);
std::unique_ptr<ScriptNamer> make_v8_namer(ImageWorkers& workers, CodeImage& image);

inline constexpr ScriptLanguage kJavaScript = {.number = bpf::kJavaScriptLanguage,
                                               .name = "javascript",
                                               .is_likely_file = is_likely_node,
                                               .recognise = recognise_v8,
                                               .keeps_frame_pointers = true,
                                               .make_namer = make_v8_namer};

}  // namespace oprof
