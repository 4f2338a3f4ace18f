#include "libop/fleet/names.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <tuple>
#include <utility>

#include "libop/fleet/tables.h"
#include "libop/image/content_id.h"
#include "libop/query/loading.h"
#include "libop/store/row_codec.h"
#include "libop/store/schema.h"

namespace oprof {
namespace {

// Stacks share their outer frames in runs of this many. A run refers to the one before, and then
// to its frames.
constexpr std::size_t kFramesPerName = 16;
constexpr int kMostRequests = 32;

NameId id_of_name(NameKind kind, std::string_view data) {
  return std::max<NameId>(hash_of_content(data, static_cast<std::uint64_t>(kind)), kStackRoots);
}

// Each boot puts the kernel and its modules elsewhere. Moved to one place, their stacks are the
// same on all hosts, and tell nobody where a host's kernel is. A kernel moves by whole 2 MiB.
std::uint64_t kernel_move(const Image& image) {
  if (image.text_start == 0) return 0;
  if (image.kind == ImageKind::kModule) return 0xffffffffc0000000 - image.text_start;
  return image.kind == ImageKind::kKernel ? 0xffffffff81000000 - (image.text_start >> 21 << 21) : 0;
}

// A whole run also refers to the earlier runs of its group, and to the last of each earlier group.
// So a reader gets 4,096 frames in 4 requests, and not in 256. `runs` starts with the root.
void add_shortcuts(const std::vector<NameId>& runs, std::vector<NameId>& references) {
  constexpr std::size_t kRunsPerGroup = 16;
  const std::size_t group_start = (runs.size() - 1) / kRunsPerGroup * kRunsPerGroup;
  for (std::size_t at = 1; at + 1 < runs.size(); ++at) {
    if (at > group_start || at % kRunsPerGroup == 0) references.push_back(runs[at]);
  }
}

template <typename Make>
NameId make_once(NameId& known, Make make) {
  if (known == 0) known = make();
  return known;
}

template <typename... Fields>
void get_fields(ColumnReader& reader, Fields&... fields) {
  (get_field(reader, fields), ...);
}

}  // namespace

std::uint64_t hash_of_content(std::string_view bytes, std::uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

NameWriter::NameWriter(const Catalog& catalog, NewNames& names)
    : catalog_(catalog),
      names_(names),
      events_(catalog.events.size()),
      images_(catalog.images.size()),
      symbols_(catalog.symbols.size()),
      locations_(catalog.locations.size()),
      stacks_(catalog.stacks.size()),
      cgroups_(catalog.strings.size()) {}

template <typename... Fields>
NameId NameWriter::add(NameKind kind, const std::vector<NameId>& references,
                       const Fields&... fields) {
  std::string data;
  append_leb128(data, references.size());
  data += text_of(std::as_bytes(std::span(references)));
  if constexpr (sizeof...(fields) != 0) {
    ColumnWriter column;
    (put_field(column, fields), ...);
    data += column.bytes();
  }
  const NameId id = id_of_name(kind, data);
  if (names_.known.insert(id).second) {
    names_.rows.set("period", names_.period).set("kind", static_cast<std::uint8_t>(kind));
    names_.rows.set("id", id).set("data", data).end_row();
  }
  return id;
}

NameId NameWriter::event(EventId id) {
  return make_once(events_[id], [&] {
    return std::apply(
        [&](const auto&... fields) { return add(NameKind::kEvent, {}, id, fields...); },
        event_fields(catalog_.events[id]));
  });
}

NameId NameWriter::image(ImageId id) {
  if (id == kUnmappedImage) return 0;
  return make_once(images_[id], [&] {
    Image shared = catalog_.images[id];
    shared.text_start += kernel_move(shared);
    shared.owner_uid = kUnknownOwner;
    return std::apply([&](const auto&... fields) { return add(NameKind::kImage, {}, fields...); },
                      image_fields(shared));
  });
}

NameId NameWriter::symbol(SymbolId id) {
  if (id == kNoSymbol) return 0;
  return make_once(symbols_[id], [&] {
    const Symbol& it = catalog_.symbols[id];
    const Definition& written = it.definition;
    const std::vector<std::string>& strings = catalog_.strings;
    return add(NameKind::kSymbol, {image(it.image)},
               it.start + kernel_move(catalog_.images[it.image]), it.size, it.name,
               strings[written.language], strings[written.file], written.first_line,
               strings[written.code], written.inlined);
  });
}

NameId NameWriter::location(LocationId id) {
  if (id == kUnmappedLocation) return 0;
  return make_once(locations_[id], [&] {
    const Location& it = catalog_.locations[id];
    return add(NameKind::kLocation, {image(it.image), symbol(it.symbol), location(it.native)},
               it.address + kernel_move(catalog_.images[it.image]), it.line);
  });
}

NameId NameWriter::stack(StackId id) {
  if (id < kStackRoots) return id;
  if (stacks_[id] != 0) return stacks_[id];
  path_.clear();
  for (; id >= kStackRoots; id = catalog_.stacks[id].parent) path_.push_back(id);
  std::vector<NameId> runs = {id};
  for (std::size_t left = path_.size(); left != 0;) {
    const std::size_t rest = left - std::min(left, kFramesPerName);
    runs.push_back(make_once(stacks_[path_[rest]], [&] {
      std::vector<NameId> references(1 + left - rest, runs.back());
      for (std::size_t at = 1; at < references.size(); ++at)
        references[at] = location(catalog_.stacks[path_[left - at]].location);
      if (left - rest == kFramesPerName) add_shortcuts(runs, references);
      return add(NameKind::kStack, references);
    }));
    left = rest;
  }
  return runs.back();
}

NameId NameWriter::cgroup(StringId id) {
  if (id == kEmptyString) return 0;
  return make_once(cgroups_[id], [&] { return add(NameKind::kCgroup, {}, catalog_.strings[id]); });
}

NameId NameWriter::labels(const Labels& labels) {
  if (labels.empty()) return 0;
  std::vector<NameId> stacks;
  stacks.reserve(labels.size());
  ColumnWriter texts;
  for (const Label& label : labels) {
    stacks.push_back(stack(label.stack));
    texts.text(label.key);
    texts.text(label.text);
  }
  return add(NameKind::kLabels, stacks, std::string(texts.bytes()));
}

NameId NameWriter::all_labels(LabelId id) {
  const auto [known, is_new] = labels_.try_emplace(id);
  auto& [kept, all] = known->second;
  if (is_new) {
    Labels some = catalog_.labels[id];
    if (std::erase_if(some, [](const Label& label) { return !is_kept(label, {}); }) != 0)
      all = labels(catalog_.labels[id]);
    kept = labels(some);
  }
  return all;
}

NameId NameWriter::context(const Task& task, LabelId label) {
  all_labels(label);
  return make_once(contexts_[{task.application, task.comm, labels_[label].first}], [&] {
    return add(NameKind::kContext, {image(task.application), labels_[label].first},
               catalog_.strings[task.comm]);
  });
}

NameReader::NameReader(ClickHouse& server, TimeRange time, CatalogBuilder& catalog)
    : server_(server), catalog_(catalog) {
  periods_.add(
      fmt::format("period >= {} AND period <= {}", period_of(time.begin), period_of(time.end - 1)));
}

void NameReader::select(const Where& where, const std::function<void(NameId, const Name&)>& visit) {
  server_.select(
      fmt::format("SELECT kind, id, data FROM {} WHERE {}", server_.table("names"), where.sql()),
      where, [&](AnswerRow& row) {
        const auto kind = static_cast<NameKind>(row.number());
        const NameId id = row.number();
        const std::string_view data = row.text();
        Name& name = entry(id);
        if (name.found || id_of_name(kind, data) != id) return;
        ByteReader reader(bytes_of(data));
        name = {.id = id,
                .kind = kind,
                .references = std::vector<NameId>(std::min(reader.uleb128(), data.size())),
                .found = true,
                .sought = true};
        for (NameId& reference : name.references) reference = reader.read<NameId>();
        name.fields = data.substr(reader.position());
        visit(id, name);
      });
}

std::vector<NameReader::NumberedEvent> NameReader::events() {
  std::vector<NumberedEvent> events;
  select(periods_.with("kind = 0"), [&](NameId id, const Name& name) {
    NumberedEvent& it = events.emplace_back(NumberedEvent{.id = id});
    ColumnReader reader(bytes_of(name.fields));
    std::apply([&](auto&... fields) { get_fields(reader, it.position, fields...); },
               event_fields(it.event));
    if (it.event.kind > kLastEventKind || it.event.measure.unit > kLastUnit)
      throw Error("a newer oprof has shipped the event " + it.event.name, "upgrade oprof");
  });
  std::ranges::sort(events, {}, [](const NumberedEvent& it) {
    return std::tie(it.position, it.event.name, it.id);
  });
  return events;
}

void NameReader::fetch(std::vector<NameId> ids) {
  for (int request = 0; request < kMostRequests; ++request) {
    std::erase_if(
        ids, [&](NameId id) { return id < kStackRoots || std::exchange(entry(id).sought, true); });
    if (ids.empty()) return;
    Where where = periods_;
    where.add(where.among({"id"}, ids));
    missing_ += std::exchange(ids, {}).size();
    select(where, [&](NameId, const Name& name) {
      --missing_;
      ids.insert(ids.end(), name.references.begin(), name.references.end());
    });
  }
}

NameReader::Name& NameReader::entry(NameId id) {
  const auto fresh = static_cast<std::uint32_t>(names_.size());
  const std::uint32_t place = index_.find_or_add(
      mix_hash(id), fresh, [&](std::uint32_t known) { return names_[known].id == id; });
  return place == fresh ? names_.emplace_back(Name{id}) : names_[place];
}

NameReader::Name* NameReader::find(NameId id, NameKind kind, std::size_t fewest_references) {
  Name& name = entry(id);
  return name.found && name.kind == kind && name.references.size() >= fewest_references ? &name
                                                                                        : nullptr;
}

// It is marked first, so that names which refer to each other end.
template <typename Enter>
std::uint32_t NameReader::enter_once(NameId id, NameKind kind, std::size_t fewest_references,
                                     Enter enter) {
  Name* name = find(id, kind, fewest_references);
  if (name == nullptr) return 0;
  if (!std::exchange(name->entered, true)) {
    ColumnReader reader(bytes_of(name->fields));
    name->row = enter(name->references, reader);
  }
  return name->row;
}

ImageId NameReader::image(NameId id) {
  return enter_once(id, NameKind::kImage, 0, [&](const auto&, ColumnReader& reader) {
    Image it;
    std::apply([&](auto&... fields) { get_fields(reader, fields...); }, image_fields(it));
    // Any host may have written it, and both ids become parts of paths.
    it.owner_uid = kUnknownOwner;
    if (!is_hex_id(it.content_id)) it.content_id.clear();
    if (!is_hex_id(it.build_id)) it.build_id.clear();
    return catalog_.image(it);
  });
}

SymbolId NameReader::symbol(NameId id) {
  return enter_once(id, NameKind::kSymbol, 1, [&](const auto& references, ColumnReader& reader) {
    Symbol it;
    Definition& written = it.definition;
    std::string language, file, code;
    get_fields(reader, it.start, it.size, it.name, language, file, written.first_line, code,
               written.inlined);
    written.language = catalog_.string(language);
    written.file = catalog_.string(file);
    written.code = catalog_.string(code);
    return catalog_.symbol(image(references[0]), it.start, it.size, it.name, written);
  });
}

LocationId NameReader::location(NameId id) {
  return enter_once(id, NameKind::kLocation, 3, [&](const auto& references, ColumnReader& reader) {
    Location it{.image = image(references[0]),
                .symbol = symbol(references[1]),
                .native = location(references[2])};
    get_fields(reader, it.address, it.line);
    return catalog_.location(it);
  });
}

StackId NameReader::stack(NameId id) {
  if (id < kStackRoots) return id;
  return enter_once(id, NameKind::kStack, 1, [&](const auto& references, ColumnReader&) {
    StackId callers = stack(references[0]);
    for (const NameId frame :
         std::span(references).subspan(1, std::min(references.size() - 1, kFramesPerName)))
      callers = catalog_.stack(callers, location(frame));
    return callers;
  });
}

StringId NameReader::cgroup(NameId id) {
  return enter_once(id, NameKind::kCgroup, 0, [&](const auto&, ColumnReader& reader) {
    return catalog_.string(reader.text());
  });
}

NameReader::Context NameReader::context(NameId id) {
  const Name* name = find(id, NameKind::kContext, 2);
  if (name == nullptr) return {};
  return {image(name->references[0]), catalog_.string(ColumnReader(bytes_of(name->fields)).text()),
          name->references[1]};
}

Labels NameReader::labels(NameId id) {
  const Name* name = find(id, NameKind::kLabels, 0);
  if (name == nullptr) return {};
  Labels labels;
  labels.reserve(name->references.size());
  ColumnReader texts(bytes_of(ColumnReader(bytes_of(name->fields)).text()));
  for (const NameId value : name->references) {
    const std::string_view key = texts.text();
    labels.emplace_back(key, texts.text(), stack(value));
  }
  return labels;
}

}  // namespace oprof
