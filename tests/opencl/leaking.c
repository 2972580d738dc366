#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>

int main(void) {
  cl_context context = clCreateContextFromType(NULL, CL_DEVICE_TYPE_ALL, NULL, NULL, NULL);
  clReleaseMemObject(clCreateBuffer(context, 0, 10, NULL, NULL));
  clCreateBuffer(context, 0, 20, NULL, NULL);
  return clReleaseContext(context);
}
