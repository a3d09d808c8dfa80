/* The program that the end-to-end test's Buildbot builds. The test breaks it by changing LIMIT. */
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#define LIMIT 100

int main(int argc, char **argv) {
  int number = argc > 1 ? atoi(argv[1]) : 0;
  assert(number < LIMIT && "the number is too large");
  printf("%d\n", number / 2);
  return 0;
}
