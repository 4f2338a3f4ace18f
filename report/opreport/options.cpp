#include "report/opreport/options.h"

#include <fmt/format.h>

#include <initializer_list>
#include <string_view>
#include <utility>

#include "libop/base/command_line.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/fleet/fleet_source.h"
#include "libop/present/numbers.h"
#include "report/analysis/transform.h"

namespace oprof {
namespace {

constexpr const char* kReportExamples =
    "opreport                            time by program and library\n"
    "opreport -l image:sshd              the hottest functions of one program\n"
    "opreport --lines -t 1 ./app         its hottest source lines\n"
    "opreport --tree --focus='malloc*'   who calls the allocator\n"
    "opreport --history -l since:03:05 until:03:15\n"
    "opreport --own-code --sort=total --top=10   your functions, with what they call\n"
    "opreport { session:before } { session:after }\n"
    "opreport -o report.html             a page to explore in a browser\n";

template <typename Value>
Value choose_word(std::string_view option, std::string_view word,
                  std::initializer_list<std::pair<std::string_view, Value>> choices) {
  std::vector<std::string> names;
  for (const auto& [name, value] : choices) {
    if (equals_ignoring_case(name, word)) return value;
    names.emplace_back(name);
  }
  throw Error(fmt::format("{} does not take \"{}\"", option, word),
              "choose from " + join(names, ", "));
}

std::vector<std::string> list_items(std::string_view option, const std::string& list) {
  std::vector<std::string> items = split_list(list);
  if (items.empty()) throw Error(fmt::format("{} needs a value", option), "see opreport --help");
  return items;
}

void add_merged_axes(MergedAxes& merged, const std::string& list) {
  for (const std::string& word : list_items("--merge", list)) {
    const auto axes = choose_word<MergedAxes>("--merge", word,
                                              {{"cpu", {.cpu = true}},
                                               {"tid", {.tid = true}},
                                               {"tgid", {.tid = true, .tgid = true}},
                                               {"unitmask", {.unit_mask = true}},
                                               {"lib", {.library = true}},
                                               {"library", {.library = true}},
                                               {"all", {true, true, true, true, true}}});
    merged = {merged.cpu || axes.cpu, merged.tid || axes.tid, merged.tgid || axes.tgid,
              merged.unit_mask || axes.unit_mask, merged.library || axes.library};
  }
}

SortKey parse_sort_key(const std::string& word) {
  return choose_word<SortKey>("--sort", word,
                              {{"sample", SortKey::kSample},
                               {"total", SortKey::kTotal},
                               {"image", SortKey::kImage},
                               {"app-name", SortKey::kApplication},
                               {"symbol", SortKey::kSymbol},
                               {"debug", SortKey::kDebug},
                               {"vma", SortKey::kAddress}});
}

Grouping parse_group_by(const std::string& word) {
  if (const std::optional<Grouping> label = parse_label_grouping(word)) return *label;
  if (equals_ignoring_case(word, kEventKey)) return {GroupBy::kLabel, std::string(kEventKey)};
  return choose_word<GroupBy>("--group-by", word,
                              {{"process", GroupBy::kProcess},
                               {"thread", GroupBy::kThread},
                               {"cpu", GroupBy::kCpu},
                               {"comm", GroupBy::kComm},
                               {"cgroup", GroupBy::kCgroup},
                               {"host", GroupBy::kHost},
                               {"command", GroupBy::kCommand},
                               {"context", GroupBy::kContext},
                               {"object", GroupBy::kObject},
                               {"label:KEY", GroupBy::kLabel}});
}

ReportFormat parse_report_format(const std::string& word) {
  return choose_word<ReportFormat>("--format", word,
                                   {{"text", ReportFormat::kText},
                                    {"json", ReportFormat::kJson},
                                    {"csv", ReportFormat::kCsv},
                                    {"xml", ReportFormat::kXml},
                                    {"folded", ReportFormat::kFolded},
                                    {"pprof", ReportFormat::kPprof},
                                    {"callgrind", ReportFormat::kCallgrind},
                                    {"massif", ReportFormat::kMassif},
                                    {"llvm-sample", ReportFormat::kLlvmSample},
                                    {"gcc-afdo", ReportFormat::kGccAfdo},
                                    {"bolt", ReportFormat::kBolt},
                                    {"html", ReportFormat::kHtml},
                                    {"perfetto", ReportFormat::kPerfetto},
                                    {"firefox", ReportFormat::kFirefox}});
}

ReportFormat format_for_file(const std::string& path) {
  static constexpr std::pair<const char*, ReportFormat> kNames[] = {
      {"*.txt", ReportFormat::kText},
      {"*.pftrace", ReportFormat::kPerfetto},
      {"*.perfetto-trace", ReportFormat::kPerfetto},
      {"*.firefox.json", ReportFormat::kFirefox},
      {"*.json", ReportFormat::kJson},
      {"*.csv", ReportFormat::kCsv},
      {"*.xml", ReportFormat::kXml},
      {"*.html", ReportFormat::kHtml},
      {"*.htm", ReportFormat::kHtml},
      {"*.folded", ReportFormat::kFolded},
      {"*.collapsed", ReportFormat::kFolded},
      {"*.pb.gz", ReportFormat::kPprof},
      {"*.pprof", ReportFormat::kPprof},
      {"*.pprof.gz", ReportFormat::kPprof},
      {"*.pgo", ReportFormat::kPprof},
      {"*.afdo", ReportFormat::kGccAfdo},
      {"*.fdata", ReportFormat::kBolt},
      {"*.callgrind", ReportFormat::kCallgrind},
      {"*.massif", ReportFormat::kMassif},
      {"massif.out*", ReportFormat::kMassif},
      {"callgrind.out*", ReportFormat::kCallgrind}};
  const std::string name = to_lower(base_name(path));
  for (const auto& [glob, format] : kNames) {
    if (glob_matches(glob, name)) return format;
  }
  return ReportFormat::kText;
}

Nanoseconds parse_step(const std::string& text) {
  const std::optional<Nanoseconds> step = parse_duration(text);
  if (!step || *step < kTick || *step % kTick != 0) {
    throw Error(fmt::format("--step does not take \"{}\"", text),
                "give a multiple of 0.1 s, such as 500ms, 10s or 5m");
  }
  return *step;
}

Nanoseconds parse_min_duration(const std::string& text) {
  const std::optional<Nanoseconds> duration = parse_duration(trim(text));
  // A bare number could as well be seconds as the nanoseconds that JSON gives.
  if (!duration || (*duration != 0 && parse_decimal(trim(text)))) {
    throw Error(fmt::format("--min-duration does not take \"{}\"", text),
                "give a time with its unit, such as 50us, 10ms or 1s");
  }
  return *duration;
}

std::size_t parse_top(const std::string& text) {
  const std::optional<std::uint64_t> rows = parse_unsigned(trim(text), 10);
  if (!rows || *rows == 0)
    throw Error(fmt::format("--top does not take \"{}\"", text),
                "give a number of rows, such as 10");
  return *rows;
}

double parse_growth(const std::string& text) {
  const std::optional<double> percent = parse_percent(text);
  if (!percent)
    throw Error(fmt::format("--fail-above does not take \"{}\"", text),
                "give a percentage, such as 10 or 2.5");
  return *percent;
}

bool is_for_viewer(ReportFormat format) {
  return format == ReportFormat::kPerfetto || format == ReportFormat::kFirefox;
}

void refuse_if(bool wrong, const std::string& cause, const std::string& fix) {
  if (wrong) throw Error(cause, fix);
}

class ReportParser {
 public:
  explicit ReportParser(ReportOptions start) : options_(std::move(start)) {}

  std::optional<ReportOptions> parse(int argc, const char* const* argv) {
    const bool as_opstack = base_name(argv[0]) == "opstack";
    CommandLine line({.name = as_opstack ? "opstack" : "opreport",
                      .operands = "[SPECIFICATION]",
                      .summary = fmt::format("{}\n\n{}",
                                             as_opstack ? "The same as opreport --callgraph."
                                                        : "Show where a profile's time went.",
                                             specification_help()),
                      .examples = kReportExamples});
    add_views(line);
    add_selection(line);
    add_layout(line);
    line.heading("Comparing, with { A } { B }");
    line.flag("shares", 0, "compare shares, in OProfile's table, and not time", options_.shares);
    line.option("fail-above", 0, "PERCENT", "exit with 3 if B grew by more than that, beyond noise",
                [this](const std::string& text) { options_.fail_above = parse_growth(text); });
    line.heading("Where to read");
    if (!options_.served) {
      add_read_options(line, options_.read);
      add_fleet_options(line, options_.read);
    }
    auto words = line.parse(argc, argv);
    if (!words) return std::nullopt;

    options_.words = std::move(*words);
    options_.command_line = join({argv, argv + argc}, " ");
    options_.format = format_.value_or(format_for_file(options_.output_file));
    if (view_option_.empty()) {
      if (as_opstack) {
        options_.view = &kCallGraphView;
      } else if (symbols_ || options_.inlines || options_.own_code || options_.sorts_by_total()) {
        options_.view = &kSymbolsView;
      }
    }
    // Go's compiler finds a call by the function that it is written in.
    options_.inlines |=
        options_.format == ReportFormat::kPprof && options_.output_file.ends_with(".pgo");
    // Eclipse takes anything on stderr for an error, so only losses are worth saying there.
    options_.read.quiet = options_.format == ReportFormat::kXml;
    check_view();
    check_format();
    return options_;
  }

 private:
  void set_view(const View* view, const std::string& option) {
    refuse_if(!view_option_.empty() && options_.view != view,
              fmt::format("{} and {} are different reports", view_option_, option),
              "ask for one at a time");
    options_.view = view;
    view_option_ = option;
  }

  void add_views(CommandLine& line) {
    line.heading("What to show (default: a row per image)");
    line.flag(kSymbolsView.name, kSymbolsView.letter, kSymbolsView.help, symbols_);
    for (const View* view : kViews) {
      if (view == &kTreeView) {
        add_trees(line);
      } else {
        line.flag(view->name, view->letter, view->help,
                  [this, view] { set_view(view, std::string("--") + view->name); });
      }
    }
  }

  void add_trees(CommandLine& line) {
    line.optional_value(
        kTreeView.name, 0, "inverted", kTreeView.help, [this](const std::string& word) {
          set_view(&kTreeView, "--tree");
          options_.inverted |=
              !word.empty() &&
              choose_word<bool>("--tree", word, {{"top-down", false}, {"inverted", true}});
        });
    line.flag("inverted", 0, "the call tree, from the sampled functions up", [this] {
      set_view(&kTreeView, "--inverted");
      options_.inverted = true;
    });
  }

  void add_selection(CommandLine& line) {
    const auto names = [&](const std::string& name, char letter, const char* help,
                           std::vector<std::string>& target) {
      line.option(name, letter, "NAMES", help, [name, &target](const std::string& list) {
        for (std::string& item : list_items("--" + name, list)) target.push_back(std::move(item));
      });
    };
    // Not a list: the commas of a C++ signature belong to the glob.
    const auto glob = [&](const char* name, const char* help, std::vector<std::string>& target) {
      line.option(name, 0, "GLOB", help,
                  [&target](const std::string& word) { target.push_back(word); });
    };
    line.heading("What to count");
    line.option("group-by", 0, "KEY",
                "rows per process, thread, cpu, comm, cgroup, host, command, context, object "
                "or event, or per label:KEY",
                [this](const std::string& word) { options_.group_by = parse_group_by(word); });
    line.option("merge", 'm', "AXES", "sum over cpu, tid, tgid, unitmask, lib or all",
                [this](const std::string& list) { add_merged_axes(options_.merge, list); });
    line.flag("exclude-dependent", 'x', "only each program's own code", options_.exclude_dependent);
    names("include-symbols", 'i', "only these functions", options_.included_symbols);
    names("exclude-symbols", 'e', "all but these functions", options_.excluded_symbols);
    glob("focus", "only stacks that pass through such a function", options_.focus);
    glob("ignore", "no stacks that pass through such a function", options_.ignore);
    line.option(
        "min-duration", 0, "TIME", "only a trace's events that took at least that long",
        [this](const std::string& text) { options_.min_duration = parse_min_duration(text); });
    line.flag("inline", 0, "show inlined calls as frames", options_.inlines);
    line.flag("own-code", 0, "charge libraries, also inlined, to the program's own source",
              options_.own_code);
    line.option("frames", 0, "KIND", "mixed, or native for an interpreter's own frames",
                [this](const std::string& word) {
                  options_.native_frames =
                      choose_word<bool>("--frames", word, {{"mixed", false}, {"native", true}});
                });
  }

  void add_layout(CommandLine& line) {
    line.heading("How to show it");
    line.option("format", 0, "FORMAT",
                "text, json, csv, xml, folded, pprof, perfetto, firefox, callgrind, massif, "
                "llvm-sample, gcc-afdo, bolt or html",
                [this](const std::string& word) { format_ = parse_report_format(word); });
    line.flag("xml", 'X', "the same as --format=xml", [this] { format_ = ReportFormat::kXml; });
    if (!options_.served) {
      line.option("output-file", 'o', "FILE", "write there, in the format that its name implies",
                  options_.output_file);
    }
    line.option("threshold", 't', "PERCENT", "hide rows with a smaller share",
                [this](const std::string& text) { options_.threshold = parse_threshold(text); });
    line.option("sort", 's', "KEYS", "by sample, total, image, app-name, symbol, debug or vma",
                [this](const std::string& list) {
                  for (const std::string& word : list_items("--sort", list)) {
                    options_.sort.push_back(parse_sort_key(word));
                  }
                });
    line.option("top", 0, "N", "only the N heaviest rows",
                [this](const std::string& text) { options_.top = parse_top(text); });
    line.flag("reverse-sort", 'r', "reverse the order", options_.reverse_sort);
    line.flag("debug-info", 'g', "add each row's source file and line", options_.debug_info);
    line.flag("show-address", 'w', "add each function's address", options_.show_address);
    line.flag("accumulated", 'a', "add running totals", options_.accumulated);
    line.flag("global-percent", '%', "nested rows as shares of everything",
              options_.global_percent);
    line.option("demangle", 'D', "STYLE", "none, normal or smart",
                [this](const std::string& word) { options_.demangling = parse_demangling(word); });
    line.flag("long-filenames", 'f', "full paths", options_.long_filenames);
    line.flag("no-header", 'n', "no header and no titles", [this] { options_.header = false; });
    line.option("step", 0, "DURATION", "the length of a step of --timeline, --spikes or --memory",
                [this](const std::string& text) { options_.step = parse_step(text); });
    line.flag("no-source", 0, "leave source code out of --format=html",
              [this] { options_.source = false; });
  }

  void check_view() const {
    const ReportOptions& o = options_;

    const auto needs_symbols = [&](bool given, const std::string& option) {
      refuse_if(given && !o.view->lists_functions, option + " needs a row per function",
                view_option_.empty() ? "add --symbols (-l)" : "leave it out of " + view_option_);
    };
    needs_symbols(o.debug_info && !o.is_export(), "--debug-info");
    needs_symbols(o.show_address, "--show-address");
    needs_symbols(o.accumulated, "--accumulated");
    const bool names_functions = o.is_export() || o.format == ReportFormat::kXml;
    needs_symbols(!o.included_symbols.empty() && !names_functions, "--include-symbols");
    needs_symbols(!o.excluded_symbols.empty() && !names_functions, "--exclude-symbols");
    refuse_if(o.global_percent && (o.view == &kSymbolsView || o.view == &kLinesView),
              "--global-percent changes nothing here: no row is nested in another",
              "leave it out, or use it with --details or --callgraph");
    refuse_if(o.sorts_by_total() && o.view != &kSymbolsView && !o.view->shows_stacks,
              "--sort=total does not apply to " + view_option_, "use it with -l or -c");
    const bool compares = std::ranges::any_of(
        o.words, [](const std::string& word) { return word.find('{') != std::string::npos; });
    refuse_if(
        !compares && (o.shares || o.fail_above),
        fmt::format("{} needs two profiles to compare", o.shares ? "--shares" : "--fail-above"),
        "add them, as in { session:previous } { }");
    refuse_if(o.step != 0 && !o.view->takes_step,
              "--step belongs to --timeline, --spikes and --memory", "add --timeline");
    refuse_if(o.group_by != GroupBy::kNothing && !o.view->takes_groups,
              "--group-by does not apply to " + view_option_,
              "select with a tag such as comm: or tgid: instead");
    const bool shows_trace =
        o.view == &kEventsView || o.format == ReportFormat::kHtml || is_for_viewer(o.format);
    refuse_if(o.min_duration != 0 && !shows_trace, "--min-duration chooses among a trace's events",
              "add --events");
    const bool edits_rows = o.threshold || !o.sort.empty() || o.reverse_sort || o.inlines ||
                            o.own_code || o.native_frames;
    refuse_if(o.view == &kEventsView && edits_rows && !o.is_export(),
              "--events lists events in order, with their stacks as recorded",
              "leave out -t, -s, -r, --inline, --own-code and --frames; choose with --min-duration "
              "or --top");
    refuse_if(o.view == &kSessionsView && !o.words.empty(),
              "--list-sessions takes no specification", "choose the directory with --session-dir");
  }

  void check_format() const {
    const ReportOptions& o = options_;
    const bool xml = o.format == ReportFormat::kXml;

    const bool page = o.format == ReportFormat::kHtml && o.view != &kSessionsView;
    refuse_if((o.is_export() || xml) && !page && !o.view->has_exports &&
                  !(xml && o.view == &kDetailsView) &&
                  !(is_for_viewer(o.format) && o.view == &kEventsView),
              view_option_ + " has no form in this format", "use --format=text, json or csv");
    refuse_if(xml && (o.accumulated || o.global_percent),
              "XML holds no percentages or running totals",
              "leave out --accumulated and --global-percent");
    refuse_if(o.group_by != GroupBy::kNothing &&
                  (xml || o.format == ReportFormat::kCallgrind ||
                   o.format == ReportFormat::kMassif || is_for_viewer(o.format) ||
                   (o.format == ReportFormat::kHtml && o.group_by != GroupBy::kObject)),
              "--group-by has no form in this format",
              "use --format=text, json, csv, folded or pprof");
    refuse_if(xml && o.sorts_by_total() && o.view != &kCallGraphView, "XML holds no totals",
              "leave out --sort=total, or add --callgraph");
    refuse_if(o.top && o.is_export() && !page && o.format != ReportFormat::kFolded,
              "--top has no form in this format, which holds the whole profile",
              "use --format=text, json, csv, xml or folded");
    const bool edits_frames = o.inlines || o.own_code || o.native_frames ||
                              !o.included_symbols.empty() || !o.excluded_symbols.empty();
    refuse_if(
        o.format == ReportFormat::kPerfetto && edits_frames,
        "Perfetto's format holds a trace, with its stacks as recorded",
        "leave out -i, -e, --inline, --own-code and --frames; choose with --focus or --ignore");
    refuse_if(o.is_for_compiler() && (o.inlines || o.own_code || o.group_by != GroupBy::kNothing),
              "a compiler's profile is of the code as it was built",
              "leave out --inline, --own-code and --group-by");
    refuse_if(!o.source && o.format != ReportFormat::kHtml, "--no-source belongs to --format=html",
              "add --format=html");
  }

  ReportOptions options_;
  std::optional<ReportFormat> format_;  // If an option named one.
  bool symbols_ = false;
  std::string view_option_;  // The option that chose the view.
};

}  // namespace

std::optional<ReportOptions> parse_report_options(int argc, const char* const* argv,
                                                  const ReportOptions& start) {
  return ReportParser(start).parse(argc, argv);
}

void check_comparison_options(const ReportOptions& options) {
  refuse_if(
      options.view->compare == nullptr && (options.view != &kTunablesView || options.is_export()),
      fmt::format("--{} has no form as a comparison", options.view->name),
      "compare with -l, --tree, --inverted, --callgraph or --wall");
  refuse_if(options.view == &kTunablesView && options.fail_above,
            "--fail-above does not judge tunables", "leave out --tunables");
  const ReportFormat format = options.format;
  refuse_if(format == ReportFormat::kXml || format == ReportFormat::kPprof ||
                format == ReportFormat::kMassif || format == ReportFormat::kCallgrind ||
                is_for_viewer(format) || options.is_for_compiler(),
            "a comparison has no form in this format",
            "use --format=text, json, csv, folded or html");
  refuse_if(options.shares && !options.can_compare_shares(),
            "--shares compares only a list of functions", "leave it out, or use it with plain -l");
  refuse_if(options.accumulated && !options.shares, "a comparison of time has no running totals",
            "leave out --accumulated, or add --shares");
  refuse_if(options.fail_above && options.names_choose_rows() &&
                !(options.included_symbols.empty() && options.excluded_symbols.empty()),
            "here -i and -e choose rows, and --fail-above would still judge everything",
            "select with --focus or --ignore");
  refuse_if(options.group_by != GroupBy::kNothing, "--group-by does not apply to a comparison",
            "select the group with a tag, as in comm:NAME { A } { B }");
}

bool ReportOptions::compares_whole_recordings() const {
  const std::optional<Comparison> sides = parse_comparison(words);
  return !sides || (sides->baseline.time == TimeRange::always() &&
                    sides->changed.time == TimeRange::always());
}

}  // namespace oprof
