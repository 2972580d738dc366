// Usage: suite FILE faulty|mended [CASE]
// Builds the file with MENDED as 0 or 1, and runs each of its kernels as two work-groups of 64.
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#define PLAIN 0, nullptr, nullptr

namespace {

constexpr size_t kWords = 4096, kBytes = kWords * sizeof(cl_int), kItems = 128, kGroup = 64;
constexpr size_t kUsedBytes = kItems * sizeof(cl_int);

cl_context context;
cl_command_queue queue;
std::vector<cl_int> counting(kWords), zeros(kWords);

void check(cl_int status) {
  if (status != CL_SUCCESS) std::fprintf(stderr, "OpenCL error %d\n", status), std::exit(2);
}

cl_mem buffer(cl_int* contents = nullptr) {
  return clCreateBuffer(context, contents ? CL_MEM_COPY_HOST_PTR : 0, kBytes, contents, nullptr);
}

// What the host does to a kernel's `fresh` buffer. For other kernels, it does nothing.
const std::map<std::string, void (*)(cl_mem, bool)> kPreparations = {
    {"sum_into_a_fresh_buffer",
     [](cl_mem fresh, bool mended) {
       if (mended) check(clEnqueueFillBuffer(queue, fresh, zeros.data(), 4, 0, kBytes, PLAIN));
     }},
    {"write_of_elements_for_bytes",
     [](cl_mem fresh, bool mended) {
       const size_t size = mended ? kUsedBytes : kItems;
       check(clEnqueueWriteBuffer(queue, fresh, CL_TRUE, 0, size, counting.data(), PLAIN));
     }},
    {"map_of_one_half",
     [](cl_mem fresh, bool mended) {
       const size_t size = mended ? kUsedBytes : kUsedBytes / 2;
       auto* const words = static_cast<cl_int*>(
           clEnqueueMapBuffer(queue, fresh, CL_TRUE, CL_MAP_WRITE, 0, size, PLAIN, nullptr));
       std::iota(words, words + size / sizeof(cl_int), 0);
       check(clEnqueueUnmapMemObject(queue, fresh, words, PLAIN));
     }},
    {"copy_of_a_fresh_buffer",
     [](cl_mem fresh, bool mended) {
       cl_mem source = buffer(mended ? counting.data() : nullptr);
       check(clEnqueueCopyBuffer(queue, source, fresh, 0, 0, kUsedBytes, PLAIN));
       check(clFinish(queue));
       check(clReleaseMemObject(source));
     }},
};

void run(cl_kernel kernel, const std::string& name, bool mended) {
  const cl_mem buffers[] = {buffer(counting.data()), buffer(zeros.data()), buffer(zeros.data()),
                            buffer()};
  if (kPreparations.count(name)) kPreparations.at(name)(buffers[3], mended);
  for (int i = 0; i < 4; ++i) check(clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers[i]));
  check(clSetKernelArg(kernel, 4, 2 * kGroup * sizeof(cl_int), nullptr));
  check(clEnqueueNDRangeKernel(queue, kernel, 1, nullptr, &kItems, &kGroup, PLAIN));
  check(clFinish(queue));
  for (cl_mem each : buffers) check(clReleaseMemObject(each));
  std::puts(name.c_str());
}

}  // namespace

int main(int count, char** arguments) {
  const bool mended = arguments[2] == std::string("mended");
  std::iota(counting.begin(), counting.end(), 1);
  cl_platform_id platform;
  cl_device_id device;
  check(clGetPlatformIDs(1, &platform, nullptr));
  check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 1, &device, nullptr));
  context = clCreateContext(nullptr, 1, &device, nullptr, nullptr, nullptr);
  queue = clCreateCommandQueue(context, device, 0, nullptr);

  std::ifstream file(arguments[1]);
  const std::string text(std::istreambuf_iterator<char>(file), {});
  const char* source = text.c_str();
  cl_program program = clCreateProgramWithSource(context, 1, &source, nullptr, nullptr);
  const std::string options = "-DMENDED=" + std::to_string(mended);
  if (clBuildProgram(program, 0, nullptr, options.c_str(), nullptr, nullptr) != CL_SUCCESS) {
    static char log[1 << 16];
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof log, log, nullptr);
    return std::fputs(log, stderr), 2;
  }

  cl_kernel kernels[256];
  cl_uint size;
  check(clCreateKernelsInProgram(program, std::size(kernels), kernels, &size));
  for (cl_uint i = 0; i < size; ++i) {
    char name[256];
    check(clGetKernelInfo(kernels[i], CL_KERNEL_FUNCTION_NAME, sizeof name, name, nullptr));
    if (count < 4 || name == std::string(arguments[3])) run(kernels[i], name, mended);
  }
}
