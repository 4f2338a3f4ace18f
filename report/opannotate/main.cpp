#include "annotate/call_sites.h"
#include "libop/base/console.h"
#include "libop/base/text.h"
#include "libop/present/damage.h"
#include "libop/present/header.h"
#include "report/opannotate/listings.h"

namespace oprof {
namespace {

int annotate(const ListingOptions& options) {
  const ProfileSource source = open_profiles(options.specification, options.read);
  const Profile profile = load_by_call_site(
      source, options.specification, detail_for(options, source.separation()), options.call_sites);
  const SampledCode code = select_code(profile, options);

  AnnotatorOptions setup = AnnotatorOptions::of(profile, options.read);
  setup.sources.search_dirs = options.search_dirs;
  setup.sources.base_dirs = options.base_dirs;
  setup.demangling = options.demangling;
  setup.disassembler_options = join(options.disassembler_options, ",");
  Annotator annotator(std::move(setup));
  if (options.assembly) {
    list_assembly(code, options, annotator);
  } else {
    list_source(code, options, annotator);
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
