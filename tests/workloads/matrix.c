// Sums one matrix by rows, then by columns. Both do the same work, but a column's neighbours are
// each in a cache line of their own.
#include <stdlib.h>
#include <string.h>

enum { kSide = 8192 };  // 256 MiB, more than any cache.

__attribute__((noipa)) long by_rows(volatile int (*matrix)[kSide]) {
  long sum = 0;
  for (int row = 0; row < kSide; ++row)
    for (int column = 0; column < kSide; ++column) sum += matrix[row][column];  // ROWS
  return sum;
}

__attribute__((noipa)) long by_columns(volatile int (*matrix)[kSide]) {
  long sum = 0;
  for (int column = 0; column < kSide; ++column)
    for (int row = 0; row < kSide; ++row) sum += matrix[row][column];  // COLUMNS
  return sum;
}

int main(void) {
  int(*matrix)[kSide] = malloc(sizeof(int) * kSide * kSide);
  if (matrix == NULL) return 1;
  memset(matrix, 1, sizeof(int) * kSide * kSide);
  return by_rows(matrix) != by_columns(matrix);
}
