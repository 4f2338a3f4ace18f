#include "control/ocount/counting.h"
#include "control/ocount/request.h"
#include "libop/base/console.h"

int main(int argc, char** argv) {
  return oprof::run_program("ocount", [&] {
    const auto request = oprof::parse_count_request(argc, argv);
    return request ? oprof::run_counting(*request) : 0;
  });
}
