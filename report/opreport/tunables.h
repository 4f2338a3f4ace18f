#pragma once

#include "report/opreport/records.h"

namespace oprof {

// --tunables { A } { B }, which needs no samples.
void write_tunable_differences(const Profile& baseline, const Profile& changed,
                               const ReportOptions& options, ReportOutput& out);

// What any other comparison says of them, in its header or among JSON's fields.
void note_tunable_differences(const Profile& baseline, const Profile& changed, ReportOutput& out);
void describe_tunable_differences(const Profile& baseline, const Profile& changed,
                                  JsonWriter& json);

}  // namespace oprof
