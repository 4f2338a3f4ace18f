#include <algorithm>

#include "annotate/call_sites.h"
#include "libop/base/console.h"
#include "libop/base/text.h"
#include "libop/fleet/fleet_source.h"
#include "libop/present/damage.h"
#include "libop/present/header.h"
#include "report/analysis/own_code.h"
#include "report/opannotate/listings.h"

namespace oprof {
namespace {

void credit_own_code(Profile& profile, Sources& sources) {
  if (std::ranges::none_of(profile.counts, has_stack)) {
    warn(
        "this profile has no stacks, so only inlined code can be credited to its caller; record "
        "with operf -g");
  }
  const std::vector<bool> own = find_own_code(profile, sources);
  keep_own_code(profile, sources, own, false);
  const std::size_t dropped =
      std::erase_if(profile.counts, [&](const Count& count) { return !own[count.leaf]; });
  if (profile.counts.empty()) {
    throw Error("no sample has a frame in the program's own source",
                "leave out --own-code, or select the program");
  }
  if (dropped != 0)
    add_notice(profile.notices, "samples with no frame in the program's own source are left out");
}

int annotate(const ListingOptions& options) {
  const auto source = open_source(options.specification, options.read);
  Profile profile =
      load_by_call_site(*source, options.specification, detail_for(options, source->separation()),
                        options.call_sites);

  AnnotatorOptions setup = AnnotatorOptions::of(profile, options.read);
  setup.sources.search_dirs = options.search_dirs;
  setup.sources.base_dirs = options.base_dirs;
  setup.demangling = options.demangling;
  setup.disassembler_options = join(options.disassembler_options, ",");
  Annotator annotator(std::move(setup));
  Sources sources(profile, annotator.finder());
  if (options.own_code) credit_own_code(profile, sources);
  const SampledCode code = select_code(profile, options);
  if (options.assembly) {
    list_assembly(code, options, annotator);
  } else {
    list_source(code, options, annotator, sources);
  }
  if (const auto warning = few_samples_warning(profile, scales_of(profile))) warn(*warning);
  return report_damage(profile.damage);
}

}  // namespace
}  // namespace oprof

int main(int argc, char** argv) {
  return oprof::run_program("opannotate", [&] {
    const auto options = oprof::parse_listing_options(argc, argv);
    return options ? oprof::annotate(*options) : 0;
  });
}
