#include <nlohmann/json.hpp>

#include "libop/base/text.h"
#include "report/opreport/options.h"
#include "tests/support/catch.h"
#include "tests/unit/opreport/examples.h"

namespace oprof::test {
namespace {

std::uint64_t folded_total(const std::string& text) {
  std::uint64_t total = 0;
  for (const std::string_view line : split(trim(text), '\n')) {
    total += parse_unsigned(line.substr(line.rfind(' ') + 1)).value();
  }
  return total;
}

// RFC 4180, where no cell holds a line end.
std::vector<std::string> csv_cells(std::string_view line) {
  std::vector<std::string> cells(1);
  bool quoted = false;
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '"') {
      if (!quoted && i > 0 && line[i - 1] == '"') cells.back() += '"';
      quoted = !quoted;
    } else if (line[i] == ',' && !quoted) {
      cells.emplace_back();
    } else {
      cells.back() += line[i];
    }
  }
  return cells;
}

std::vector<std::string> views_of_samples() {
  return {"",
          "-l",
          "-dg",
          "--lines",
          "-c",
          "--tree",
          "--inverted",
          "--timeline",
          "-l --inline",
          "--group-by=process",
          "--group-by=thread",
          "--group-by=cpu",
          "--group-by=comm",
          "--group-by=cgroup",
          "--group-by=host",
          "--group-by=command",
          "--group-by=context",
          "-l --group-by=comm",
          "-c --group-by=cgroup",
          "--tree --group-by=thread",
          "--inverted --group-by=cpu",
          "--timeline --group-by=command"};
}

TEST_CASE("every view's records add up to the profile, in JSON and in CSV") {
  Profile profile = machine_example();
  profile.separation =
      GENERATE(Separation{}, Separation{true, true, true, true}, Separation{.cpu = true});
  for (const std::string& view : views_of_samples()) {
    INFO(view);
    const auto json = nlohmann::json::parse(opreport(view + " --format=json", profile));
    CHECK(json["schema_version"] == 1);
    const std::string csv = opreport(view + " --format=csv", profile);
    const std::vector<std::string_view> lines = split(trim(csv), '\n');
    REQUIRE(lines.size() == json["rows"].size() + 1);
    const std::vector<std::string> fields = csv_cells(lines[0]);
    const std::size_t samples_field = std::ranges::find(fields, "samples") - fields.begin();
    std::uint64_t samples = 0;
    std::uint64_t weight = 0;
    for (std::size_t i = 1; i < lines.size(); ++i) {
      const nlohmann::json& row = json["rows"][i - 1];
      REQUIRE(row.size() == fields.size());
      REQUIRE(row["unit"] == "nanoseconds");
      REQUIRE(csv_cells(lines[i]).at(samples_field) == row["samples"].dump());
      samples += row["samples"].get<std::uint64_t>();
      weight += row["weight"].get<std::uint64_t>();
    }
    CHECK(samples == 1000);
    CHECK(weight == 1'000'000'000);
  }
}

TEST_CASE("CSV names its fields even where there is no row") {
  const Profile profile = machine_example();
  for (const std::string& view : views_of_samples()) {
    INFO(view);
    const std::string all = opreport(view + " --format=csv", profile);
    CHECK_THAT(opreport(view + " --format=csv -t 100", profile),
               Catch::StartsWith(all.substr(0, all.find('\n') + 1)));
  }
  CHECK(opreport("--format=csv -t 100", profile, profile) ==
        "application,image,symbol,event,samples,weight,unit,percent,baseline_samples,"
        "baseline_weight,baseline_percent,diff_percent,within_noise,"
        "before,after,change,noise,change_percent,change_is_noise\n");
}

TEST_CASE("an output file's name chooses the format, unless an option does") {
  const auto [name, format] =
      GENERATE(table<std::string, std::string>({{"r.HTML", "html"},
                                                {"a.b/r.json", "json"},
                                                {"r.csv", "csv"},
                                                {"r.xml", "xml"},
                                                {"r.folded", "folded"},
                                                {"r.pb.gz", "pprof"},
                                                {"default.pgo", "pprof"},
                                                {"d/callgrind.out.7", "callgrind"},
                                                {"r.json/r", "text"}}));
  const auto format_of = [](std::vector<const char*> words) {
    words.insert(words.begin(), "opreport");
    words.push_back(nullptr);
    const auto options = parse_report_options(static_cast<int>(words.size() - 1), words.data());
    return options ? options->format : throw std::runtime_error("no options");
  };
  CHECK(format_of({"-o", name.c_str()}) == format_of({"--format", format.c_str()}));
  CHECK(format_of({"--format=text", "-o", name.c_str()}) == ReportFormat::kText);
}

TEST_CASE("folded stacks keep the total where the rate varied, and give waits in nanoseconds") {
  CHECK(folded_total(opreport("--format=folded", uneven_example())) == 300);
  Profile waits = waiting_example();
  waits.counts.erase(waits.counts.begin());
  CHECK(opreport("--format=folded", waits) ==
        "[parked];[parked threads] 8000000000\n"
        "demo;main;nap;[blocked, woken by [timer]] 1500000000\n"
        "demo;main;work;[runnable] 500000000\n");
}

TEST_CASE("a hostile name stays text") {
  const Profile profile = hostile_example();
  std::vector<std::string> views = views_of_samples();
  views.emplace_back("--quality");

  SECTION("on a terminal, in every format that is text") {
    for (const char* more : {"-X", "-X -c", "-X -dg", "--format=folded", "--format=callgrind"}) {
      views.emplace_back(more);
    }
    for (const std::string& view : views) {
      const std::string text = opreport(view + " -f", profile);
      INFO(view << "\n" << printable(text));
      for (std::string_view line : split(text, '\n')) REQUIRE(printable(trim(line)) == trim(line));
      // The name's own line end is followed by this byte.
      REQUIRE(text.find("\n\\xff") == std::string::npos);
    }
  }
  SECTION("in JSON, where it can be read back") {
    for (const std::string& view : views) {
      REQUIRE(nlohmann::json::accept(opreport(view + " --format=json", profile)));
    }
    CHECK(nlohmann::json::parse(opreport("-l --format=json", profile))["rows"][0]["symbol"] ==
          valid_utf8(kHostileName));
  }
  SECTION("in CSV, where no cell is a formula") {
    for (const std::string& view : views) {
      const std::string csv = opreport(view + " --format=csv", profile);
      const std::vector<std::string_view> lines = split(trim(csv), '\n');
      for (const std::string_view line : lines) {
        INFO(view << ": " << line);
        REQUIRE(csv_cells(line).size() == csv_cells(lines[0]).size());
        for (const std::string& cell : csv_cells(line)) REQUIRE(!cell.starts_with('='));
      }
    }
  }
  SECTION("in folded stacks, where it is one frame") {
    const std::string text = opreport("--format=folded", profile);
    CHECK(folded_total(text) == 121);
    CHECK(split(split(text, '\n')[0], ';').size() == 3);
  }
}

}  // namespace
}  // namespace oprof::test
