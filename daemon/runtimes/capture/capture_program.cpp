#include "daemon/runtimes/capture/capture_program.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "daemon/code/proc_files.h"
#include "libop/base/process_stat.h"

namespace oprof {
namespace {

constexpr const char* kLanguagesSection = ".rodata.scripts";
constexpr std::pair<const char*, std::uint32_t> kScriptMaps[] = {
    {"script_files", 1024},
    {"script_programs", 8192},
    {"script_known", bpf::kDescribedBuckets},
    {"script_threads", bpf::kKnownThreads}};
constexpr const char* kScriptRing = "script_ring";
constexpr std::uint32_t kRingBytesPerCpu = 256 << 10;

Bytes as_constants(const std::uint32_t& languages) {
  return std::as_bytes(std::span(&languages, 1));
}

}  // namespace

CaptureProgram::File CaptureProgram::File::of(const struct stat& status, const ParsedBinary& binary,
                                              const ScriptLanguage& language,
                                              const Interpreter& interpreter) {
  File file{{static_cast<__u32>(status.st_ino), static_cast<__u32>(status.st_size)},
            {.state_from_text = interpreter.state - binary.text_address(),
             .text_offset = binary.text_offset(),
             .page_size = static_cast<__u32>(sysconf(_SC_PAGESIZE)),
             .language = language.number}};
  std::ranges::copy(interpreter.layout, file.interpreter.layout);
  return file;
}

void CaptureProgram::load_for_samples(unsigned language) {
  if (const std::optional<Error> obstacle = bpf_obstacle("script frames")) throw Error(*obstacle);
  if (!hook_) hook_ = SampleHook::shared();
  if (!hook_) {
    throw Error("cannot record script frames: the kernel does not let BPF run at each sample",
                "use Linux 5.17 or later, built with CONFIG_DEBUG_INFO_BTF, as root outside any "
                "user namespace");
  }
  // Waits need the maps too, and those come with the first program.
  const unsigned kinds = std::max<unsigned>(hook_->kinds_attached(), SampleHook::kTimers);
  for (const SampleHook::Kind kind : {SampleHook::kTimers, SampleHook::kOtherEvents}) {
    if ((kinds & kind) != 0 && (readers_[kind] >> language & 1) == 0) load_reader(language, kind);
  }
}

void CaptureProgram::load_reader(unsigned language, SampleHook::Kind kind) {
  auto object = std::make_unique<BpfObject>("script frames", code_, /*core_types=*/true);
  const std::string_view word = kind == SampleHook::kTimers ? "timer" : "event";
  const std::string name = fmt::format("oprof_{}_{}", language, word);
  object->load_only(name);
  if (object_) {
    object->share_maps(*object_);
  } else {
    const std::uint32_t cpus = possible_cpu_count();
    for (const auto& [map, entries] : kScriptMaps) object->resize_map(map, entries);
    object->resize_map(kScriptRing, std::clamp(std::bit_ceil(cpus), 2U, 8U) * kRingBytesPerCpu);
    object->resize_map("scratches", 2 * cpus);
    object->use_ring(kScriptRing);
    hook_->lend_maps(*object);
  }
  object->load();
  const int program = object->program_fd(name.c_str());
  object->set_descriptor(fmt::format("{}_readers", word).c_str(), language, program);
  if (readers_[kind] == 0) hook_->chain(kind, program);
  readers_[kind] |= 1U << language;
  if (object_) return;
  object_ = std::move(object);
  loaded_ = true;
}

bool CaptureProgram::needs_more_readers() {
  const unsigned kinds = loaded_ ? hook_->kinds_attached() : 0;
  return kinds_seen_.exchange(kinds) != kinds;
}

void CaptureProgram::load_more_readers() {
  const std::lock_guard lock(mutex_);
  for (unsigned language = 0; language < bpf::kLanguageCount; ++language) {
    if ((languages_ >> language & 1) != 0) load_for_samples(language);
  }
}

bool CaptureProgram::followers_need_readers() {
  const std::uint32_t languages = languages_;
  return languages_seen_.exchange(languages) != languages;
}

void CaptureProgram::update_followers() {
  const std::lock_guard lock(followers_mutex_);
  for (Follower& follower : followers_) update(follower);
}

void CaptureProgram::update(Follower& follower) const {
  const std::uint32_t languages = languages_;
  if (std::exchange(follower.languages, languages) == languages) return;
  const auto copy = follower.object->with_constants(as_constants(languages), kLanguagesSection);
  for (const auto& [map, entries] : kScriptMaps) copy->share_map(map, object_->map_fd(map));
  copy->share_map(kScriptRing, object_->map_fd(kScriptRing));
  copy->take_over(follower.iterator);
}

void CaptureProgram::add_language(unsigned language) {
  const std::lock_guard lock(mutex_);
  if ((languages_ >> language & 1) != 0) return;
  if (const auto failure = failures_.find(language); failure != failures_.end()) {
    throw Error(failure->second);
  }
  try {
    load_for_samples(language);
    languages_ |= 1U << language;
  } catch (const Error& error) {
    failures_.emplace(language, error);
    throw;
  }
}

std::shared_ptr<void> CaptureProgram::follow(const BpfObject& object, const bpf_link* iterator) {
  const std::lock_guard lock(followers_mutex_);
  Follower follower{&object, iterator};
  update(follower);
  const auto place = followers_.insert(followers_.end(), follower);
  return {&*place, [this, place](void*) {
            const std::lock_guard later_lock(followers_mutex_);
            followers_.erase(place);
          }};
}

void CaptureProgram::add_file(const File& file) {
  add_language(file.interpreter.language);
  object_->set("script_files", &file.key, &file.interpreter);
}

void CaptureProgram::add_process(std::uint32_t pid, const Mapping& mapping,
                                 const File& file) const {
  // V8 maps a part of its code a second time, elsewhere.
  if (mapping.file_offset > file.interpreter.text_offset) return;
  const std::optional<std::string> directory = live_thread_directory(pid);
  const std::optional<ProcessStat> status =
      directory ? read_process_stat(*directory) : std::nullopt;
  if (!status || status->text_start == 0) return;
  const bpf::program_key key{status->text_start, status->text_end, status->stack_start};
  const std::uint64_t text = mapping.start - mapping.file_offset + file.interpreter.text_offset;
  const bpf::program program{file.key, text + file.interpreter.state_from_text};
  object_->set("script_programs", &key, &program);
}

void CaptureProgram::read_descriptions(const BpfObject::RingVisitor& visit) {
  if (loaded_) object_->read_ring(visit);
}

}  // namespace oprof
