#include "daemon/recorder/wait_labels.h"

#include <fmt/format.h>

#include <optional>
#include <string>

#include "daemon/binaries/file_image.h"
#include "daemon/binaries/mapped_code.h"

namespace oprof {
namespace {

// Only code is known to be mapped, and a binary's variables lie above its code.
const Mapping* code_below_futex(const Sample& wait) {
  const Mapping* code = wait.wait->futex != 0 ? wait.space.below(wait.wait->futex) : nullptr;
  return code != nullptr && !code->code->anonymous ? code : nullptr;
}

std::optional<std::string> futex_variable(const Sample& wait) {
  const Mapping* code = code_below_futex(wait);
  const MappedCode::Findings* findings = code != nullptr ? code->code->findings() : nullptr;
  if (findings == nullptr || !findings->image) return std::nullopt;
  const ParsedBinary* binary = findings->image->latest().parsed();
  if (binary == nullptr) return std::nullopt;
  const std::uint64_t address =
      binary->address_of_mapping(code->file_offset, code->end - code->start) +
      (wait.wait->futex - code->start);
  const std::optional<NamedCode> variable = binary->variable_at(address);
  if (!variable) return std::nullopt;
  if (address == variable->start) return variable->name;
  return fmt::format("{}+{:#x}", variable->name, address - variable->start);
}

}  // namespace

bool WaitLabels::are_awaited(const Sample& wait) {
  const WaitDetail& detail = *wait.wait;
  if (detail.is_for_label) detail.stack_label->is_coming = true;
  if (detail.stack_label && !detail.stack_label->is_coming) return true;
  const Mapping* code = code_below_futex(wait);
  if (code == nullptr) return false;
  const MappedCode::Findings* findings = code->code->findings();
  if (findings == nullptr) return true;
  if (!findings->image || findings->image->latest().has(Loaded::kNames)) return false;
  findings->image->latest().load(Loaded::kNames, wait.raw.pid, code->start, code->end);
  return true;
}

void WaitLabels::keep_stack(const WaitDetail& owner, InternedSample stack, CatalogStream& catalog) {
  const auto [known, is_new] = stacks_.try_emplace({stack.callers, stack.leaf});
  if (is_new) known->second = catalog.add_stack({stack.callers, stack.leaf});
  *owner.stack_label = {owner.stack_label->key, /*is_coming=*/true, known->second, catalog_};
}

LabelId WaitLabels::intern(const Sample& wait, CatalogStream& catalog) const {
  Labels labels = wait.wait->labels;
  if (std::optional<std::string> name = futex_variable(wait)) labels.back().text = std::move(*name);
  if (const LabelStack* other = wait.wait->stack_label.get(); other && other->catalog == catalog_) {
    labels.emplace_back(other->key, "", other->stack);
  }
  return catalog.label(std::move(labels));
}

void WaitLabels::catalog_replaced() {
  ++catalog_;
  stacks_.clear();
}

}  // namespace oprof
