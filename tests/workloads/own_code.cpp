// Spends its time in the standard library, inlined and not, on behalf of two lines of its own.
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <vector>

static double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

__attribute__((noinline)) static int sort_numbers(std::vector<int> numbers) {
  std::sort(numbers.begin(), numbers.end());  // the sorting line
  return numbers.front();
}

__attribute__((noinline)) static int print_numbers(const std::vector<int>& numbers) {
  char text[64];
  int length = 0;
  for (const int number : numbers) {
    length += std::snprintf(text, sizeof text, "%e", number * 0.5);  // the printing line
  }
  return length;
}

// Arguments: the CPU seconds to sort for, and to print for.
int main(int argc, char** argv) {
  if (argc != 3) return 2;
  std::vector<int> numbers(20000);
  unsigned state = 1;
  for (int& number : numbers) number = static_cast<int>(state = state * 1103515245 + 12345);
  volatile int sink = 0;
  const double sorted = cpu_seconds() + std::strtod(argv[1], nullptr);
  while (cpu_seconds() < sorted) sink = sort_numbers(numbers);
  const double printed = cpu_seconds() + std::strtod(argv[2], nullptr);
  while (cpu_seconds() < printed) sink = print_numbers(numbers);
  return sink - sink;
}
