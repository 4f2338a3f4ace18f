#include "control/import/perf_events.h"
#include "control/import/perf_file.h"
#include "control/import/perf_survey.h"
#include "daemon/rings/records.h"
#include "tests/fuzz/targets.h"

namespace oprof::fuzz {

void perf_data(Bytes input) {
  const PerfFile file(input, "input");
  file.for_each_record([&](const perf_event_header&, Bytes record) {
    for (const PerfEventEntry& event : file.events()) {
      time_of(record, event.attr);
      id_of(record, event.attr);
      cpu_of(record, event.attr);
      decode_sample(record, event.attr);
    }
    decode_life(record);
    decode_comm(record);
    decode_mmap(record);
    decode_ksymbol(record);
    decode_lost(record);
  });
  describe_events(file);
  survey_perf_file(file, [](const std::string&) { return false; });
}

}  // namespace oprof::fuzz
