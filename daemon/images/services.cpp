#include "daemon/images/services.h"

#include <utility>

#include "daemon/runtimes/hotspot/hotspot_runtime.h"
#include "daemon/runtimes/jit/jit_runtime.h"
#include "daemon/runtimes/perl/perl.h"
#include "daemon/runtimes/php/php.h"
#include "daemon/runtimes/python/python.h"
#include "daemon/runtimes/ruby/ruby.h"
#include "daemon/runtimes/v8/v8.h"

namespace oprof {

OPROF_BPF_CODE(scripts)

ImageServices::ImageServices(ImageSettings settings)
    : workers(std::move(settings)),
      scripts(workers, scripts_code(), {kPython, kPhp, kRuby, kPerl, kJavaScript}) {
  files.tools().on_runtime = [this](FileImage& image) { scripts.notice_sampled(image); };
  runtimes.push_back(std::make_unique<HotSpotRuntime>(workers));
  runtimes.push_back(std::make_unique<JitRuntime>(workers, files.tools().finder));
}

}  // namespace oprof
