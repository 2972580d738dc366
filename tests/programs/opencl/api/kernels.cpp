// Kernels, their arguments and their launches: sections 5.7 and 5.8.
#include <array>

#include "scenario.h"

const char* const SOURCE = R"(
typedef struct { char tag; double weight; short counts[3]; int4 corner; } Record;
constant int SQUARES[] = {0, 1, 4, 9};

kernel void scalars(global long* out, char a, ushort b, float c, long d, uchar e, double f) {
  out[0] = a, out[1] = b, out[2] = c * 2, out[3] = d, out[4] = e, out[5] = f * 4;
}

kernel void composites(global int* out, char3 a, Record r, float3 b, long16 c, short2 d) {
  out[0] = a.z, out[1] = r.tag, out[2] = r.weight, out[3] = r.counts[out[3]];
  out[4] = r.corner.w, out[5] = b.z, out[6] = c.sf, out[7] = d.y;
}

kernel void spaces(global int* restrict out, constant int* table, local char* bytes,
                   local volatile int4* vectors, const global float* absent) {
  local int own[32];
  int i = get_local_id(0), mirror = get_local_size(0) - 1 - i;
  bytes[i % 3] = 1, vectors[i] = (int4)(table[get_global_id(0)]), own[i] = 1000 * i;
  barrier(CLK_LOCAL_MEM_FENCE);
  out[get_global_id(0)] = vectors[mirror].w + own[mirror] + bytes[2] + SQUARES[i % 4] + !absent;
}

kernel void places(global int* out) {
  size_t at = 0;
  for (int d = 2; d >= 0; --d) at = at * get_global_size(d) + get_global_id(d) - get_global_offset(d);
  global int* own = out + 16 * at;
  for (int d = 0; d < 3; ++d) {
    own[d] = get_global_id(d), own[3 + d] = get_local_id(d), own[6 + d] = get_group_id(d);
    own[9 + d] = get_local_size(d), own[12 + d] = get_num_groups(d);
  }
  own[15] = get_work_dim();
}

kernel void wide_offset(global ulong* out) { out[get_local_id(0)] = get_global_id(0); }

kernel __attribute__((reqd_work_group_size(4, 2, 1))) void fixed(global int* out) {
  atomic_inc(out);
}
)";

struct Record {
  cl_char tag;
  cl_double weight;
  cl_short counts[3];
  cl_int4 corner;
};

using Sizes = std::vector<size_t>;

cl_int enqueue(cl_kernel kernel, Sizes items, Sizes group = {}, Sizes offset = {}) {
  auto start = [](const Sizes& sizes) { return sizes.empty() ? nullptr : sizes.data(); };
  return clEnqueueNDRangeKernel(queue, kernel, items.size(), start(offset), start(items),
                                start(group), PLAIN);
}

cl_kernel named(const char* name) { return kernel_of(built(SOURCE, "-cl-kernel-arg-info"), name); }

template <class... Arguments>
cl_kernel ready(const char* name, const Arguments&... arguments) {
  return kernel_of(built(SOURCE, "-cl-kernel-arg-info"), name, arguments...);
}

SCENARIO(kernel_queries) {
  cl_program program = built(SOURCE, "-cl-kernel-arg-info");
  cl_kernel all[6], kernel = kernel_of(program, "fixed");
  cl_uint count = 0;
  RETURNS(CL_INVALID_VALUE, clCreateKernelsInProgram(program, 5, all, nullptr));
  OK(clCreateKernelsInProgram(program, 6, all, &count));
  EXPECT(count == 6);
  EXPECT(std::count_if(all, all + 6, [](cl_kernel each) {
           return text(clGetKernelInfo, each, CL_KERNEL_FUNCTION_NAME) == "places";
         }) == 1);
  REFUSED(CL_INVALID_KERNEL_NAME, clCreateKernel, program, "SQUARES");
  REFUSED(CL_INVALID_VALUE, clCreateKernel, program, nullptr);
  OK(clReleaseProgram(program));
  EXPECT(info<cl_program>(clGetKernelInfo, kernel, CL_KERNEL_PROGRAM) == program);
  EXPECT(info<size_t>(clGetProgramInfo, program, CL_PROGRAM_NUM_KERNELS) == 6);
  EXPECT(info<cl_context>(clGetKernelInfo, kernel, CL_KERNEL_CONTEXT) == context);
  EXPECT(info<cl_uint>(clGetKernelInfo, kernel, CL_KERNEL_NUM_ARGS) == 1);
  EXPECT(info<cl_uint>(clGetKernelInfo, kernel, CL_KERNEL_REFERENCE_COUNT) == 1);
  EXPECT(has(text(clGetKernelInfo, kernel, CL_KERNEL_ATTRIBUTES), "reqd_work_group_size(4,"));
  RETURNS(CL_INVALID_VALUE, clGetKernelInfo(kernel, 0, PLAIN));
}

SCENARIO(work_group_queries) {
  cl_kernel kernel = named("spaces");
  auto required = [](cl_kernel of) {
    return list<size_t>(clGetKernelWorkGroupInfo, of, device, CL_KERNEL_COMPILE_WORK_GROUP_SIZE);
  };
  EXPECT(required(named("fixed")) == Sizes{4, 2, 1} && required(kernel) == Sizes{0, 0, 0});
  auto local = [&] {
    return info<cl_ulong>(clGetKernelWorkGroupInfo, kernel, nullptr, CL_KERNEL_LOCAL_MEM_SIZE);
  };
  EXPECT(local() >= 128 && local() < 1024);
  set(kernel, 3, Local{1024});
  EXPECT(local() >= 128 + 1024 && local() < 2048);
  auto most = info<size_t>(clGetKernelWorkGroupInfo, kernel, device, CL_KERNEL_WORK_GROUP_SIZE);
  EXPECT(most >= 32 &&
         most <= info<size_t>(clGetDeviceInfo, device, CL_DEVICE_MAX_WORK_GROUP_SIZE));
  info<cl_ulong>(clGetKernelWorkGroupInfo, kernel, device, CL_KERNEL_PRIVATE_MEM_SIZE);
  RETURNS(CL_INVALID_VALUE,
          clGetKernelWorkGroupInfo(kernel, device, CL_KERNEL_GLOBAL_WORK_SIZE, PLAIN));
}

SCENARIO(argument_queries) {
  struct Expected {
    std::string name, type;
    cl_uint space;
    cl_bitfield qualifiers;
  } const expected[] = {
      {"out", "int*", CL_KERNEL_ARG_ADDRESS_GLOBAL, CL_KERNEL_ARG_TYPE_RESTRICT},
      {"table", "int*", CL_KERNEL_ARG_ADDRESS_CONSTANT, CL_KERNEL_ARG_TYPE_CONST},
      {"bytes", "char*", CL_KERNEL_ARG_ADDRESS_LOCAL, CL_KERNEL_ARG_TYPE_NONE},
      {"vectors", "int4*", CL_KERNEL_ARG_ADDRESS_LOCAL, CL_KERNEL_ARG_TYPE_VOLATILE},
      {"absent", "float*", CL_KERNEL_ARG_ADDRESS_GLOBAL, CL_KERNEL_ARG_TYPE_CONST},
  };
  cl_kernel kernel = named("spaces");
  const auto get = clGetKernelArgInfo;
  for (cl_uint at = 0; at < 5; ++at) {
    EXPECT(text(get, kernel, at, CL_KERNEL_ARG_NAME) == expected[at].name);
    EXPECT(text(get, kernel, at, CL_KERNEL_ARG_TYPE_NAME) == expected[at].type);
    EXPECT(info<cl_uint>(get, kernel, at, CL_KERNEL_ARG_ADDRESS_QUALIFIER) == expected[at].space);
    EXPECT(info<cl_bitfield>(get, kernel, at, CL_KERNEL_ARG_TYPE_QUALIFIER) ==
           expected[at].qualifiers);
    EXPECT(info<cl_uint>(get, kernel, at, CL_KERNEL_ARG_ACCESS_QUALIFIER) ==
           CL_KERNEL_ARG_ACCESS_NONE);
  }
  EXPECT(text(get, named("scalars"), 2, CL_KERNEL_ARG_TYPE_NAME) == "ushort");
  EXPECT(text(get, named("composites"), 2, CL_KERNEL_ARG_TYPE_NAME) == "Record");
  RETURNS(CL_INVALID_ARG_INDEX, get(kernel, 5, CL_KERNEL_ARG_NAME, PLAIN));
  RETURNS(CL_INVALID_VALUE, get(kernel, 0, 0, PLAIN));
}

SCENARIO(scalar_arguments) {
  cl_mem out = buffer_of(Ints(12));
  launch(ready("scalars", out, cl_char(-3), cl_ushort(65000), 1.5f, cl_long(1) << 40, cl_uchar(200),
               -0.25),
         1);
  std::array<cl_long, 6> seen;
  OK(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof seen, seen.data(), PLAIN));
  EXPECT(seen == std::array<cl_long, 6>{-3, 65000, 3, cl_long(1) << 40, 200, -1});
}

SCENARIO(vector_and_structure_arguments) {
  cl_mem out = buffer_of({0, 0, 0, 2, 0, 0, 0, 0});
  cl_long16 wide{};
  wide.s[15] = 7;
  const Record record{2, 3.0, {0, 0, 4}, {{0, 0, 0, 5}}};
  launch(ready("composites", out, cl_char3{{0, 0, 1}}, record, cl_float3{{0, 0, 6}}, wide,
               cl_short2{{0, 8}}),
         1);
  EXPECT(contents(out) == counting(8, 1));
}

SCENARIO(local_constant_and_null_arguments) {
  cl_mem out = buffer_of(Ints(96)), table = buffer_of(counting(96), CL_MEM_READ_ONLY);
  cl_kernel kernel = ready("spaces", out, table, Local{3}, Local{32 * 16}, cl_mem(nullptr));
  Ints expected(96);
  for (int at = 0; at < 96; ++at) {
    const int i = at % 32, mirror = 31 - i;
    expected[at] = at - i + mirror + 1000 * mirror + 1 + i % 4 * (i % 4) + 1;
  }
  launch(kernel, 96, 32);
  EXPECT(contents(out) == expected);
  set(kernel, 0, out = buffer_of(Ints(96)));
  OK(clSetKernelArg(kernel, 4, sizeof(cl_mem), nullptr));
  launch(kernel, 96, 32);
  EXPECT(contents(out) == expected);
}

SCENARIO(a_launch_keeps_the_arguments_that_it_was_given) {
  cl_mem first = buffer_of({1}), second = buffer_of({1});
  cl_kernel kernel = affine(first, 2, 0);
  cl_event gate = MAKE(clCreateUserEvent, context);
  launch(kernel, 1, 1, {gate});
  set(kernel, 0, second), set(kernel, 2, 5);
  launch(kernel, 1);
  set(kernel, 1, 100);
  OK(clSetUserEventStatus(gate, CL_COMPLETE));
  EXPECT(contents(first) == Ints{2} && contents(second) == Ints{7});
}

SCENARIO(invalid_arguments) {
  cl_kernel kernel = named("spaces"), scalars = named("scalars");
  cl_mem buffer = buffer_of(Ints(32));
  cl_long word = 0;
  RETURNS(CL_INVALID_ARG_INDEX, clSetKernelArg(kernel, 5, 8, &buffer));
  RETURNS(CL_INVALID_ARG_SIZE, clSetKernelArg(kernel, 0, 4, &buffer));
  RETURNS(CL_INVALID_MEM_OBJECT, clSetKernelArg(kernel, 0, 8, &queue));
  RETURNS(CL_INVALID_ARG_VALUE, clSetKernelArg(kernel, 2, 8, &word));
  RETURNS(CL_INVALID_ARG_SIZE, clSetKernelArg(kernel, 2, 0, nullptr));
  RETURNS(CL_INVALID_ARG_SIZE, clSetKernelArg(scalars, 3, 8, &word));
  RETURNS(CL_INVALID_ARG_VALUE, clSetKernelArg(scalars, 3, 4, nullptr));
  RETURNS(CL_INVALID_ARG_SIZE, clSetKernelArg(named("composites"), 3, 12, &word));
  set(kernel, 0, buffer), set(kernel, 1, buffer), set(kernel, 2, Local{4}), set(kernel, 4, buffer);
  RETURNS(CL_INVALID_KERNEL_ARGS, enqueue(kernel, {32}, {32}));
  set(kernel, 3, Local{info<cl_ulong>(clGetDeviceInfo, device, CL_DEVICE_LOCAL_MEM_SIZE) + 16});
  RETURNS(CL_OUT_OF_RESOURCES, enqueue(kernel, {32}, {32}));
}

void check_places(Sizes items, Sizes group, Sizes offset) {
  const size_t dimensions = items.size();
  size_t count = 1;
  for (size_t each : items) count *= each;
  cl_mem out = buffer_of(Ints(16 * count));
  OK(enqueue(ready("places", out), items, group, offset));
  const Ints seen = contents(out);
  if (group.empty()) group.assign(&seen[9], &seen[12]);
  items.resize(3, 1), group.resize(3, 1), offset.resize(3, 0);
  Ints expected(seen.size());
  for (size_t at = 0; at < count; ++at) {
    cl_int* own = &expected[16 * at];
    for (size_t d = 0, rest = at; d < 3; rest /= items[d++]) {
      const size_t index = rest % items[d];
      own[d] = index + offset[d], own[3 + d] = index % group[d], own[6 + d] = index / group[d];
      own[9 + d] = group[d], own[12 + d] = items[d] / group[d];
    }
    own[15] = dimensions;
  }
  EXPECT(seen == expected);
}

SCENARIO(ranges_and_offsets) {
  check_places({96}, {48}, {});
  check_places({12, 10}, {4, 5}, {100, 7});
  check_places({4, 6, 8}, {2, 3, 4}, {1, 20, 300});
  check_places({1, 70'000}, {1, 1}, {});  // more work-groups than a CUDA grid has rows

  cl_mem out = buffer_of(Ints(4));
  OK(enqueue(ready("wide_offset", out), {2}, {2}, {(size_t(3) << 32) - 1}));
  EXPECT(contents(out) == Ints{-1, 2, 0, 3});
}

SCENARIO(the_device_chooses_a_work_group) {
  check_places({4096}, {}, {});
  check_places({4099}, {}, {5});
  check_places({30, 77}, {}, {});
  check_places({3, 5, 130}, {}, {0, 0, 9});
}

SCENARIO(a_task_is_one_work_item) {
  cl_mem out = buffer_of(Ints(16));
  cl_event done;
  OK(clEnqueueTask(queue, ready("places", out), 0, nullptr, &done));
  EXPECT(contents(out) == Ints{0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 1});
  EXPECT(info<cl_uint>(clGetEventInfo, done, CL_EVENT_COMMAND_TYPE) == CL_COMMAND_TASK);
}

SCENARIO(invalid_ranges) {
  cl_mem out = buffer_of({0});
  cl_kernel free = affine(out, 1, 0), fixed = ready("fixed", out);
  const auto most = info<size_t>(clGetDeviceInfo, device, CL_DEVICE_MAX_WORK_GROUP_SIZE);
  const auto widest = list<size_t>(clGetDeviceInfo, device, CL_DEVICE_MAX_WORK_ITEM_SIZES);
  RETURNS(CL_INVALID_WORK_DIMENSION, enqueue(free, {}));
  RETURNS(CL_INVALID_WORK_DIMENSION, enqueue(free, {1, 1, 1, 1}));
  RETURNS(CL_INVALID_GLOBAL_WORK_SIZE, enqueue(free, {0}));
  RETURNS(CL_INVALID_GLOBAL_WORK_SIZE,
          clEnqueueNDRangeKernel(queue, free, 1, nullptr, nullptr, nullptr, PLAIN));
  RETURNS(CL_INVALID_GLOBAL_OFFSET, enqueue(free, {2}, {}, {size_t(-1)}));
  RETURNS(CL_INVALID_WORK_GROUP_SIZE, enqueue(free, {10}, {4}));
  RETURNS(CL_INVALID_WORK_GROUP_SIZE, enqueue(free, {most, 2}, {most, 2}));
  if (const size_t deep = widest[2] + 1; deep <= most)
    RETURNS(CL_INVALID_WORK_ITEM_SIZE, enqueue(free, {1, 1, deep}, {1, 1, deep}));
  RETURNS(CL_INVALID_WORK_GROUP_SIZE, enqueue(fixed, {8, 2}, {8, 1}));
  RETURNS(CL_INVALID_WORK_GROUP_SIZE, clEnqueueTask(queue, fixed, PLAIN));
  RETURNS(CL_INVALID_KERNEL, enqueue(nullptr, {1}));
  OK(enqueue(fixed, {8, 2}, {4, 2}));
  EXPECT(contents(out) == Ints{16});
  context = MAKE(clCreateContext, nullptr, 1, &device, nullptr, nullptr);
  RETURNS(CL_INVALID_CONTEXT, enqueue(affine(buffer_of({0}), 1, 0), {1}));
}
