#include "report/html/page.h"

#include <zlib.h>

#include <algorithm>

#include "embedded_page.inc"
#include "libop/base/console.h"
#include "libop/base/text.h"
#include "report/html/page_data.h"
#include "report/html/page_model.h"
#include "report/html/pruning.h"
#include "report/html/trace_data.h"

namespace oprof {
namespace {

std::string deflated(const std::string& text) {
  constexpr int kLevel = 4;
  uLongf size = compressBound(text.size());
  std::string packed(size, '\0');
  if (compress2(reinterpret_cast<Bytef*>(packed.data()), &size,
                reinterpret_cast<const Bytef*>(text.data()), text.size(), kLevel) != Z_OK) {
    throw Error("cannot compress the page's data: out of memory");
  }
  packed.resize(size);
  return packed;
}

void append_base64(std::string& out, std::string_view bytes) {
  constexpr std::string_view kDigits =
      "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  for (std::size_t at = 0; at < bytes.size(); at += 3) {
    const std::string_view group = bytes.substr(at, 3);
    std::uint32_t bits = 0;
    for (std::size_t byte = 0; byte < group.size(); ++byte) {
      bits |= std::uint32_t{static_cast<unsigned char>(group[byte])} << (16 - 8 * byte);
    }
    for (std::size_t digit = 0; digit < 4; ++digit) {
      out += digit <= group.size() ? kDigits[(bits >> (18 - 6 * digit)) & 63] : '=';
    }
  }
}

// Keeping every thread apart over hours takes gigabytes, only for pruning to merge them again.
bool is_long(TimeRange range) { return range.length() > 2 * kHour; }

bool lacks_threads(const Profile* profile) {
  return (is_long(profile->range()) || profile->host_time != 0) &&
         std::all_of(profile->tasks.begin(), profile->tasks.end(),
                     [](const Task& task) { return task.pid == 0; });
}

}  // namespace

Page html_page(const std::vector<const Profile*>& profiles, const PageOptions& options) {
  page::Model model = page::build_model(profiles, options);
  page::prune(model, options.data_budget - page::trace_bytes(options));
  if (std::any_of(profiles.begin(), profiles.end(), lacks_threads)) {
    model.pruning.emplace_back(
        profiles.back()->host_time != 0
            ? "Processes, threads and CPUs are summed, but for a chosen host over up to two hours."
            : "Over more than two hours, processes, threads and CPUs are summed.");
  }
  if (!model.pruning.empty()) {
    model.pruning.emplace_back("For full detail, select a shorter time or fewer programs.");
    if (!options.read.quiet) note("The page is pruned to stay small. " + join(model.pruning, " "));
  }
  if (!options.read.quiet) {
    for (const std::string& path : model.sources) note("Source file: " + path);
  }
  std::string html = options.only_data ? "" : kPageBeforeProfile;
  append_base64(html, deflated(page::to_json(model, options)));
  if (!options.only_data) html += kPageAfterProfile;
  return {std::move(html), model.readers};
}

Detail page_detail(TimeRange stored_range) {
  Detail detail = is_long(stored_range) ? Detail{.stacks = true} : Detail::everything();
  detail.objects = detail.causes = detail.tunables = true;
  detail.long_waits = detail.surroundings = detail.threads;
  detail.cpu_time = false;  // The page charts each event in its own unit.
  detail.time_step = page::time_step_for(stored_range.length());
  return detail;
}

}  // namespace oprof
