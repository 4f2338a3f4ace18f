#include "libop/base/console.h"
#include "report/opreport/command.h"

int main(int argc, char** argv) {
  return oprof::run_program("opreport", [&] {
    const auto options = oprof::parse_report_options(argc, argv);
    return options ? oprof::run_opreport(*options) : 0;
  });
}
