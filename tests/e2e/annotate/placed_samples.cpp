#include "tests/e2e/annotate/placed_samples.h"

#include "libop/base/file_streams.h"
#include "libop/store/session_writer.h"
#include "tests/unit/toolchain/toolchain.h"

namespace oprof::test {

PlacedSamples::PlacedSamples(const std::string& binary, const std::vector<Placed>& samples,
                             const Placement& placement) {
  const std::uint64_t shift = placement.kernel_shift;
  Image image = image_of(binary);
  image.modified = wall_now();
  image.owner_uid = placement.owner_uid;
  if (shift == 0) {
    copy_file(binary, path() + "/images/" + image.content_id);
  } else {
    image = {.kind = ImageKind::kKernel,
             .path = "kallsyms",
             .build_id = image.build_id,
             .text_start = functions_by_nm(binary).at("_text").start + shift,
             .names = NameSource::kKallsyms};
  }
  CatalogBuilder names;
  for (const Event& event : placement.events) names.event(event);
  const ImageId id = names.image(image);
  const SymbolTable table(ElfFile::open(binary));
  const auto locate = [&](std::uint64_t address) {
    const std::optional<FunctionSymbol> found = table.find(address);
    return names.location(
        {id, found ? names.symbol(id, found->start + shift, found->size, found->name) : kNoSymbol,
         address + shift});
  };

  const WallTime start = round_down(wall_now(), kSecond) - kMinute;
  Slice slice{.range = {start, start + kSecond}};
  slice.losses = placement.losses;
  CountTable counts(slice.tasks, slice.counts);
  for (const Placed& placed : samples) {
    StackId callers = stack_root(StackEnd::kWhole);
    for (const std::uint64_t caller : placed.callers)
      callers = names.stack(callers, locate(caller));
    counts.add({.event = placed.event,
                .task = counts.task({.pid = 100, .tid = placed.tid, .application = id}),
                .cpu = 0,
                .leaf = locate(placed.address),
                .callers = callers,
                .time = start,
                .samples = placed.samples,
                .weight = placed.samples * placement.events[placed.event].count});
  }
  SessionWriter(path() + "/samples/current", {.separation = placement.separation})
      .commit(names.catalog(), slice, false);
}

}  // namespace oprof::test
