execute_process(
  COMMAND "${Python_EXECUTABLE}" "${CMAKE_CURRENT_SOURCE_DIR}/list_entries.py" "${CMAKE_NM}"
          "${CMAKE_CURRENT_BINARY_DIR}"
  OUTPUT_VARIABLE CUDA_HEADERS OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed)
if(failed)
  message(FATAL_ERROR "Building needs the nvidia-cuda-runtime and nvidia-cuda-crt wheels")
endif()
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS list_entries.py)
set(CUDA_HEADERS "${CUDA_HEADERS}" PARENT_SCOPE)
set(CUDA_ENTRIES "${CMAKE_CURRENT_BINARY_DIR}" PARENT_SCOPE)

add_library(shim SHARED
  channel.cpp driver.cpp driver_entries.cpp launch.cpp memory.cpp opencl.cpp python.cpp
  python_path.cpp redirect.cpp registry.cpp runtime.cpp tasks.cpp)
target_include_directories(shim SYSTEM PRIVATE "${CUDA_HEADERS}" "${CMAKE_CURRENT_BINARY_DIR}")
target_compile_options(shim PRIVATE -fno-exceptions -fno-rtti -ffunction-sections)
target_link_libraries(shim PRIVATE ${CMAKE_DL_LIBS} pthread)

# Every child of the program loads this library, so it brings no C++ runtime and exports little.
# Its soname makes it the driver, which keeps a real one out of the program.
target_link_options(shim PRIVATE
  -static-libstdc++ -static-libgcc LINKER:--gc-sections LINKER:-z,now LINKER:-Bsymbolic
  LINKER:-soname,libcuda.so.1
  "LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(shim PROPERTIES OUTPUT_NAME warplens-shim NO_SONAME ON)

install(TARGETS shim LIBRARY DESTINATION warplens/host)
