// Launches whose counts are worked out by hand in the tests.
#include "scenario.h"

SCENARIO(launches) {
  cl_program program = built_from("counted.cl");
  cl_mem in = buffer_of(counting(1024 * 8)), out = buffer_of(Ints(1024));
  for (int stride : {1, 8}) launch(kernel_of(program, "strided", in, out, stride), 1024, 256);
  for (int pitch : {32, 33})
    launch(kernel_of(program, "turn", out, Local{32u * pitch * 4}, pitch), 1024, 1024);
  launch(kernel_of(program, "odd_only", out), 1024, 128);
  launch(kernel_of(program, "in_fours", in, Local{256 * 16}), 256, 256);
  Ints expected(1024);
  for (int i = 0; i < 1024; ++i) expected[i] = 8 * i + i % 2;
  EXPECT(contents(out) == expected);
}
