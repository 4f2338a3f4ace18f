#include "daemon/runtimes/capture/scripts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <utility>

#include "daemon/binaries/mapped_code.h"
#include "daemon/code/capture.h"
#include "daemon/code/proc_files.h"
#include "daemon/runtimes/capture/mixed_stack.h"
#include "libop/base/descriptors.h"
#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {
namespace {

// A script_capture up to its frames.
struct CaptureHead {
  static CaptureHead of(const RawSample& sample) {
    return ByteReader(sample.capture->script).read<CaptureHead>();
  }

  std::uint32_t kind;
  std::uint16_t language;
  std::uint16_t count;
  std::uint64_t interpreter_code;
};
static_assert(sizeof(CaptureHead) == offsetof(bpf::script_capture, frames));

// They last until this thread's next call.
std::span<const bpf::script_frame> captured_frames(const RawSample& sample) {
  thread_local std::vector<bpf::script_frame> frames;
  ByteReader capture(sample.capture->script);
  const auto head = capture.read<CaptureHead>();
  frames.resize(std::min<std::size_t>(head.count, capture.remaining() / sizeof(bpf::script_frame)));
  for (bpf::script_frame& frame : frames) frame = capture.read<bpf::script_frame>();
  return frames;
}

}  // namespace

Scripts::Language::Language(const ScriptLanguage& given, ImageWorkers& workers)
    : traits(given),
      unreadable(std::make_shared<RuntimeFunction>(
          RuntimeFunction::of_script(given.name, "[unreadable]", "", 0))),
      namer(given.make_namer != nullptr ? given.make_namer(workers, *this) : nullptr) {}

Image Scripts::Language::describe() const {
  return {.kind = ImageKind::kJit,
          .path = fmt::format("[{}]", traits.name),
          .names = NameSource::kJitMap};
}

Scripts::Scripts(ImageWorkers& workers, Bytes code, const std::vector<ScriptLanguage>& languages)
    : workers_(workers),
      may_capture_(!workers.settings().offline && !bpf_obstacle("")),
      program_(code) {
  for (const ScriptLanguage& language : languages) languages_.emplace_back(language, workers);
}

void Scripts::explain(const Error& error) {
  workers_.add_notice("Some scripts show only their interpreter's frames: " + error.describe());
}

std::shared_ptr<void> Scripts::follow(const BpfObject& object, const bpf_link* iterator) {
  try {
    return program_.follow(object, iterator);
  } catch (const Error& error) {
    explain(error);
    return nullptr;
  }
}

std::optional<Scripts::File> Scripts::recognise(const struct stat& status,
                                                const ParsedBinary& binary) const {
  for (const Language& language : languages_) {
    if (const std::optional<Interpreter> interpreter = language.traits.recognise(binary)) {
      return File::of(status, binary, language.traits, *interpreter);
    }
  }
  return std::nullopt;
}

const Scripts::Language* Scripts::likely_language(std::string_view path) const {
  const std::string_view name = base_name(path);
  const auto found = std::ranges::find_if(
      languages_, [&](const Language& language) { return language.traits.is_likely_file(name); });
  return may_capture_ && found != languages_.end() ? &*found : nullptr;
}

bool Scripts::expect(const std::string& command) {
  constexpr std::size_t kLongestFirstLine = 256;
  const std::string start =
      read_at(open_regular_file(find_program(command).value_or("")).get(), 0, kLongestFirstLine);
  std::vector<std::string_view> words;
  if (start.starts_with("#!")) words = split_words(split(start, '\n').front().substr(2));
  words.insert(words.begin(), command);
  const auto named = std::ranges::find_if(
      words, [&](std::string_view word) { return likely_language(word) != nullptr; });
  if (named == words.end()) return false;
  try {
    program_.add_language(likely_language(*named)->traits.number);
    const UniqueFd fd = open_regular_file(find_program(std::string(*named)).value_or(""));
    struct stat status {};
    if (fstat(fd.get(), &status) != 0) return false;
    const auto binary =
        workers_.helpers.read_binary(fd.get(), {.runtime_symbols_only = true}).parsed;
    if (const auto file = binary ? recognise(status, *binary) : std::nullopt)
      program_.add_file(*file);
    program_.update_followers();
  } catch (const Error&) {
    return false;  // The notice comes with its first sample.
  }
  return true;
}

void Scripts::notice(const MapRecord& record, const Mapping& mapping) {
  if (likely_language(record.path) == nullptr) return;
  const std::lock_guard lock(mutex_);
  sightings_.push_back({record.pid, mapping});
}

void Scripts::notice_sampled(FileImage& image) {
  if (workers_.settings().offline) return;
  const auto run = [this, held = image.shared_from_this()] {
    try {
      const ParsedBinary* binary = held->parsed();
      const std::optional<File> file =
          binary != nullptr ? recognise(held->status(), *binary) : std::nullopt;
      if (file) add_file(*file);
    } catch (const Error& error) {
      explain(error);
    }
  };
  workers_.prober.post({image.device(), run, {}});
}

void Scripts::dispatch() {
  std::unique_lock lock(mutex_);
  const std::vector<Sighting> sightings = std::exchange(sightings_, {});
  lock.unlock();
  for (const Sighting& sighting : sightings) post(sighting);
  const auto load_readers = [this] {
    try {
      program_.load_more_readers();
    } catch (const Error& error) {
      explain(error);
    }
  };
  if (program_.needs_more_readers()) workers_.prober.post({0, load_readers, [] {}});
  for (const Language& language : languages_) {
    if (language.namer) language.namer->dispatch();
  }
  const std::lock_guard codes_lock(codes_mutex_);
  read_descriptions();
  for (const ScriptCodes::WantedSource& source : codes_.take_wanted_sources()) post(source);
}

void Scripts::post(const ScriptCodes::WantedSource& source) {
  const auto settle = [this, source](std::string_view text) {
    const ScriptDefinitions definitions = source.language->find_definitions(text);
    const std::lock_guard lock(codes_mutex_);
    source.settle(definitions);
  };
  workers_.prober.post({source.pid,
                        [settle, source] { settle(read_process_source(source.pid, source.file)); },
                        [settle] { settle(""); }});
}

// By way of the finder's queue, where its file is being sought.
void Scripts::post(const Sighting& sighting) {
  const auto pass_on = [this, sighting] {
    if (sighting.mapping.code->findings() == nullptr) {
      const std::lock_guard lock(mutex_);
      sightings_.push_back(sighting);
    } else {
      workers_.prober.post({sighting.pid, [this, sighting] { look_at(sighting); }, [] {}});
    }
  };
  workers_.finder.post({0, pass_on, [] {}});
}

void Scripts::look_at(const Sighting& sighting) {
  constexpr std::size_t kMostFiles = 256;
  FileImage& image = *sighting.mapping.code->findings()->image;
  const struct stat& status = image.status();
  const std::tuple key(status.st_dev, status.st_ino, status.st_size, wall_time_of(status.st_ctim));
  std::unique_lock lock(mutex_);
  const auto known = files_.find(key);
  std::optional<File> file = known != files_.end() ? known->second : std::nullopt;
  if (known == files_.end()) {
    lock.unlock();
    const std::unique_ptr<ParsedBinary> binary = image.read_runtime_symbols();
    if (!binary) return;
    lock.lock();
    if (files_.size() == kMostFiles) files_.clear();
    std::optional<File>& entry = files_[key];  // It stays empty if the next line throws.
    file = entry = recognise(status, *binary);
  }
  lock.unlock();
  if (!file) return;
  add_file(*file);
  program_.add_process(sighting.pid, sighting.mapping, *file);
}

void Scripts::add_file(const File& file) {
  program_.add_file(file);
  if (!program_.followers_need_readers()) return;
  const auto update = [this] {
    try {
      program_.update_followers();
    } catch (const Error& error) {
      explain(error);
    }
  };
  workers_.reloader.post({0, update, {}});
}

void Scripts::forget_unused() {
  const std::lock_guard lock(codes_mutex_);
  codes_.forget_old(monotonic_now());
  for (const Language& language : languages_) {
    if (language.namer) language.namer->forget_old(monotonic_now());
  }
}

Scripts::Language* Scripts::language_of(unsigned number) {
  const auto found = std::ranges::find_if(
      languages_, [&](const Language& language) { return language.traits.number == number; });
  return found != languages_.end() ? &*found : nullptr;
}

void Scripts::read_descriptions() {
  program_.read_descriptions([this](Bytes record) {
    const Language* language =
        language_of(ByteReader(record).read<bpf::code_description>().language);
    if (language == nullptr) return;
    if (language->namer) return language->namer->add_description(record, monotonic_now());
    codes_.add(record, language->traits, monotonic_now());
  });
}

std::uint64_t Scripts::interpreter_code(const RawSample& sample) {
  return CaptureHead::of(sample).interpreter_code;
}

std::span<const Rule> Scripts::compiled_rules(const RawSample& sample,
                                              const ParsedBinary& interpreter,
                                              const MappedCode& memory) {
  const Language* language = language_of(CaptureHead::of(sample).language);
  if (language == nullptr || language->traits.compiled_rules == nullptr) return {};
  return language->traits.compiled_rules(interpreter, memory);
}

bool Scripts::keeps_frame_pointers(const RawSample& sample) {
  const Language* language = language_of(CaptureHead::of(sample).language);
  return language != nullptr && language->traits.keeps_frame_pointers;
}

void Scripts::prepare(const RawSample& sample) {
  const Language* language = language_of(CaptureHead::of(sample).language);
  if (language == nullptr || !language->namer) return;
  const std::lock_guard lock(codes_mutex_);
  read_descriptions();
  language->namer->prepare(sample, captured_frames(sample));
}

bool Scripts::name(const RawSample& sample, const Frame& interpreter, Frames& stack,
                   bool may_wait) {
  Language* language = language_of(CaptureHead::of(sample).language);
  if (language == nullptr || sample.stack_depth == 0) return true;
  const std::span<const bpf::script_frame> frames = captured_frames(sample);
  std::unique_lock lock(codes_mutex_);
  read_descriptions();
  if (language->namer) return language->namer->name(sample, frames, stack, may_wait);
  if (codes_.has_lacked_scopes()) {
    const auto awaits_source = [&](const bpf::script_frame& frame) {
      return codes_.awaits_source(frame, sample.pid, language->traits);
    };
    if (std::ranges::count_if(frames, awaits_source) != 0 && may_wait) return false;
  }

  thread_local std::vector<CapturedFrame> script;
  script.clear();
  for (const bpf::script_frame& captured : frames) {
    FrameName name = codes_.name_of(captured);
    if (!name.function) name.function = language->unreadable;
    script.push_back({{language, name.function->address_of(name.line)},
                      captured.stack_offset,
                      captured.code != 0});
    stack.name(script.back().frame, std::move(name));
  }
  lock.unlock();
  mix_script_frames(script, {language->traits.loop, interpreter}, sample.stack_depth, stack);
  return true;
}

}  // namespace oprof
