// Platforms, devices, contexts and queues: sections 4 and 5.1.
#include "scenario.h"

template <class T>
T property(cl_device_info name) {
  return info<T>(clGetDeviceInfo, device, name);
}

SCENARIO(platform_queries) {
  EXPECT(text(clGetPlatformInfo, platform, CL_PLATFORM_PROFILE) == "FULL_PROFILE");
  EXPECT(text(clGetPlatformInfo, platform, CL_PLATFORM_VERSION).rfind("OpenCL ", 0) == 0);
  EXPECT(has(text(clGetPlatformInfo, platform, CL_PLATFORM_EXTENSIONS), "cl_khr_icd"));
  char letter;
  RETURNS(CL_INVALID_VALUE, clGetPlatformInfo(platform, CL_PLATFORM_NAME, 1, &letter, nullptr));
  RETURNS(CL_INVALID_VALUE, clGetPlatformInfo(platform, 0, 1, &letter, nullptr));
  OK(clUnloadPlatformCompiler(platform));
}

SCENARIO(finding_devices) {
  cl_uint count = 0;
  cl_device_id found = nullptr;
  OK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, nullptr, &count));
  OK(clGetDeviceIDs(platform, property<cl_device_type>(CL_DEVICE_TYPE), 1, &found, nullptr));
  EXPECT(count == 1 && found == device);
  RETURNS(CL_DEVICE_NOT_FOUND, clGetDeviceIDs(platform, CL_DEVICE_TYPE_CUSTOM, 1, &found, nullptr));
  RETURNS(CL_INVALID_DEVICE_TYPE, clGetDeviceIDs(platform, 0, 1, &found, nullptr));
  RETURNS(CL_INVALID_VALUE, clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 0, &found, nullptr));
  RETURNS(CL_INVALID_VALUE, clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, nullptr, nullptr));
  OK(clRetainDevice(device));
  OK(clReleaseDevice(device));
}

SCENARIO(least_limits_of_the_full_profile) {
  EXPECT(property<cl_platform_id>(CL_DEVICE_PLATFORM) == platform);
  EXPECT(property<cl_device_id>(CL_DEVICE_PARENT_DEVICE) == nullptr);
  EXPECT(property<cl_uint>(CL_DEVICE_REFERENCE_COUNT) == 1);
  EXPECT(property<cl_bool>(CL_DEVICE_AVAILABLE) && property<cl_bool>(CL_DEVICE_LINKER_AVAILABLE));
  EXPECT(list<size_t>(clGetDeviceInfo, device, CL_DEVICE_MAX_WORK_ITEM_SIZES).size() ==
         property<cl_uint>(CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS));
  EXPECT(property<cl_ulong>(CL_DEVICE_MAX_MEM_ALLOC_SIZE) >=
         std::max<cl_ulong>(property<cl_ulong>(CL_DEVICE_GLOBAL_MEM_SIZE) / 4, 128 << 20));
  EXPECT(property<size_t>(CL_DEVICE_MAX_PARAMETER_SIZE) >= 1024);
  EXPECT(property<cl_ulong>(CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE) >= 64 << 10);
  EXPECT(property<cl_uint>(CL_DEVICE_MAX_CONSTANT_ARGS) >= 8);
  EXPECT(property<cl_ulong>(CL_DEVICE_LOCAL_MEM_SIZE) >= 32 << 10);
  EXPECT(property<size_t>(CL_DEVICE_PRINTF_BUFFER_SIZE) >= 1 << 20);
  EXPECT(alignment() >= sizeof(cl_long16));
  EXPECT(property<cl_device_fp_config>(CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_ROUND_TO_NEAREST);
  EXPECT(property<cl_command_queue_properties>(CL_DEVICE_QUEUE_PROPERTIES) &
         CL_QUEUE_PROFILING_ENABLE);
  EXPECT(text(clGetDeviceInfo, device, CL_DEVICE_OPENCL_C_VERSION).rfind("OpenCL C 1.2 ", 0) == 0);
  auto extensions = text(clGetDeviceInfo, device, CL_DEVICE_EXTENSIONS);
  for (auto required : {"cl_khr_byte_addressable_store", "cl_khr_global_int32_base_atomics",
                        "cl_khr_local_int32_extended_atomics", "cl_khr_fp64"})
    EXPECT(has(extensions, required));
  char letter;
  RETURNS(CL_INVALID_VALUE, clGetDeviceInfo(device, CL_DEVICE_TYPE, 1, &letter, nullptr));
  RETURNS(CL_INVALID_VALUE, clGetDeviceInfo(device, 0, 1, &letter, nullptr));
}

SCENARIO(contexts) {
  std::vector<cl_context_properties> given{CL_CONTEXT_PLATFORM, cl_context_properties(platform), 0};
  cl_device_id twice[] = {device, device};
  for (cl_context each :
       {MAKE(clCreateContext, given.data(), 2, twice, nullptr, nullptr),
        MAKE(clCreateContextFromType, given.data(), CL_DEVICE_TYPE_ALL, nullptr, nullptr)}) {
    EXPECT(list<cl_context_properties>(clGetContextInfo, each, CL_CONTEXT_PROPERTIES) == given);
    EXPECT(info<cl_uint>(clGetContextInfo, each, CL_CONTEXT_NUM_DEVICES) == 1);
    EXPECT(info<cl_device_id>(clGetContextInfo, each, CL_CONTEXT_DEVICES) == device);
    OK(clRetainContext(each));
    EXPECT(info<cl_uint>(clGetContextInfo, each, CL_CONTEXT_REFERENCE_COUNT) == 2);
    OK(clReleaseContext(each));
    OK(clReleaseContext(each));
  }
}

SCENARIO(invalid_contexts) {
  const auto ours = cl_context_properties(platform);
  cl_context_properties right[] = {CL_CONTEXT_PLATFORM, ours, 0};
  cl_context_properties unknown[] = {CL_CONTEXT_PLATFORM, ours, 12345, 1, 0};
  cl_context_properties repeated[] = {CL_CONTEXT_PLATFORM, ours, CL_CONTEXT_PLATFORM, ours, 0};
  REFUSED(CL_INVALID_PROPERTY, clCreateContext, unknown, 1, &device, nullptr, nullptr);
  REFUSED(CL_INVALID_PROPERTY, clCreateContext, repeated, 1, &device, nullptr, nullptr);
  REFUSED(CL_INVALID_VALUE, clCreateContext, right, 0, &device, nullptr, nullptr);
  REFUSED(CL_INVALID_VALUE, clCreateContext, right, 1, nullptr, nullptr, nullptr);
  REFUSED(CL_INVALID_VALUE, clCreateContext, right, 1, &device, nullptr, &device);
  REFUSED(CL_DEVICE_NOT_FOUND, clCreateContextFromType, right, CL_DEVICE_TYPE_CUSTOM, nullptr,
          nullptr);
  REFUSED(CL_INVALID_DEVICE_TYPE, clCreateContextFromType, right, 0, nullptr, nullptr);
  RETURNS(CL_INVALID_VALUE, clGetContextInfo(context, 0, 0, nullptr, nullptr));
}

SCENARIO(queues) {
  const cl_command_queue_properties both =
      CL_QUEUE_PROFILING_ENABLE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
  cl_command_queue other = MAKE(clCreateCommandQueue, context, device, both);
  EXPECT(info<cl_context>(clGetCommandQueueInfo, other, CL_QUEUE_CONTEXT) == context);
  EXPECT(info<cl_device_id>(clGetCommandQueueInfo, other, CL_QUEUE_DEVICE) == device);
  EXPECT(info<cl_bitfield>(clGetCommandQueueInfo, other, CL_QUEUE_PROPERTIES) == both);
  OK(clRetainCommandQueue(other));
  EXPECT(info<cl_uint>(clGetCommandQueueInfo, other, CL_QUEUE_REFERENCE_COUNT) == 2);
  OK(clFlush(other));
  OK(clFinish(other));
  REFUSED(CL_INVALID_VALUE, clCreateCommandQueue, context, device, 1 << 20);
  REFUSED(CL_INVALID_DEVICE, clCreateCommandQueue, context, nullptr, 0);
  RETURNS(CL_INVALID_VALUE, clGetCommandQueueInfo(other, 0, 0, nullptr, nullptr));
}

SCENARIO(objects_keep_their_context) {
  cl_mem buffer = buffer_of({1, 2});
  cl_kernel kernel = affine(buffer, 2, 1);
  OK(clReleaseContext(context));
  launch(kernel, 2);
  EXPECT(contents(buffer) == Ints{3, 5});
  EXPECT(info<cl_context>(clGetMemObjectInfo, buffer, CL_MEM_CONTEXT) == context);
  EXPECT(info<cl_uint>(clGetContextInfo, context, CL_CONTEXT_NUM_DEVICES) == 1);
}

SCENARIO(handles_of_another_kind) {
  cl_mem buffer = buffer_of({1});
  RETURNS(CL_INVALID_DEVICE, clGetDeviceInfo(cl_device_id(buffer), CL_DEVICE_TYPE, PLAIN));
  RETURNS(CL_INVALID_CONTEXT, clRetainContext(cl_context(buffer)));
  RETURNS(CL_INVALID_COMMAND_QUEUE, clFinish(cl_command_queue(buffer)));
  RETURNS(CL_INVALID_MEM_OBJECT, clRetainMemObject(cl_mem(queue)));
  RETURNS(CL_INVALID_PROGRAM, clRetainProgram(cl_program(buffer)));
  RETURNS(CL_INVALID_KERNEL, clReleaseKernel(cl_kernel(buffer)));
  RETURNS(CL_INVALID_EVENT, clReleaseEvent(cl_event(buffer)));
  RETURNS(CL_INVALID_SAMPLER, clRetainSampler(cl_sampler(buffer)));
  REFUSED(CL_INVALID_CONTEXT, clCreateBuffer, cl_context(queue), 0, 4, nullptr);
}

SCENARIO(what_a_device_lacks_is_refused) {
  if (!property<cl_bool>(CL_DEVICE_IMAGE_SUPPORT)) {
    cl_image_format format{CL_RGBA, CL_FLOAT};
    cl_image_desc shape{CL_MEM_OBJECT_IMAGE2D, 4, 4};
    cl_uint formats = 1;
    REFUSED(CL_INVALID_OPERATION, clCreateImage, context, 0, &format, &shape, nullptr);
    REFUSED(CL_INVALID_OPERATION, clCreateImage2D, context, 0, &format, 4, 4, 0, nullptr);
    REFUSED(CL_INVALID_OPERATION, clCreateSampler, context, CL_FALSE, CL_ADDRESS_NONE,
            CL_FILTER_NEAREST);
    OK(clGetSupportedImageFormats(context, CL_MEM_READ_ONLY, shape.image_type, 0, nullptr,
                                  &formats));
    EXPECT(formats == 0);
  }
  if (property<cl_uint>(CL_DEVICE_PARTITION_MAX_SUB_DEVICES) <= 1) {
    cl_device_partition_property equally[] = {CL_DEVICE_PARTITION_EQUALLY, 1, 0};
    RETURNS(CL_INVALID_VALUE, clCreateSubDevices(device, equally, PLAIN));
  }
  if (!(property<cl_bitfield>(CL_DEVICE_EXECUTION_CAPABILITIES) & CL_EXEC_NATIVE_KERNEL))
    RETURNS(CL_INVALID_OPERATION,
            clEnqueueNativeKernel(queue, [](void*) {}, nullptr, 0, 0, nullptr, nullptr, PLAIN));
  REFUSED(CL_INVALID_VALUE, clCreateProgramWithBuiltInKernels, context, 1, &device, "absent");
  EXPECT(!clGetExtensionFunctionAddressForPlatform(platform, "clAbsentEXT"));
}
