#include "daemon/runtimes/capture/scripts.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <utility>

#include "daemon/binaries/mapped_code.h"
#include "daemon/code/capture.h"
#include "daemon/runtimes/capture/mixed_stack.h"
#include "libop/base/descriptors.h"
#include "libop/base/files.h"
#include "libop/base/text.h"

namespace oprof {

Scripts::Language::Language(const ScriptLanguage& given)
    : traits(given),
      unreadable(std::make_shared<RuntimeFunction>(
          RuntimeFunction::of_script(given.name, "[unreadable]", "", 0))) {}

Image Scripts::Language::describe() const {
  return {.kind = ImageKind::kJit,
          .path = fmt::format("[{}]", traits.name),
          .names = NameSource::kJitMap};
}

Scripts::Scripts(ImageWorkers& workers, Bytes code, const std::vector<ScriptLanguage>& languages)
    : workers_(workers),
      code_(code),
      may_capture_(!workers.settings().offline && !bpf_obstacle("")) {
  for (const ScriptLanguage& language : languages) languages_.emplace_back(language);
}

CaptureProgram& Scripts::program() {
  const std::lock_guard lock(loading_mutex_);
  if (load_failure_) throw Error(*load_failure_);
  if (program_) return *program_;
  try {
    program_.emplace(code_);
  } catch (const Error& error) {
    load_failure_ = error;
    throw;
  }
  loaded_ = true;
  return *program_;
}

void Scripts::share_maps_with(BpfObject& other) {
  try {
    program().share_maps_with(other);
  } catch (const Error&) {
    return;  // Its own maps stay empty. The notice comes if an interpreter does.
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

bool Scripts::is_likely(std::string_view path) const {
  return may_capture_ && std::ranges::any_of(languages_, [&](const Language& language) {
           return language.traits.is_likely_file(base_name(path));
         });
}

bool Scripts::expect(const std::string& command) {
  constexpr std::size_t kLongestFirstLine = 256;
  const std::string start =
      read_at(open_regular_file(find_program(command).value_or("")).get(), 0, kLongestFirstLine);
  std::vector<std::string_view> words;
  if (start.starts_with("#!")) words = split_words(split(start, '\n').front().substr(2));
  words.insert(words.begin(), command);
  const auto named =
      std::ranges::find_if(words, [&](std::string_view word) { return is_likely(word); });
  if (named == words.end()) return false;
  try {
    const CaptureProgram& loaded = program();
    const UniqueFd fd = open_regular_file(find_program(std::string(*named)).value_or(""));
    struct stat status {};
    if (fstat(fd.get(), &status) != 0) return false;
    const auto binary =
        workers_.helpers.read_binary(fd.get(), {.runtime_symbols_only = true}).parsed;
    if (const auto file = binary ? recognise(status, *binary) : std::nullopt)
      loaded.add_file(*file);
  } catch (const Error&) {
    return false;  // The notice comes with its first sample.
  }
  return true;
}

void Scripts::notice(const MapRecord& record, const Mapping& mapping) {
  if (!is_likely(record.path)) return;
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
      if (file) program().add_file(*file);
    } catch (const Error& error) {
      workers_.add_notice("Some scripts show only their interpreter's frames: " + error.describe());
    }
  };
  workers_.prober.post({image.device(), run, {}});
}

void Scripts::dispatch() {
  std::unique_lock lock(mutex_);
  const std::vector<Sighting> sightings = std::exchange(sightings_, {});
  lock.unlock();
  for (const Sighting& sighting : sightings) post(sighting);
  if (!loaded_) return;
  const std::lock_guard codes_lock(codes_mutex_);
  read_descriptions();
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
  const std::tuple key(image.device(), image.status().st_ino, wall_time_of(image.status().st_ctim));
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
    file = entry = recognise(image.status(), *binary);
  }
  lock.unlock();
  if (!file) return;
  program().add_file(*file);
  program().add_process(sighting.pid, sighting.mapping, *file);
}

void Scripts::forget_unused() {
  const std::lock_guard lock(codes_mutex_);
  codes_.forget_old(monotonic_now());
}

Scripts::Language* Scripts::language_of(unsigned number) {
  const auto found = std::ranges::find_if(
      languages_, [&](const Language& language) { return language.traits.number == number; });
  return found != languages_.end() ? &*found : nullptr;
}

void Scripts::read_descriptions() {
  if (!loaded_) return;
  program_->read_descriptions([this](Bytes record) {
    if (const Language* language =
            language_of(ByteReader(record).read<bpf::code_description>().language)) {
      codes_.add(record, language->traits, monotonic_now());
    }
  });
}

void Scripts::name(const RawSample& sample, Frames& stack) {
  ByteReader capture(sample.capture->script);
  capture.skip(offsetof(bpf::script_capture, language));
  Language* language = language_of(capture.read<__u16>());
  const auto count = capture.read<__u16>();
  if (language == nullptr || count * sizeof(bpf::script_frame) > capture.remaining()) return;

  thread_local std::vector<CapturedFrame> script;
  script.clear();
  std::unique_lock lock(codes_mutex_);
  read_descriptions();
  while (script.size() < count) {
    const auto captured = capture.read<bpf::script_frame>();
    FrameName name = codes_.name_of(captured);
    if (!name.function) name.function = language->unreadable;
    script.push_back({{language, name.function->address_of(name.line)}, captured.stack_offset});
    stack.name(script.back().frame, std::move(name));
  }
  lock.unlock();
  mix_script_frames(script, sample.stack_depth, stack);
}

}  // namespace oprof
