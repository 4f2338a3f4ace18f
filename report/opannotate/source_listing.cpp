#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "libop/base/console.h"
#include "libop/base/text.h"
#include "report/opannotate/listings.h"
#include "report/opannotate/omissions.h"
#include "report/opannotate/output_tree.h"
#include "report/opannotate/page.h"

namespace oprof {
namespace {

struct LineSamples {
  Tallies own;
  Tallies inlined;
  std::map<std::string_view, Tallies> inlined_by_name;
  std::vector<const SampledFunction*> defines;
};

struct FileSamples {
  std::string_view path;
  std::set<const Image*> images;
  Tallies own;
  Tallies involved;  // Also those in code that was inlined into it from elsewhere.
  std::map<std::uint32_t, LineSamples> lines;
};

using SampledFiles = std::map<std::string_view, FileSamples>;

void credit_frames(SampledFiles& files, const std::vector<SourceFrame>& frames, const Image* image,
                   const Tallies& samples) {
  for (auto frame = frames.begin(); frame != frames.end(); ++frame) {
    const SourceLine at = frame->position;
    if (!at.known()) continue;
    FileSamples& file = files[at.file];
    file.images.insert(image);
    // A function may be inlined into itself, and a sample still counts once.
    const auto earlier = [&](auto same) { return std::any_of(frames.begin(), frame, same); };
    if (!earlier([&](const SourceFrame& inner) { return inner.position.file == at.file; })) {
      file.involved += samples;
    }
    LineSamples& line = file.lines[at.line];
    if (frame == frames.begin()) {
      file.own += samples;
      line.own += samples;
    } else if (!earlier([&](const SourceFrame& inner) { return inner.position == at; })) {
      line.inlined += samples;
      line.inlined_by_name[std::prev(frame)->function] += samples;
    }
  }
}

SampledFiles credit_lines(const SampledCode& code, Annotator& annotator, Sources& sources,
                          Omissions& omissions) {
  SampledFiles files;
  Progress progress("reading debug information");
  for (const SampledFunction& function : code.functions) {
    progress.update(&function - code.functions.data(), code.functions.size());
    Binary& binary = annotator.binary(*function.image);
    const bool native = !has_definition(*function.symbol);
    if (native && !binary.has_lines()) {
      omissions.add(binary.why_no_lines(), function.total);
      continue;
    }
    if (const std::optional<Error> mismatch =
            native ? binary.check_placement(*function.symbol) : std::nullopt) {
      omissions.add(*mismatch, function.total);
      continue;
    }
    for (const auto& [location, samples] : function.by_location) {
      const std::vector<SourceFrame> frames = sources.frames_at(location);
      credit_frames(files, frames, function.image, samples);
      if ((frames.empty() || !frames[0].position.known()) && !function.name.ends_with("@plt")) {
        omissions.add(Error("part of " + function.image->path + " has no line information",
                            "compile all of it with -g, or use --assembly"),
                      samples);
      }
    }
    if (native && function.symbol->size == 0) continue;
    const SourceLine home = sources.function_line(*function.symbol);
    if (const auto file = files.find(home.file); file != files.end()) {
      file->second.lines[home.line].defines.push_back(&function);
    }
  }
  return files;
}

bool matches_file(const std::vector<std::string>& globs, std::string_view path) {
  std::vector<std::string_view> names = split(path, '/');
  names.push_back(path);
  return std::ranges::any_of(globs, [&](const std::string& glob) {
    return std::ranges::any_of(names, [&](std::string_view name) {
      return !name.empty() && glob_matches(glob, std::string(name));
    });
  });
}

// One call into the standard library passes through thousands of lines of such headers.
bool only_passes_calls_on(const FileSamples& file) {
  return file.own.empty() &&
         (file.path.starts_with("/usr/include/") || file.path.starts_with("/rustc/")) &&
         std::ranges::all_of(file.lines,
                             [](const auto& line) { return line.second.defines.empty(); });
}

std::vector<FileSamples> chosen_files(SampledFiles&& files, const Tallies& total,
                                      const ListingOptions& options) {
  std::vector<FileSamples> chosen;
  for (auto& [path, file] : files) {
    file.path = path;
    if (file.involved.percent_of(total) >= options.threshold &&
        (options.included_files.empty() ? !only_passes_calls_on(file)
                                        : matches_file(options.included_files, path)) &&
        !matches_file(options.excluded_files, path)) {
      chosen.push_back(std::move(file));
    }
  }
  if (chosen.empty() && !files.empty()) {
    throw Error(fmt::format("all {} sampled source files were left out", files.size()),
                "relax --threshold, --include-file or --exclude-file");
  }
  std::ranges::stable_sort(
      chosen, [](const FileSamples& a, const FileSamples& b) { return a.own.hotter_than(b.own); });
  return chosen;
}

// Several binaries may name one file. It is in doubt if it is so for any of them.
const SourceFile& source_of(const FileSamples& file, Annotator& annotator) {
  const SourceFile* chosen = nullptr;
  for (const Image* image : file.images) {
    const SourceFile& source = annotator.source(file.path, *image);
    if (chosen == nullptr || !chosen->found() || !source.doubt.empty()) chosen = &source;
  }
  return *chosen;
}

class FileLister {
 public:
  FileLister(const ListingPage& page, const ListingOptions& options, const FileSamples& file)
      : page_(page), options_(options), file_(file) {}

  [[nodiscard]] std::string summary(const SourceFile& source) const {
    std::string text = fmt::format("/* \n * Total samples for file : \"{}\"\n * \n * {}\n */\n\n\n",
                                   comment_text(file_.path), page_.counts(file_.own));
    if (!source.doubt.empty())
      text += "/* Warning: " + source.describe_doubt("this file") + " */\n";
    if (const auto zero = file_.lines.find(0); zero != file_.lines.end()) {
      text += "<credited to line zero> " + page_.line(remarks(zero->second), zero->second.own);
    }
    return text;
  }

  [[nodiscard]] std::string body(const SourceFile& source) const {
    const bool to_file = !options_.output_dir.empty();
    std::vector<ListedLine> lines;
    lines.reserve(source.line_count());
    for (std::size_t number = 1; number <= source.line_count(); ++number) {
      const std::string_view text = source.line(number);
      lines.push_back({to_file ? std::string(text) : printable_code(text)});
    }
    std::vector<std::uint32_t> beyond;
    for (const auto& [number, samples] : file_.lines) {
      if (number == 0) continue;
      const bool in_file = number <= source.line_count();
      if (!in_file) beyond.push_back(number);
      ListedLine& line = in_file ? lines[number - 1] : lines.emplace_back();
      if (!in_file) line.text = fmt::format("/* line {} */", number);
      line.text += remarks(samples);
      line.samples = samples.own;
      line.inlined = samples.inlined;
      line.landmark = std::ranges::any_of(samples.defines, [&](auto* each) {
        return each->total.percent_of(file_.involved) >= kHotPercent;
      });
    }
    const auto number_at = [&](std::size_t at) -> std::size_t {
      return at < source.line_count() ? at + 1 : beyond[at - source.line_count()];
    };
    return page_.lines(lines, file_.involved, [&](std::size_t first, std::size_t last) {
      return first == last
                 ? fmt::format("/* ... line {} */", number_at(first))
                 : fmt::format("/* ... lines {}-{} */", number_at(first), number_at(last));
    });
  }

 private:
  [[nodiscard]] std::string remarks(const LineSamples& line) const {
    std::string text;
    for (const SampledFunction* function : line.defines) {
      text += page_.total_remark(function->name, function->total);
    }
    // Parameters and template arguments would bury the line, whose text shows them anyway.
    std::map<std::string, Tallies> by_name;
    for (const auto& [name, samples] : line.inlined_by_name) {
      by_name[options_.demangling == Demangling::kNone ? std::string(name) : brief_name(name)] +=
          samples;
    }
    for (const auto& [name, samples] : by_name) {
      text += page_.total_remark("inlined " + name, samples);
    }
    return text;
  }

  const ListingPage& page_;
  const ListingOptions& options_;
  const FileSamples& file_;
};

}  // namespace

void list_source(const SampledCode& code, const ListingOptions& options, Annotator& annotator,
                 Sources& sources) {
  Omissions omissions(code.total);
  const ListingPage page(code, options);
  std::vector<AnnotatedFile> tree;
  const std::vector<FileSamples> files =
      chosen_files(credit_lines(code, annotator, sources, omissions), code.total, options);
  // Without its source a file is listed by line numbers, which alone are not what was asked for.
  const bool anything_shown = std::ranges::any_of(
      files, [&](const FileSamples& file) { return source_of(file, annotator).found(); });
  // Whoever asks for certain files need not hear of the rest.
  if (anything_shown && !options.included_files.empty()) omissions.forget();
  if (anything_shown && options.output_dir.empty()) print(page.banner());
  for (const FileSamples& file : files) {
    const SourceFile& source = source_of(file, annotator);
    omissions.check_source(file.path, source, file.own);
    const FileLister lister(page, options, file);
    if (options.output_dir.empty()) {
      if (anything_shown) print(lister.summary(source) + lister.body(source));
    } else if (source.found()) {
      tree.push_back(
          {file.path, &source, lister.body(source) + lister.summary(source) + page.banner()});
    }
  }
  if (!tree.empty()) write_output_tree(options.output_dir, tree, code.readers);
  omissions.tell(anything_shown);
}

}  // namespace oprof
