// Each program holds scenarios that check the OpenCL 1.2 specification's word. It runs those that
// its arguments name, or all, prints each expectation that fails, and prints "passed" if none does.
#pragma once
#define CL_TARGET_OPENCL_VERSION 120
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
#include <CL/cl.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <iterator>
#include <numeric>
#include <string>
#include <thread>
#include <vector>

#define EXPECT(...) expect((__VA_ARGS__), __LINE__, #__VA_ARGS__)
#define RETURNS(status, ...) expect_status((__VA_ARGS__), status, __LINE__, #__VA_ARGS__)
#define OK(...) RETURNS(CL_SUCCESS, __VA_ARGS__)
// For functions that report through a last argument, which these add.
#define MAKE(function, ...) made(CL_SUCCESS, __LINE__, #function, function, __VA_ARGS__)
#define REFUSED(status, function, ...) \
  EXPECT(!made(status, __LINE__, #function, function, __VA_ARGS__))
// The last arguments of a command that waits for no event and gives none.
#define PLAIN 0, nullptr, nullptr

#define SCENARIO(name)                                                   \
  void name();                                                           \
  const bool name##_listed = (scenarios.push_back({#name, name}), true); \
  void name()

using Ints = std::vector<cl_int>;

inline std::vector<std::pair<std::string, void (*)()>> scenarios;
inline std::string current;
inline std::atomic<int> failures;

// Made afresh for each scenario.
inline cl_platform_id platform;
inline cl_device_id device;
inline cl_context context;
inline cl_command_queue queue;

inline void expect(bool holds, int line, const std::string& what) {
  if (holds) return;
  ++failures;
  std::printf("%s, line %d: %s\n", current.c_str(), line, what.c_str());
  std::fflush(stdout);
}

inline void expect_status(cl_int actual, cl_int expected, int line, const std::string& call) {
  expect(actual == expected, line,
         call + " gave " + std::to_string(actual) + ", not " + std::to_string(expected));
}

template <class Function, class... Arguments>
auto made(cl_int expected, int line, const char* name, Function function, Arguments... arguments) {
  cl_int status = 1;
  auto object = function(arguments..., &status);
  expect_status(status, expected, line, name);
  return object;
}

// The answer of a clGet*Info function, which must be exactly as long as a list of T.
template <class T, class Function, class... Arguments>
std::vector<T> list(Function function, Arguments... arguments) {
  size_t size = 0;
  OK(function(arguments..., 0, nullptr, &size));
  EXPECT(size % sizeof(T) == 0);
  std::vector<T> values(size / sizeof(T));
  if (size) OK(function(arguments..., size, values.data(), nullptr));
  return values;
}

template <class T, class... Arguments>
T info(Arguments... arguments) {
  auto values = list<T>(arguments...);
  EXPECT(values.size() == 1);
  return values.empty() ? T() : values[0];
}

template <class... Arguments>
std::string text(Arguments... arguments) {
  auto letters = list<char>(arguments...);
  EXPECT(!letters.empty() && letters.back() == '\0');
  return letters.empty() ? "" : letters.data();
}

inline bool has(const std::string& whole, const std::string& part) {
  return whole.find(part) != std::string::npos;
}

// For what the specification lets happen on another thread, at some later time.
template <class Condition>
bool eventually(Condition holds) {
  for (int tries = 0; tries < 20000 && !holds(); ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return holds();
}

// Long enough for a command to run that should not.
inline void pause_briefly() { std::this_thread::sleep_for(std::chrono::milliseconds(30)); }

inline Ints counting(size_t count, cl_int first = 0) {
  Ints values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

inline cl_mem buffer_of(Ints values, cl_mem_flags flags = 0) {
  return MAKE(clCreateBuffer, context, flags | CL_MEM_COPY_HOST_PTR, values.size() * 4,
              values.data());
}

inline size_t size_of(cl_mem buffer) {
  return info<size_t>(clGetMemObjectInfo, buffer, CL_MEM_SIZE);
}

inline Ints contents(cl_mem buffer, cl_command_queue reader = queue) {
  Ints values(size_of(buffer) / 4);
  OK(clEnqueueReadBuffer(reader, buffer, CL_TRUE, 0, values.size() * 4, values.data(), PLAIN));
  return values;
}

inline cl_mem part_of(cl_mem buffer, size_t origin, size_t size, cl_mem_flags flags = 0) {
  cl_buffer_region region{origin, size};
  return MAKE(clCreateSubBuffer, buffer, flags, CL_BUFFER_CREATE_TYPE_REGION, &region);
}

// Of a sub-buffer's origin, in bytes.
inline size_t alignment() {
  return info<cl_uint>(clGetDeviceInfo, device, CL_DEVICE_MEM_BASE_ADDR_ALIGN) / 8;
}

inline cl_program program_of(const char* source) {
  return MAKE(clCreateProgramWithSource, context, 1, &source, nullptr);
}

inline std::string log_of(cl_program program) {
  return text(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG);
}

inline cl_program built(const char* source, const char* options = "") {
  cl_program program = program_of(source);
  cl_int status = clBuildProgram(program, 0, nullptr, options, nullptr, nullptr);
  expect(status == CL_SUCCESS, __LINE__, status ? log_of(program) : "");
  return program;
}

inline cl_program built_from(const char* path) {
  std::ifstream file(path);
  return built(std::string(std::istreambuf_iterator<char>(file), {}).c_str());
}

// The size of a `local` argument.
struct Local {
  size_t bytes;
};

inline void set(cl_kernel kernel, cl_uint index, Local local) {
  OK(clSetKernelArg(kernel, index, local.bytes, nullptr));
}

template <class T>
void set(cl_kernel kernel, cl_uint index, const T& value) {
  OK(clSetKernelArg(kernel, index, sizeof value, &value));
}

template <class... Arguments>
cl_kernel kernel_of(cl_program program, const char* name, const Arguments&... arguments) {
  cl_kernel kernel = MAKE(clCreateKernel, program, name);
  [[maybe_unused]] cl_uint index = 0;
  (set(kernel, index++, arguments), ...);
  return kernel;
}

// With no `group`, the device chooses one.
inline cl_event launch(cl_kernel kernel, size_t items, size_t group = 0,
                       std::vector<cl_event> after = {}, cl_command_queue on = queue) {
  cl_event done = nullptr;
  OK(clEnqueueNDRangeKernel(on, kernel, 1, nullptr, &items, group ? &group : nullptr, after.size(),
                            after.empty() ? nullptr : after.data(), &done));
  return done;
}

// Makes each element x of a buffer x * factor + term, so that results show the order of launches.
inline cl_kernel affine(cl_mem buffer, cl_int factor, cl_int term) {
  const char* source =
      "kernel void affine(global int* x, int factor, int term) {\n"
      "  x[get_global_id(0)] = x[get_global_id(0)] * factor + term;\n"
      "}";
  cl_program program = built(source);
  cl_kernel kernel = kernel_of(program, "affine", buffer, factor, term);
  OK(clReleaseProgram(program));
  return kernel;
}

inline cl_int status_of(cl_event event) {
  return info<cl_int>(clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS);
}

int main(int count, char** arguments) {
  OK(clGetPlatformIDs(1, &platform, nullptr));
  OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 1, &device, nullptr));
  std::vector<std::string> chosen(arguments + 1, arguments + count);
  size_t ran = 0;
  for (auto& [name, scenario] : scenarios) {
    if (!chosen.empty() && !std::count(chosen.begin(), chosen.end(), name)) continue;
    current = name, ++ran;
    context = MAKE(clCreateContext, nullptr, 1, &device, nullptr, nullptr);
    queue = MAKE(clCreateCommandQueue, context, device, 0);
    scenario();
  }
  EXPECT(ran >= chosen.size());
  if (!failures) std::puts("passed");
  return failures ? 2 : 0;
}
