// Runs the OpenCL kernels on standard input as kernels.cu runs its own. It prints the device's
// "units COUNT", and "launch KERNEL NANOSECONDS" for each launch.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <iostream>
#include <iterator>
#include <string>

#include "problems.h"

struct Range {
  std::vector<size_t> items, group;
};

Range line(size_t items) { return {{items}, {BLOCK}}; }
Range square(size_t side) { return {{side, side}, {TILE, TILE}}; }

void succeed(cl_int error) {
  require(error == CL_SUCCESS, ("OpenCL error " + std::to_string(error)).c_str());
}

// Calls a function that reports its error through a last argument.
template <class Function, class... Arguments>
auto create(Function function, Arguments... arguments) {
  cl_int error = CL_SUCCESS;
  auto object = function(arguments..., &error);
  succeed(error);
  return object;
}

class Device {
 public:
  Device(const std::string& source, int repeats) : repeats_(repeats) {
    cl_platform_id platform;
    cl_device_id device;
    cl_uint units = 0;
    succeed(clGetPlatformIDs(1, &platform, nullptr));
    succeed(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, nullptr));
    succeed(clGetDeviceInfo(device, CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, nullptr));
    std::cout << "units " << units << std::endl;
    context_ = create(clCreateContext, nullptr, 1, &device, nullptr, nullptr);
    queue_ = create(clCreateCommandQueue, context_, device, CL_QUEUE_PROFILING_ENABLE);
    const char* text = source.c_str();
    program_ = create(clCreateProgramWithSource, context_, 1, &text, nullptr);
    std::string options = "-DBLOCK=" + std::to_string(BLOCK) + " -DTILE=" + std::to_string(TILE);
    succeed(clBuildProgram(program_, 1, &device, options.c_str(), nullptr, nullptr));
  }

  template <class T>
  cl_mem upload(std::vector<T> values) {
    return create(clCreateBuffer, context_, CL_MEM_COPY_HOST_PTR, values.size() * sizeof(T),
                  values.data());
  }

  template <class... Arguments>
  void launch(const char* name, const Range& range, Arguments... arguments) {
    cl_kernel kernel = create(clCreateKernel, program_, name);
    cl_uint index = 0;
    (succeed(clSetKernelArg(kernel, index++, sizeof arguments, &arguments)), ...);
    for (int k = 0; k < repeats_; ++k) {
      cl_event event;
      succeed(clEnqueueNDRangeKernel(queue_, kernel, range.items.size(), nullptr,
                                     range.items.data(), range.group.data(), 0, nullptr, &event));
      succeed(clFinish(queue_));
      std::cout << "launch " << name << ' '
                << time_of(event, CL_PROFILING_COMMAND_END) -
                       time_of(event, CL_PROFILING_COMMAND_START)
                << std::endl;
    }
  }

  template <class T>
  void verify(const char* name, cl_mem buffer, const std::vector<T>& expected) {
    std::vector<T> actual(expected.size());
    succeed(clEnqueueReadBuffer(queue_, buffer, CL_TRUE, 0, actual.size() * sizeof(T),
                                actual.data(), 0, nullptr, nullptr));
    require(actual == expected, name);
  }

 private:
  static cl_ulong time_of(cl_event event, cl_profiling_info moment) {
    cl_ulong nanoseconds = 0;
    succeed(clGetEventProfilingInfo(event, moment, sizeof nanoseconds, &nanoseconds, nullptr));
    return nanoseconds;
  }

  int repeats_;
  cl_context context_;
  cl_command_queue queue_;
  cl_program program_;
};

int main(int argc, char** argv) {
  const int repeats = parse_repeats(argc, argv);
  Device device(std::string(std::istreambuf_iterator<char>(std::cin), {}), repeats);
  const Floats first = small_integers(ELEMENTS, 1), second = small_integers(ELEMENTS, 2);
  const cl_mem a = device.upload(first), b = device.upload(second);

  cl_mem y = device.upload(second);
  device.launch("saxpy", line(ELEMENTS), ELEMENTS, SAXPY_FACTOR, a, y);
  device.verify("saxpy", y, expected_saxpy(first, second, repeats));

  cl_mem product = device.upload(Floats(MATRIX_SIDE * MATRIX_SIDE));
  device.launch("matmul", square(MATRIX_SIDE), MATRIX_SIDE, a, b, product);
  device.verify("matmul", product, expected_matmul(first, second));

  cl_mem sums = device.upload(Floats(ELEMENTS / BLOCK));
  device.launch("reduce", line(ELEMENTS), ELEMENTS, a, sums);
  device.verify("reduce", sums, expected_reduce(first));

  cl_mem steps = device.upload(std::vector<int>(COLLATZ_STARTS));
  device.launch("collatz", line(COLLATZ_STARTS), COLLATZ_STARTS, steps);
  device.verify("collatz", steps, expected_collatz());

  cl_mem smoothed = device.upload(Floats(GRID_SIDE * GRID_SIDE));
  device.launch("stencil", square(GRID_SIDE), GRID_SIDE, a, smoothed);
  device.verify("stencil", smoothed, expected_stencil(first));
}
