// Programs: section 5.6. Files are written in the current folder.
#include <filesystem>
#include <fstream>

#include "scenario.h"

const char* const ANSWER = "kernel void answer(global int* out) { *out = VALUE; }";

cl_int answer_of(cl_program program) {
  cl_mem out = buffer_of({0});
  cl_kernel kernel = kernel_of(program, "answer", out);
  OK(clEnqueueTask(queue, kernel, PLAIN));
  OK(clReleaseKernel(kernel));
  return contents(out)[0];
}

cl_int build(cl_program program, const char* options = nullptr) {
  return clBuildProgram(program, 1, &device, options, nullptr, nullptr);
}

cl_program compiled(const char* source, const char* options = nullptr) {
  cl_program program = program_of(source);
  OK(clCompileProgram(program, 0, nullptr, options, 0, nullptr, nullptr, nullptr, nullptr));
  return program;
}

cl_program linked(std::vector<cl_program> inputs, const char* options = nullptr) {
  return MAKE(clLinkProgram, context, 0, nullptr, options, inputs.size(), inputs.data(), nullptr,
              nullptr);
}

cl_int state_of(cl_program program) {
  return info<cl_build_status>(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_STATUS);
}

cl_uint type_of(cl_program program) {
  return info<cl_uint>(clGetProgramBuildInfo, program, device, CL_PROGRAM_BINARY_TYPE);
}

cl_program through_binary(cl_program program) {
  size_t size = info<size_t>(clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES);
  std::vector<unsigned char> binary(size);
  const unsigned char* start = binary.data();
  cl_int status = 1;
  OK(clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof start, &start, nullptr));
  cl_program copy = MAKE(clCreateProgramWithBinary, context, 1, &device, &size, &start, &status);
  EXPECT(status == CL_SUCCESS);
  return copy;
}

SCENARIO(source_in_pieces) {
  const char* pieces[] = {"kernel void other() {}\nkernel voidXX", " answer(global int* out) ",
                          "{ *out = 42; } // \xc3\xa9"};
  const size_t lengths[] = {std::strlen(pieces[0]) - 2, 0, 0};
  cl_program program = MAKE(clCreateProgramWithSource, context, 3, pieces, lengths);
  EXPECT(text(clGetProgramInfo, program, CL_PROGRAM_SOURCE) ==
         std::string(pieces[0], lengths[0]) + pieces[1] + pieces[2]);
  EXPECT(state_of(program) == CL_BUILD_NONE && type_of(program) == CL_PROGRAM_BINARY_TYPE_NONE);
  EXPECT(log_of(program).empty());
  EXPECT(info<size_t>(clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES) == 0);
  RETURNS(CL_INVALID_PROGRAM_EXECUTABLE, clGetProgramInfo(program, CL_PROGRAM_NUM_KERNELS, PLAIN));
  REFUSED(CL_INVALID_PROGRAM_EXECUTABLE, clCreateKernel, program, "answer");

  OK(build(program));
  EXPECT(state_of(program) == CL_BUILD_SUCCESS);
  EXPECT(type_of(program) == CL_PROGRAM_BINARY_TYPE_EXECUTABLE);
  EXPECT(info<cl_context>(clGetProgramInfo, program, CL_PROGRAM_CONTEXT) == context);
  EXPECT(info<cl_device_id>(clGetProgramInfo, program, CL_PROGRAM_DEVICES) == device);
  EXPECT(info<cl_uint>(clGetProgramInfo, program, CL_PROGRAM_NUM_DEVICES) == 1);
  EXPECT(info<size_t>(clGetProgramInfo, program, CL_PROGRAM_NUM_KERNELS) == 2);
  auto names = text(clGetProgramInfo, program, CL_PROGRAM_KERNEL_NAMES);
  EXPECT(names == "other;answer" || names == "answer;other");
  EXPECT(answer_of(program) == 42);
}

SCENARIO(options_and_rebuilding) {
  const char* options = "-D VALUE=6*7 -cl-std=CL1.1 -cl-mad-enable -cl-fast-relaxed-math -w";
  cl_program program = built(ANSWER, options);
  EXPECT(text(clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_OPTIONS) == options);
  cl_kernel kernel = kernel_of(program, "answer");
  RETURNS(CL_INVALID_OPERATION, build(program, "-DVALUE=1"));
  OK(clReleaseKernel(kernel));
  OK(build(program, "-DVALUE=__OPENCL_C_VERSION__ -cl-opt-disable"));
  EXPECT(answer_of(program) == 120);
  RETURNS(CL_INVALID_BUILD_OPTIONS, build(program_of(ANSWER), "-DVALUE=1 --no-such-option"));
}

SCENARIO(includes_are_found_from_the_current_folder) {
  std::filesystem::create_directories("moved/headers");
  std::filesystem::current_path("moved");
  for (int value : {1, 2}) {
    std::ofstream("headers/value.h") << "#define VALUE " << value << "\n";
    auto source = std::string("#include <value.h>\n") + ANSWER;
    EXPECT(answer_of(built(source.c_str(), "-I headers")) == value);
  }
  std::filesystem::current_path("..");
}

SCENARIO(errors_reach_the_log_with_their_line) {
  cl_program program = program_of("kernel void answer(global int* out) {\n\n  *out = VALUE;\n}");
  RETURNS(CL_BUILD_PROGRAM_FAILURE, build(program));
  EXPECT(state_of(program) == CL_BUILD_ERROR);
  EXPECT(has(log_of(program), ":3:10") && has(log_of(program), "VALUE"));
  REFUSED(CL_INVALID_PROGRAM_EXECUTABLE, clCreateKernel, program, "answer");
  OK(build(program, "-DVALUE=3"));
  EXPECT(!has(log_of(program), "VALUE") && answer_of(program) == 3);

  program = program_of("int absent(); kernel void answer(global int* out) { *out = absent(); }");
  RETURNS(CL_BUILD_PROGRAM_FAILURE, build(program));
  EXPECT(has(log_of(program), "absent"));
}

SCENARIO(warnings) {
  const char* source = "#warning mind this\nkernel void idle() {}";
  EXPECT(has(log_of(built(source)), "mind this"));
  EXPECT(!has(log_of(built(source, "-w")), "mind this"));
  RETURNS(CL_BUILD_PROGRAM_FAILURE, build(program_of(source), "-Werror"));
}

SCENARIO(binaries) {
  cl_program copy = through_binary(built(ANSWER, "-DVALUE=5"));
  EXPECT(type_of(copy) == CL_PROGRAM_BINARY_TYPE_EXECUTABLE);
  OK(build(copy));
  EXPECT(answer_of(copy) == 5);
  copy = through_binary(copy);
  OK(build(copy));
  EXPECT(answer_of(copy) == 5);

  const unsigned char* junk = reinterpret_cast<const unsigned char*>("no binary of any device");
  const size_t size = 23, none = 0;
  cl_int status = 0;
  REFUSED(CL_INVALID_BINARY, clCreateProgramWithBinary, context, 1, &device, &size, &junk, &status);
  EXPECT(status == CL_INVALID_BINARY);
  REFUSED(CL_INVALID_VALUE, clCreateProgramWithBinary, context, 1, &device, &none, &junk, nullptr);
  REFUSED(CL_INVALID_VALUE, clCreateProgramWithBinary, context, 0, nullptr, &size, &junk, nullptr);
}

SCENARIO(compiling_and_linking) {
  cl_program header = program_of("int twice(int x);");
  cl_program user = program_of(
      "#include \"lib/twice.h\"\n"
      "kernel void answer(global int* out) { *out = twice(VALUE); }");
  const char* name = "lib/twice.h";
  OK(clCompileProgram(user, 1, &device, "-DVALUE=4", 1, &header, &name, nullptr, nullptr));
  EXPECT(type_of(user) == CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT);
  REFUSED(CL_INVALID_PROGRAM_EXECUTABLE, clCreateKernel, user, "answer");

  cl_program helper = compiled("int twice(int x) { return 2 * x; }");
  cl_program library = linked({helper}, "-create-library");
  EXPECT(type_of(library) == CL_PROGRAM_BINARY_TYPE_LIBRARY);
  EXPECT(answer_of(linked({user, helper})) == 8);
  EXPECT(answer_of(linked({through_binary(user), through_binary(library)})) == 8);

  cl_int status = 0;
  clLinkProgram(context, 0, nullptr, nullptr, 1, &user, nullptr, nullptr, &status);
  EXPECT(status == CL_LINK_PROGRAM_FAILURE);
  REFUSED(CL_INVALID_LINKER_OPTIONS, clLinkProgram, context, 0, nullptr, "--no-such-option", 1,
          &helper, nullptr, nullptr);
  REFUSED(CL_INVALID_OPERATION, clLinkProgram, context, 0, nullptr, nullptr, 1, &header, nullptr,
          nullptr);
  REFUSED(CL_INVALID_VALUE, clLinkProgram, context, 0, nullptr, nullptr, 0, nullptr, nullptr,
          nullptr);
}

SCENARIO(invalid_programs) {
  const char* nothing = nullptr;
  REFUSED(CL_INVALID_VALUE, clCreateProgramWithSource, context, 0, &nothing, nullptr);
  REFUSED(CL_INVALID_VALUE, clCreateProgramWithSource, context, 1, &nothing, nullptr);
  cl_program program = program_of(ANSWER);
  cl_device_id stranger = cl_device_id(queue);
  RETURNS(CL_INVALID_VALUE, clBuildProgram(program, 1, nullptr, "", nullptr, nullptr));
  RETURNS(CL_INVALID_VALUE, clBuildProgram(program, 0, &device, "", nullptr, nullptr));
  RETURNS(CL_INVALID_VALUE, clBuildProgram(program, 0, nullptr, "", nullptr, &program));
  RETURNS(CL_INVALID_DEVICE, clBuildProgram(program, 1, &stranger, "", nullptr, nullptr));
  RETURNS(CL_INVALID_VALUE, clGetProgramInfo(program, 0, PLAIN));
  RETURNS(CL_INVALID_VALUE, clGetProgramBuildInfo(program, device, 0, PLAIN));
  auto compile = [&](const char* options, cl_uint headers) {
    return clCompileProgram(program, 0, nullptr, options, headers, nullptr, nullptr, nullptr,
                            nullptr);
  };
  RETURNS(CL_INVALID_VALUE, compile("", 1));
  RETURNS(CL_INVALID_COMPILER_OPTIONS, compile("--no-such-option", 0));
  RETURNS(CL_COMPILE_PROGRAM_FAILURE, compile("", 0));
}

void CL_CALLBACK note_state(cl_program program, void* seen) {
  *static_cast<std::atomic<cl_int>*>(seen) = state_of(program);
}

SCENARIO(callbacks_see_the_outcome) {
  static std::atomic<cl_int> good{1}, bad{1}, object{1}, link{1};
  OK(clBuildProgram(program_of(ANSWER), 0, nullptr, "-DVALUE=5", note_state, &good));
  clBuildProgram(program_of(ANSWER), 0, nullptr, "", note_state, &bad);
  cl_program part = program_of(ANSWER);
  OK(clCompileProgram(part, 0, nullptr, "-DVALUE=5", 0, nullptr, nullptr, note_state, &object));
  EXPECT(eventually([] { return object == CL_BUILD_SUCCESS; }));
  MAKE(clLinkProgram, context, 0, nullptr, "", 1, &part, note_state, &link);
  EXPECT(eventually([] { return good == CL_BUILD_SUCCESS && link == CL_BUILD_SUCCESS; }));
  EXPECT(eventually([] { return bad == CL_BUILD_ERROR; }));
}
