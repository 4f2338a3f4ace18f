#include "report/opreport/request.h"

#include <popt.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <new>

#include "libop/base/command_line.h"
#include "libop/base/files.h"
#include "libop/base/text.h"
#include "libop/fleet/fleet_source.h"
#include "libop/query/inputs.h"
#include "report/opreport/request_protocol.h"

namespace oprof {
namespace {

constexpr int kRequestPreamble = 4;  // The arguments before the options.

void confine_request(std::uint64_t most_bytes) {
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigset_t none;
  ::sigemptyset(&none);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);

  rlimit limit{};
  ::getrlimit(RLIMIT_DATA, &limit);
  limit.rlim_cur = limit.rlim_max = std::min<std::uint64_t>(most_bytes, limit.rlim_cur);
  if (::setrlimit(RLIMIT_DATA, &limit) != 0) throw os_error("cannot limit the query's memory");
  // On any thread, and before anything can carry on with a part of the answer.
  std::set_new_handler([] { ::_exit(kRequestOutOfMemory); });
}

void refuse_paths(const Specification& specification) {
  if (!specification.archives.empty()) {
    throw Error("a request cannot name an archive", "give it to opreport");
  }
  for (const auto* names : {&specification.sessions, &specification.excluded_sessions}) {
    if (std::ranges::any_of(*names, is_session_path)) {
      throw Error("a request cannot name a directory", "give session: a saved profile's name");
    }
  }
}

ReportOptions parse_request(const std::string& text, const ReportOptions& start) {
  const std::string format = start.format == ReportFormat::kHtml ? "html" : "json";
  const std::string line = "opreport --format=" + format + " " + text;
  int count = 0;
  const char** words = nullptr;
  if (const int fault = ::poptParseArgvString(line.c_str(), &count, &words); fault != 0) {
    throw Error(std::string("the words cannot be split: ") + ::poptStrerror(fault));
  }
  const std::unique_ptr<const char*, void (*)(void*)> owned(words, std::free);

  std::optional<ReportOptions> options;
  try {
    options = parse_report_options(count, words, start);
  } catch (const Error& error) {
    if (!std::string_view(error.what()).starts_with("Unknown option")) throw;
    throw Error(error.what(),
                "a request has every option but those that say where to read or write");
  }
  if (!options) throw Error("a request cannot ask for help or the version", "see man opreport");
  if (options->format != start.format) {
    throw Error("a request cannot choose the format", "leave out --format");
  }
  if (const std::optional<Comparison> sides = parse_comparison(options->words)) {
    refuse_paths(sides->baseline);
    refuse_paths(sides->changed);
  } else {
    refuse_paths(parse_specification(options->words));
  }
  options->read.quiet = true;
  return std::move(*options);
}

// In place of whatever was written.
int fail_request(RequestFailure status, const Error& error) {
  if (std::fflush(stdout) != 0 || ::ftruncate(STDOUT_FILENO, 0) != 0 ||
      ::lseek(STDOUT_FILENO, 0, SEEK_SET) != 0) {
    throw os_error("cannot take back the answer");
  }
  write_all(STDOUT_FILENO, error_json(error.what(), error.fix()), "the answer");
  return status;
}

}  // namespace

bool is_request(int argc, const char* const* argv) {
  return argc > kRequestPreamble && std::string_view(argv[1]) == kRequestFlag;
}

int answer_request(int argc, const char* const* argv,
                   const std::function<int(const ReportOptions&, ReportOutput&)>& write_report) {
  const std::string_view kind = argv[2];
  const std::optional<std::uint64_t> most_bytes = parse_unsigned(argv[3]);
  ReportOptions options{.format = kind == kPageRequest ? ReportFormat::kHtml : ReportFormat::kJson,
                        .served = true};
  CommandLine line({.name = "opserve"});
  add_read_options(line, options.read);
  add_fleet_options(line, options.read);
  line.flag("no-source", 0, "", [&] { options.source = kind != kPageRequest; });
  const auto words = line.parse(argc - kRequestPreamble + 1, argv + kRequestPreamble - 1);
  if (!most_bytes || !words || words->size() != 1) throw Error("--request is only for opserve");

  if (kind == kCheckRequest) {
    options.read.quiet = true;
    options.read.ask_for_dump = false;
    static_cast<void>(open_source({}, options.read)->stored_range());
    return 0;
  }
  confine_request(*most_bytes);
  RequestFailure failure = kRequestRefused;
  try {
    options = parse_request(words->front(), options);
    failure = kRequestFailed;
    std::uint64_t written = 0;
    ReportOutput out([&](std::string_view text) {
      if ((written += text.size()) > *most_bytes) throw std::bad_alloc();  // It is kept in memory.
      write_all(STDOUT_FILENO, text, "the answer");
    });
    const int status = write_report(options, out);
    out.flush();
    return status;
  } catch (const EmptyResult& empty) {
    return fail_request(kRequestEmpty, empty);
  } catch (const Error& error) {
    return fail_request(failure, error);
  } catch (const std::bad_alloc&) {
    return kRequestOutOfMemory;
  }
}

}  // namespace oprof
