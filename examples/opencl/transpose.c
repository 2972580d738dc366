// Runs and checks the kernels of transpose.cl, on the first OpenCL device.
//   cc examples/opencl/transpose.c -o transpose -lOpenCL
//   warplens run -- ./transpose examples/opencl/transpose.cl
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

enum { N = 256, TILE = 32, MOST_TEXT = 1 << 16 };

static float matrix[N][N], turned[N][N];

static void check(cl_int status, const char* step) {
  if (status == CL_SUCCESS) return;
  fprintf(stderr, "cannot %s: OpenCL error %d\n", step, status);
  exit(1);
}

static cl_program build(cl_context context, cl_device_id device, const char* path) {
  static char text[MOST_TEXT];
  FILE* file = fopen(path, "r");
  if (!file) perror(path), exit(1);
  const char* source = text;
  size_t length = fread(text, 1, sizeof text, file);
  fclose(file);

  cl_int status;
  cl_program program = clCreateProgramWithSource(context, 1, &source, &length, &status);
  check(status, "create the program");
  if (clBuildProgram(program, 1, &device, "", NULL, NULL) != CL_SUCCESS) {
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof text, text, NULL);
    fputs(text, stderr), exit(1);
  }
  return program;
}

static void transpose(cl_context context, cl_command_queue queue, cl_kernel kernel) {
  const cl_int n = N;
  const size_t items[] = {N, N}, group[] = {TILE, TILE};
  cl_int status;
  cl_mem in = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof matrix, matrix, &status);
  check(status, "create the input");
  cl_mem out = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof turned, NULL, &status);
  check(status, "create the output");
  check(clSetKernelArg(kernel, 0, sizeof in, &in), "pass the input");
  check(clSetKernelArg(kernel, 1, sizeof out, &out), "pass the output");
  check(clSetKernelArg(kernel, 2, sizeof n, &n), "pass the size");
  check(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, items, group, 0, NULL, NULL), "launch");
  check(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, sizeof turned, turned, 0, NULL, NULL), "read");
  clReleaseMemObject(in);
  clReleaseMemObject(out);
}

int main(int argc, char** argv) {
  cl_platform_id platform;
  cl_device_id device;
  cl_int status;
  check(clGetPlatformIDs(1, &platform, NULL), "find a platform");
  check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_DEFAULT, 1, &device, NULL), "find a device");
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  check(status, "create a context");
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
  check(status, "create a queue");
  cl_program program = build(context, device, argc > 1 ? argv[1] : "transpose.cl");

  for (int i = 0; i < N * N; i++) matrix[i / N][i % N] = i;
  const char* names[] = {"naive", "tiled", "padded"};
  int wrong = 0;
  for (int step = 0; step < 3; step++) {
    cl_kernel kernel = clCreateKernel(program, names[step], &status);
    check(status, "find a kernel");
    transpose(context, queue, kernel);
    clReleaseKernel(kernel);
    for (int i = 0; i < N * N; i++) wrong += turned[i / N][i % N] != matrix[i % N][i / N];
  }
  puts(wrong ? "wrong" : "correct");
  return wrong != 0;
}
