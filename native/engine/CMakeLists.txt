find_package(nanobind CONFIG REQUIRED)
find_package(Threads REQUIRED)

nanobind_add_module(_native NOMINSIZE NOSTRIP LTO
  access.cpp bindings.cpp bulk.cpp calls.cpp capture.cpp launch.cpp operations.cpp paths.cpp
  program.cpp regions.cpp request.cpp sampler.cpp shape.cpp synchronize.cpp textures.cpp
  thread_block.cpp worker.cpp
  check/arena.cpp check/attendance.cpp check/bindings.cpp check/checker.cpp check/copies.cpp
  check/footprint.cpp check/history.cpp check/order.cpp check/rivalry.cpp check/view.cpp
  check/written.cpp)
target_link_libraries(_native PRIVATE Threads::Threads)

# Registers are raw bytes that each instruction reads as its own type.
target_compile_options(_native PRIVATE -fno-strict-aliasing -march=x86-64-v3 -mtune=skylake)

# Only AVX code follows these steps, so they need not clear the vector registers.
set_source_files_properties(access.cpp PROPERTIES COMPILE_OPTIONS -mno-vzeroupper)

install(TARGETS _native LIBRARY DESTINATION warplens/engine)
