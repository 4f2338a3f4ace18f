#include "libop/store/readings_codec.h"

namespace oprof {
namespace {

enum ReadingColumn {
  kOwnerPid,
  kOwnerStart,
  kOwnerEnd,
  kOwnerKilled,
  kOwnerName,
  kOwnerProgram,
  kOwnerCgroup,
  kOwnerReadings,
  kReadingTime,
  kReadingResident,
  kReadingSwapped,
  kReadingPeak,
  kTunableTime,
  kTunableName,
  kTunableValue,
  kReadingColumns,
};

constexpr std::uint64_t kStoredBytes = 1024;

}  // namespace

std::string pack_readings(const MachineReadings& readings) {
  std::vector<ColumnWriter> out(kReadingColumns);
  for (const ProcessMemory& process : readings.memory) {
    out[kOwnerPid].delta(process.pid);
    out[kOwnerStart].delta(process.start / kMicrosecond);
    out[kOwnerEnd].number(process.end / kMicrosecond);
    out[kOwnerKilled].number(process.oom_killed / kMicrosecond);
    out[kOwnerName].text(process.name);
    out[kOwnerProgram].text(process.program);
    out[kOwnerCgroup].text(process.cgroup);
    out[kOwnerReadings].number(process.readings.size());
    for (const MemoryReading& reading : process.readings) {
      out[kReadingTime].delta(reading.time / kMicrosecond);
      out[kReadingResident].delta(reading.resident / kStoredBytes);
      out[kReadingSwapped].delta(reading.swapped / kStoredBytes);
      out[kReadingPeak].difference(reading.peak / kStoredBytes, reading.resident / kStoredBytes);
    }
  }
  for (const Tunable& tunable : readings.tunables) {
    out[kTunableTime].delta(tunable.time / kMicrosecond);
    out[kTunableName].text(tunable.name);
    out[kTunableValue].text(tunable.value);
  }
  return pack_chunk(out);
}

MachineReadings unpack_readings(PackedChunk packed) {
  UnpackedChunk in(packed, kReadingColumns);
  MachineReadings readings;
  while (!in[kOwnerPid].at_end()) {
    ProcessMemory& process = readings.memory.emplace_back();
    process.pid = in[kOwnerPid].delta();
    process.start = checked_time(in[kOwnerStart].delta(), kMicrosecond);
    process.end = checked_time(in[kOwnerEnd].number(), kMicrosecond);
    process.oom_killed = checked_time(in[kOwnerKilled].number(), kMicrosecond);
    process.name = in[kOwnerName].text();
    process.program = in[kOwnerProgram].text();
    process.cgroup = in[kOwnerCgroup].text();
    for (std::uint64_t left = in[kOwnerReadings].number(); left != 0; --left) {
      const std::uint64_t resident = in[kReadingResident].delta();
      process.readings.push_back({checked_time(in[kReadingTime].delta(), kMicrosecond),
                                  resident * kStoredBytes,
                                  in[kReadingSwapped].delta() * kStoredBytes,
                                  in[kReadingPeak].difference(resident) * kStoredBytes});
    }
  }
  while (!in[kTunableTime].at_end()) {
    readings.tunables.push_back({.time = checked_time(in[kTunableTime].delta(), kMicrosecond),
                                 .name = std::string(in[kTunableName].text()),
                                 .value = std::string(in[kTunableValue].text())});
  }
  return readings;
}

}  // namespace oprof
