#include "report/opreport/firefox_tables.h"

#include <functional>
#include <numeric>

#include "libop/base/json_column.h"
#include "libop/base/text.h"
#include "libop/model/trace.h"

namespace oprof {
namespace {

double stack_row(FrameTree::NodeId node) {
  return node == FrameTree::kRoot ? kJsonNull : node - 1.0;
}

void write_empty_table(JsonWriter& json, std::string_view table,
                       std::initializer_list<const char*> columns) {
  json.key(table).begin_object().field("length", 0);
  for (const char* name : columns) json.key(name).begin_array().end_array();
  json.end_object();
}

}  // namespace

std::uint32_t FirefoxTables::string(std::string_view text) { return strings_(printable(text)); }

double FirefoxTables::stack(const FunctionStacks& from, FrameTree::NodeId node) {
  std::vector<FrameTree::NodeId>& known = nodes_.try_emplace(&from, 1).first->second;
  while (known.size() <= node) {
    const FrameTree::Node& next = from.tree()[known.size()];
    known.push_back(tree_.child(known[next.parent], function(from, next.frame)));
  }
  return stack_row(known[node]);
}

std::uint32_t FirefoxTables::function(const FunctionStacks& from, FunctionId id) {
  const Image& image = from.functions().image(id);
  const std::uint32_t name = string(from.name(id));
  if (id == kTruncatedFunction || image.kind == ImageKind::kUnmapped)
    return functions_({name, -1, kOther});
  const bool is_jit = image.kind == ImageKind::kJit || is_script(from.functions().symbol(id));
  return functions_({name, libraries_({from.image(id, false), from.image(id, true)}),
                     image.in_kernel() ? kKernel : (is_jit ? kJit : kUser)});
}

void FirefoxTables::write(JsonWriter& json) {
  write_libraries(json);
  json.key("shared").begin_object();
  write_stacks(json);
  write_functions(json);
  write_empty_table(json, "nativeSymbols", {"libIndex", "address", "name", "functionSize"});
  write_empty_table(json, "sources", {"uuid", "filename"});
  json_column(json, "stringArray", strings_.values(), std::identity());
  json.end_object();
}

void FirefoxTables::write_categories(JsonWriter& json) {
  json.key("categories").begin_array();
  const auto add = [&](std::string_view name, const char* colour) {
    json.begin_object().field("name", name).field("color", colour);
    json.key("subcategories").begin_array().value("Other").end_array().end_object();
  };
  add("Other", "grey");
  add("User", "green");
  add("Kernel", "orange");
  add("JIT or script", "purple");
  for (int kind = 0; kind <= static_cast<int>(kLastTraceKind); ++kind) {
    add(trace_kind_name(static_cast<TraceKind>(kind)), "blue");
  }
  json.end_array();
}

void FirefoxTables::write_libraries(JsonWriter& json) const {
  json.key("libs").begin_array();
  for (const auto& [name, path] : libraries_.values()) {
    json.begin_object().field("name", name).field("path", path).field("debugName", name);
    json.field("debugPath", path).field("breakpadId", "").field("arch", "");
    json.key("codeId").null().end_object();
  }
  json.end_array();
}

void FirefoxTables::write_stacks(JsonWriter& json) const {
  std::vector<FrameTree::NodeId> nodes(tree_.size() - 1);
  std::iota(nodes.begin(), nodes.end(), 1);
  json.key("stackTable").begin_object().field("length", nodes.size());
  json_column(json, "frame", nodes, [&](FrameTree::NodeId node) { return tree_[node].frame; });
  json_column(json, "prefix", nodes,
              [&](FrameTree::NodeId node) { return stack_row(tree_[node].parent); });
  json.end_object();
}

// Each function is also one frame, and each library one resource.
void FirefoxTables::write_functions(JsonWriter& json) {
  const std::vector<Func>& all = functions_.values();
  const auto fill = [&](std::initializer_list<const char*> columns, auto value) {
    for (const char* name : columns)
      json_column(json, name, all, [&](const Func&) { return value; });
  };
  const auto position = [at = 0](const auto&) mutable { return at++; };
  json.key("frameTable").begin_object().field("length", all.size());
  json_column(json, "func", all, position);
  json_column(json, "category", all, [](const Func& one) { return int{std::get<2>(one)}; });
  fill({"address"}, -1);
  fill({"inlineDepth", "subcategory", "innerWindowID"}, 0);
  fill({"nativeSymbol", "line", "column"}, kJsonNull);

  json.end_object().key("funcTable").begin_object().field("length", all.size());
  json_column(json, "name", all, [](const Func& one) { return std::get<0>(one); });
  json_column(json, "resource", all, [](const Func& one) { return std::get<1>(one); });
  fill({"isJS", "relevantForJS"}, false);
  fill({"source", "lineNumber", "columnNumber"}, kJsonNull);

  static constexpr int kLibraryResource = 1;
  const auto& libraries = libraries_.values();
  json.end_object().key("resourceTable").begin_object().field("length", libraries.size());
  json_column(json, "lib", libraries, position);
  json_column(json, "name", libraries, [&](const auto& library) { return string(library.first); });
  json_column(json, "host", libraries, [](const auto&) { return kJsonNull; });
  json_column(json, "type", libraries, [](const auto&) { return kLibraryResource; });
  json.end_object();
}

}  // namespace oprof
