#pragma once

#include "annotate/annotator.h"
#include "report/analysis/sources.h"
#include "report/opannotate/sampled_code.h"

namespace oprof {

// Each prints its listing, then warns of what is missing from it. They throw if that is all of it.
void list_source(const SampledCode& code, const ListingOptions& options, Annotator& annotator,
                 Sources& sources);
void list_assembly(const SampledCode& code, const ListingOptions& options, Annotator& annotator);

}  // namespace oprof
