// Buffers: sections 5.2 and 5.4.
#include "scenario.h"

cl_int* mapped(cl_mem buffer, cl_map_flags flags, size_t offset, size_t size) {
  return static_cast<cl_int*>(
      MAKE(clEnqueueMapBuffer, queue, buffer, CL_TRUE, flags, offset, size, PLAIN));
}

SCENARIO(every_flag) {
  for (cl_mem_flags access : {0, CL_MEM_READ_WRITE})
    for (cl_mem_flags place : {0, CL_MEM_ALLOC_HOST_PTR, CL_MEM_COPY_HOST_PTR, CL_MEM_USE_HOST_PTR,
                               CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR}) {
      Ints host = counting(100);
      const bool given = place & (CL_MEM_COPY_HOST_PTR | CL_MEM_USE_HOST_PTR);
      cl_mem buffer =
          MAKE(clCreateBuffer, context, access | place, 400, given ? host.data() : nullptr);
      if (!given) OK(clEnqueueWriteBuffer(queue, buffer, CL_TRUE, 0, 400, host.data(), PLAIN));
      if (place != CL_MEM_USE_HOST_PTR) host.assign(100, -1);
      launch(affine(buffer, 1, 5), 100);
      EXPECT(contents(buffer) == counting(100, 5));
      EXPECT(info<void*>(clGetMemObjectInfo, buffer, CL_MEM_HOST_PTR) ==
             (place == CL_MEM_USE_HOST_PTR ? host.data() : nullptr));
      if (access)
        EXPECT(info<cl_bitfield>(clGetMemObjectInfo, buffer, CL_MEM_FLAGS) == (access | place));
      OK(clReleaseMemObject(buffer));
    }
}

SCENARIO(one_way_buffers) {
  cl_mem in = buffer_of({1, 2}, CL_MEM_READ_ONLY | CL_MEM_HOST_WRITE_ONLY);
  cl_mem between = buffer_of({0, 0}, CL_MEM_HOST_NO_ACCESS);
  cl_mem out = buffer_of({0, 0}, CL_MEM_WRITE_ONLY | CL_MEM_HOST_READ_ONLY);
  cl_int word = 7;
  OK(clEnqueueWriteBuffer(queue, in, CL_TRUE, 4, 4, &word, PLAIN));
  OK(clEnqueueCopyBuffer(queue, in, between, 0, 0, 8, PLAIN));
  auto program = built("kernel void sum(global int* a, global int* b) { b[1] = a[0] + a[1]; }");
  launch(kernel_of(program, "sum", between, out), 1);
  EXPECT(contents(out) == Ints{0, 8});
  const size_t zero[3] = {}, one[] = {4, 1, 1};
  for (cl_mem hidden : {in, between}) {
    RETURNS(CL_INVALID_OPERATION, clEnqueueReadBuffer(queue, hidden, CL_TRUE, 0, 4, &word, PLAIN));
    RETURNS(CL_INVALID_OPERATION, clEnqueueReadBufferRect(queue, hidden, CL_TRUE, zero, zero, one,
                                                          0, 0, 0, 0, &word, PLAIN));
    REFUSED(CL_INVALID_OPERATION, clEnqueueMapBuffer, queue, hidden, CL_TRUE, CL_MAP_READ, 0, 4,
            PLAIN);
  }
  for (cl_mem fixed : {out, between}) {
    RETURNS(CL_INVALID_OPERATION, clEnqueueWriteBuffer(queue, fixed, CL_TRUE, 0, 4, &word, PLAIN));
    for (cl_map_flags flags : {CL_MAP_WRITE, CL_MAP_WRITE_INVALIDATE_REGION})
      REFUSED(CL_INVALID_OPERATION, clEnqueueMapBuffer, queue, fixed, CL_TRUE, flags, 0, 4, PLAIN);
  }
}

SCENARIO(invalid_buffers) {
  cl_int word;
  auto largest = info<cl_ulong>(clGetDeviceInfo, device, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  for (cl_mem_flags flags :
       {CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY, CL_MEM_READ_WRITE | CL_MEM_READ_ONLY,
        CL_MEM_HOST_NO_ACCESS | CL_MEM_HOST_READ_ONLY, 1 << 30})
    REFUSED(CL_INVALID_VALUE, clCreateBuffer, context, flags, 4, nullptr);
  for (cl_mem_flags other : {CL_MEM_ALLOC_HOST_PTR, CL_MEM_COPY_HOST_PTR})
    REFUSED(CL_INVALID_VALUE, clCreateBuffer, context, CL_MEM_USE_HOST_PTR | other, 4, &word);
  REFUSED(CL_INVALID_BUFFER_SIZE, clCreateBuffer, context, 0, 0, nullptr);
  REFUSED(CL_INVALID_BUFFER_SIZE, clCreateBuffer, context, 0, largest + 1, nullptr);
  REFUSED(CL_INVALID_HOST_PTR, clCreateBuffer, context, CL_MEM_COPY_HOST_PTR, 4, nullptr);
  REFUSED(CL_INVALID_HOST_PTR, clCreateBuffer, context, CL_MEM_USE_HOST_PTR, 4, nullptr);
  REFUSED(CL_INVALID_HOST_PTR, clCreateBuffer, context, 0, 4, &word);
  EXPECT(clCreateBuffer(context, 0, 0, nullptr, nullptr) == nullptr);
  RETURNS(CL_INVALID_VALUE, clGetMemObjectInfo(buffer_of({1}), 0, PLAIN));
}

SCENARIO(transfers) {
  cl_mem a = buffer_of(counting(8)), b = buffer_of(Ints(8));
  Ints given{20, 21}, taken(3);
  OK(clEnqueueWriteBuffer(queue, a, CL_FALSE, 8, 8, given.data(), PLAIN));
  OK(clEnqueueCopyBuffer(queue, a, b, 4, 16, 12, PLAIN));
  OK(clEnqueueCopyBuffer(queue, b, b, 16, 0, 8, PLAIN));
  OK(clEnqueueReadBuffer(queue, b, CL_FALSE, 16, 12, taken.data(), PLAIN));
  cl_mem both[] = {a, b};
  OK(clEnqueueMigrateMemObjects(queue, 2, both, CL_MIGRATE_MEM_OBJECT_HOST, PLAIN));
  OK(clFinish(queue));
  EXPECT(taken == Ints{1, 20, 21});
  EXPECT(contents(b) == Ints{1, 20, 0, 0, 1, 20, 21, 0});
}

SCENARIO(large_transfers) {
  Ints given = counting(3'000'001), taken(given.size());
  cl_mem buffer = MAKE(clCreateBuffer, context, 0, given.size() * 4, nullptr);
  OK(clEnqueueWriteBuffer(queue, buffer, CL_FALSE, 0, given.size() * 4, given.data(), PLAIN));
  OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, given.size() * 4, taken.data(), PLAIN));
  OK(clFinish(queue));
  EXPECT(taken == given);
}

SCENARIO(invalid_transfers) {
  cl_mem a = buffer_of(counting(8)), b = buffer_of(counting(8));
  cl_int words[8];
  RETURNS(CL_INVALID_VALUE, clEnqueueReadBuffer(queue, a, CL_TRUE, 4, 32, words, PLAIN));
  RETURNS(CL_INVALID_VALUE, clEnqueueReadBuffer(queue, a, CL_TRUE, -4, 8, words, PLAIN));
  RETURNS(CL_INVALID_VALUE, clEnqueueReadBuffer(queue, a, CL_TRUE, 0, 4, nullptr, PLAIN));
  RETURNS(CL_INVALID_VALUE, clEnqueueWriteBuffer(queue, a, CL_TRUE, 32, 4, words, PLAIN));
  RETURNS(CL_INVALID_VALUE, clEnqueueWriteBuffer(queue, a, CL_TRUE, 0, 4, nullptr, PLAIN));
  RETURNS(CL_INVALID_MEM_OBJECT, clEnqueueReadBuffer(queue, nullptr, CL_TRUE, 0, 4, words, PLAIN));
  RETURNS(CL_INVALID_VALUE, clEnqueueCopyBuffer(queue, a, b, 0, 4, 32, PLAIN));
  RETURNS(CL_INVALID_VALUE, clEnqueueCopyBuffer(queue, a, b, 0, 0, 0, PLAIN));
  RETURNS(CL_MEM_COPY_OVERLAP, clEnqueueCopyBuffer(queue, a, a, 0, 4, 8, PLAIN));
  RETURNS(CL_INVALID_VALUE, clEnqueueMigrateMemObjects(queue, 0, nullptr, 0, PLAIN));
  RETURNS(CL_INVALID_VALUE, clEnqueueMigrateMemObjects(queue, 1, &a, 1 << 10, PLAIN));
  context = MAKE(clCreateContext, nullptr, 1, &device, nullptr, nullptr);
  cl_mem foreign = buffer_of({1});
  RETURNS(CL_INVALID_CONTEXT, clEnqueueReadBuffer(queue, foreign, CL_TRUE, 0, 4, words, PLAIN));
  RETURNS(CL_INVALID_CONTEXT, clEnqueueCopyBuffer(queue, a, foreign, 0, 0, 4, PLAIN));
}

SCENARIO(fills) {
  for (size_t size = 1; size <= 128; size *= 2) {
    cl_mem buffer = buffer_of(Ints(160));
    Ints pattern = counting(32, 0x01020304), expected(160);
    for (size_t at = 128; at < 512; at += size)
      std::memcpy(reinterpret_cast<char*>(expected.data()) + at, pattern.data(), size);
    cl_event gate = MAKE(clCreateUserEvent, context);
    OK(clEnqueueFillBuffer(queue, buffer, pattern.data(), size, 128, 384, 1, &gate, nullptr));
    pattern.assign(32, -1);  // the call has taken its copy
    OK(clSetUserEventStatus(gate, CL_COMPLETE));
    EXPECT(contents(buffer) == expected);
  }
  cl_mem buffer = buffer_of(Ints(256));
  char pattern[256] = {};
  RETURNS(CL_INVALID_VALUE, clEnqueueFillBuffer(queue, buffer, nullptr, 4, 0, 4, PLAIN));
  for (size_t size : {0, 3, 256})
    RETURNS(CL_INVALID_VALUE, clEnqueueFillBuffer(queue, buffer, pattern, size, 0, 768, PLAIN));
  RETURNS(CL_INVALID_VALUE, clEnqueueFillBuffer(queue, buffer, pattern, 4, 2, 4, PLAIN));
  RETURNS(CL_INVALID_VALUE, clEnqueueFillBuffer(queue, buffer, pattern, 4, 0, 6, PLAIN));
  RETURNS(CL_INVALID_VALUE, clEnqueueFillBuffer(queue, buffer, pattern, 4, 4, 1024, PLAIN));
}

// The buffer is 3 slices of 4 rows of 5 words, and each word holds its own index.
SCENARIO(rectangles) {
  cl_mem box = buffer_of(counting(60));
  const size_t zero[3] = {}, inside[] = {8, 1, 1}, shifted[] = {4, 1, 0}, region[] = {8, 2, 2};
  const Ints corner{27, 28, 32, 33, 47, 48, 52, 53};
  Ints packed(8), spaced(18, -1);
  OK(clEnqueueReadBufferRect(queue, box, CL_FALSE, inside, shifted, region, 20, 80, 12, 36,
                             spaced.data(), PLAIN));
  OK(clEnqueueReadBufferRect(queue, box, CL_TRUE, inside, zero, region, 20, 80, 0, 0, packed.data(),
                             PLAIN));
  EXPECT(packed == corner);
  EXPECT(spaced == Ints{-1, -1, -1, -1, 27, 28, -1, 32, 33, -1, -1, -1, -1, 47, 48, -1, 52, 53});

  cl_mem small = buffer_of(Ints(8)), blank = buffer_of(Ints(60));
  OK(clEnqueueCopyBufferRect(queue, box, small, inside, zero, region, 20, 80, 0, 0, PLAIN));
  EXPECT(contents(small) == corner);
  OK(clEnqueueWriteBufferRect(queue, blank, CL_FALSE, inside, shifted, region, 20, 80, 12, 36,
                              spaced.data(), PLAIN));
  Ints expected(60);
  for (cl_int index : corner) expected[index] = index;
  EXPECT(contents(blank) == expected);

  // These columns interleave in memory, but share no byte.
  const size_t beside[] = {8, 0, 0}, columns[] = {8, 4, 3};
  OK(clEnqueueCopyBufferRect(queue, box, box, zero, beside, columns, 20, 80, 20, 80, PLAIN));
  for (int at = 0; at < 60; ++at) expected[at] = at % 5 == 2 || at % 5 == 3 ? at - 2 : at;
  EXPECT(contents(box) == expected);
}

SCENARIO(invalid_rectangles) {
  cl_mem box = buffer_of(counting(60));
  Ints host(100);
  const size_t zero[3] = {}, next[] = {4, 0, 0}, last[] = {0, 0, 2};
  const size_t region[] = {8, 2, 2}, flat[] = {8, 0, 1};
  auto read = [&](const size_t* origin, const size_t* extent, size_t row, size_t slice) {
    return clEnqueueReadBufferRect(queue, box, CL_TRUE, origin, zero, extent, row, slice, 0, 0,
                                   host.data(), PLAIN);
  };
  RETURNS(CL_INVALID_VALUE, read(last, region, 20, 80));
  RETURNS(CL_INVALID_VALUE, read(zero, flat, 20, 80));
  RETURNS(CL_INVALID_VALUE, read(zero, region, 4, 80));
  RETURNS(CL_INVALID_VALUE, read(zero, region, 20, 30));
  RETURNS(CL_INVALID_VALUE, read(zero, nullptr, 20, 80));
  RETURNS(CL_MEM_COPY_OVERLAP,
          clEnqueueCopyBufferRect(queue, box, box, zero, next, region, 20, 80, 20, 80, PLAIN));
  RETURNS(CL_INVALID_VALUE,
          clEnqueueCopyBufferRect(queue, box, box, zero, last, region, 20, 80, 8, 16, PLAIN));
}

SCENARIO(sub_buffers) {
  const size_t origin = alignment(), words = origin / 4;
  Ints host = counting(3 * words), expected = host;
  const cl_mem_flags flags = CL_MEM_READ_WRITE | CL_MEM_USE_HOST_PTR;
  cl_mem whole = MAKE(clCreateBuffer, context, flags, 3 * origin, host.data());
  cl_mem part = part_of(whole, origin, 16);
  EXPECT(info<cl_mem>(clGetMemObjectInfo, part, CL_MEM_ASSOCIATED_MEMOBJECT) == whole);
  EXPECT(info<cl_mem>(clGetMemObjectInfo, whole, CL_MEM_ASSOCIATED_MEMOBJECT) == nullptr);
  EXPECT(info<size_t>(clGetMemObjectInfo, part, CL_MEM_OFFSET) == origin);
  EXPECT(info<cl_bitfield>(clGetMemObjectInfo, part, CL_MEM_FLAGS) == flags);
  EXPECT(info<cl_uint>(clGetMemObjectInfo, part, CL_MEM_TYPE) == CL_MEM_OBJECT_BUFFER);
  EXPECT(info<cl_int*>(clGetMemObjectInfo, part, CL_MEM_HOST_PTR) == &host[words]);
  launch(affine(part, 0, 9), 4);
  std::fill_n(&expected[words], 4, 9);
  EXPECT(contents(whole) == expected);
  cl_int* pointer = mapped(part, CL_MAP_READ, 4, 4);
  EXPECT(pointer == &host[words + 1] && *pointer == 9);
  OK(clEnqueueUnmapMemObject(queue, part, pointer, PLAIN));
  RETURNS(CL_MEM_COPY_OVERLAP,
          clEnqueueCopyBuffer(queue, part, part_of(whole, 0, 2 * origin), 0, origin + 4, 8, PLAIN));
  OK(clReleaseMemObject(whole));
  EXPECT(contents(part) == Ints(4, 9));
}

SCENARIO(invalid_sub_buffers) {
  const size_t step = alignment();
  cl_mem whole = buffer_of(Ints(step), CL_MEM_READ_ONLY | CL_MEM_HOST_READ_ONLY);
  auto refused = [&](cl_mem parent, cl_mem_flags flags, cl_buffer_region region) {
    cl_int status = 0;
    EXPECT(!clCreateSubBuffer(parent, flags, CL_BUFFER_CREATE_TYPE_REGION, &region, &status));
    return status;
  };
  RETURNS(CL_INVALID_MEM_OBJECT, refused(part_of(whole, 0, step), 0, {0, 4}));
  RETURNS(CL_MISALIGNED_SUB_BUFFER_OFFSET, refused(whole, 0, {4, 4}));
  RETURNS(CL_INVALID_BUFFER_SIZE, refused(whole, 0, {0, 0}));
  RETURNS(CL_INVALID_VALUE, refused(whole, 0, {step, 4 * step}));
  for (cl_mem_flags flags : {CL_MEM_READ_WRITE, CL_MEM_WRITE_ONLY, CL_MEM_HOST_WRITE_ONLY,
                             CL_MEM_USE_HOST_PTR, CL_MEM_ALLOC_HOST_PTR, CL_MEM_COPY_HOST_PTR})
    RETURNS(CL_INVALID_VALUE, refused(whole, flags, {0, 4}));
  cl_buffer_region region{0, 4};
  REFUSED(CL_INVALID_VALUE, clCreateSubBuffer, whole, 0, 0, &region);
  REFUSED(CL_INVALID_VALUE, clCreateSubBuffer, whole, 0, CL_BUFFER_CREATE_TYPE_REGION, nullptr);
}

SCENARIO(mapping) {
  for (cl_mem_flags place : {0, CL_MEM_ALLOC_HOST_PTR}) {
    cl_mem buffer = buffer_of(counting(6), place);
    launch(affine(buffer, 2, 0), 6);
    cl_int* head = mapped(buffer, CL_MAP_READ | CL_MAP_WRITE, 0, 8);
    cl_int* tail = mapped(buffer, CL_MAP_WRITE_INVALIDATE_REGION, 16, 8);
    EXPECT(info<cl_uint>(clGetMemObjectInfo, buffer, CL_MEM_MAP_COUNT) == 2);
    head[1] += 100, tail[0] = tail[1] = -1;
    OK(clEnqueueUnmapMemObject(queue, buffer, head, PLAIN));
    OK(clEnqueueUnmapMemObject(queue, buffer, tail, PLAIN));
    launch(affine(buffer, 1, 1), 6);
    cl_event ready;
    auto* all = static_cast<cl_int*>(
        MAKE(clEnqueueMapBuffer, queue, buffer, CL_FALSE, CL_MAP_READ, 0, 24, 0, nullptr, &ready));
    cl_int* again = mapped(buffer, CL_MAP_READ, 0, 24);
    OK(clWaitForEvents(1, &ready));
    OK(clEnqueueUnmapMemObject(queue, buffer, again, PLAIN));
    OK(clFinish(queue));
    EXPECT(Ints(all, all + 6) == Ints{1, 103, 5, 7, 0, 0});
    OK(clEnqueueUnmapMemObject(queue, buffer, all, PLAIN));
    OK(clFinish(queue));
    EXPECT(info<cl_uint>(clGetMemObjectInfo, buffer, CL_MEM_MAP_COUNT) == 0);
  }
}

SCENARIO(mapping_the_hosts_own_memory) {
  Ints host = counting(7);
  cl_mem buffer = MAKE(clCreateBuffer, context, CL_MEM_USE_HOST_PTR, 24, &host[1]);
  launch(affine(buffer, 10, 0), 6);
  cl_int* pointer = mapped(buffer, CL_MAP_READ | CL_MAP_WRITE, 8, 8);
  EXPECT(pointer == &host[3] && host[3] == 30 && host[4] == 40);
  host[4] = 7;
  OK(clEnqueueUnmapMemObject(queue, buffer, pointer, PLAIN));
  launch(affine(buffer, 1, 1), 6);
  OK(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, 24, &host[1], PLAIN));
  EXPECT(host == Ints{0, 11, 21, 31, 8, 51, 61});
}

SCENARIO(invalid_mappings) {
  cl_mem buffer = buffer_of(counting(4)), other = buffer_of(counting(4));
  REFUSED(CL_INVALID_VALUE, clEnqueueMapBuffer, queue, buffer, CL_TRUE, CL_MAP_READ, 4, 16, PLAIN);
  REFUSED(CL_INVALID_VALUE, clEnqueueMapBuffer, queue, buffer, CL_TRUE, CL_MAP_READ, 0, 0, PLAIN);
  for (cl_map_flags flags : {1 << 10, CL_MAP_READ | CL_MAP_WRITE_INVALIDATE_REGION})
    REFUSED(CL_INVALID_VALUE, clEnqueueMapBuffer, queue, buffer, CL_TRUE, flags, 0, 4, PLAIN);
  cl_int* pointer = mapped(buffer, CL_MAP_READ, 0, 8);
  RETURNS(CL_INVALID_VALUE, clEnqueueUnmapMemObject(queue, buffer, pointer + 1, PLAIN));
  RETURNS(CL_INVALID_VALUE, clEnqueueUnmapMemObject(queue, other, pointer, PLAIN));
  OK(clEnqueueUnmapMemObject(queue, buffer, pointer, PLAIN));
  OK(clFinish(queue));
  RETURNS(CL_INVALID_VALUE, clEnqueueUnmapMemObject(queue, buffer, pointer, PLAIN));
}

// Each destructor appends its digit.
std::atomic<int> destroyed;
void CL_CALLBACK note(cl_mem, void* digit) { destroyed = destroyed * 10 + intptr_t(digit); }

SCENARIO(destructors_run_last_first) {
  destroyed = 0;
  cl_mem whole = buffer_of(counting(4)), part = part_of(whole, 0, 4);
  OK(clSetMemObjectDestructorCallback(whole, note, (void*)1));
  OK(clSetMemObjectDestructorCallback(whole, note, (void*)2));
  RETURNS(CL_INVALID_VALUE, clSetMemObjectDestructorCallback(whole, nullptr, nullptr));
  OK(clReleaseMemObject(whole));
  pause_briefly();
  EXPECT(destroyed == 0);
  OK(clReleaseMemObject(part));
  EXPECT(eventually([] { return destroyed == 21; }));
}

SCENARIO(release_while_in_use) {
  destroyed = 0;
  cl_mem buffer = buffer_of(counting(64));
  cl_kernel kernel = affine(buffer, 1, 3);
  cl_event gate = MAKE(clCreateUserEvent, context), read;
  Ints host(64);
  OK(clSetMemObjectDestructorCallback(buffer, note, (void*)1));
  OK(clReleaseEvent(launch(kernel, 64, 0, {gate})));
  OK(clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, 256, host.data(), 0, nullptr, &read));
  OK(clReleaseKernel(kernel));
  OK(clReleaseMemObject(buffer));
  OK(clReleaseCommandQueue(queue));
  pause_briefly();
  EXPECT(destroyed == 0);
  OK(clSetUserEventStatus(gate, CL_COMPLETE));
  OK(clWaitForEvents(1, &read));
  EXPECT(host == counting(64, 3));
  EXPECT(eventually([] { return destroyed == 1; }));
}

// A program that releases its temporaries at once gets ahead of the kernels that use them.
SCENARIO(released_buffers_make_room_once_their_commands_end) {
  size_t size = info<cl_ulong>(clGetDeviceInfo, device, CL_DEVICE_MAX_MEM_ALLOC_SIZE);
  size_t turns = info<cl_ulong>(clGetDeviceInfo, device, CL_DEVICE_GLOBAL_MEM_SIZE) / size + 2;
  cl_program program = built(
      "kernel void slow(volatile global int* x) { for (int i = 0; i < 500000; i++) *x = i; }");
  for (size_t turn = 0; turn < turns; ++turn) {
    cl_mem temporary = MAKE(clCreateBuffer, context, 0, size, nullptr);
    launch(kernel_of(program, "slow", temporary), 1);
    OK(clReleaseMemObject(temporary));
  }
  OK(clFinish(queue));
}
