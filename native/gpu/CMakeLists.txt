# NVIDIA's driver is a dependency, under a name that `warplens run` links to it. So every entry
# point that is not ours is found there, whatever the driver's version.
add_library(driver_placeholder SHARED placeholder.cpp)
set_target_properties(driver_placeholder PROPERTIES OUTPUT_NAME warplens-driver)

add_library(gpu SHARED activity.cpp driver.cpp entries.cpp errands.cpp link.cpp)
target_sources(gpu PRIVATE ../shim/python_path.cpp)
target_sources(gpu PRIVATE activity_ranges.cpp activity_spool.cpp)
add_dependencies(gpu driver_placeholder)
target_include_directories(gpu PRIVATE ../shim)
target_include_directories(gpu SYSTEM PRIVATE "${CUDA_HEADERS}" "${CUDA_ENTRIES}")
target_compile_options(gpu PRIVATE -fno-exceptions -fno-rtti -ffunction-sections)
target_link_libraries(gpu PRIVATE ${CMAKE_DL_LIBS} pthread)
target_link_options(gpu PRIVATE
  -static-libstdc++ -static-libgcc LINKER:--gc-sections LINKER:-z,now LINKER:-Bsymbolic
  LINKER:-soname,libcuda.so.1
  "LINKER:--push-state,--no-as-needed,$<TARGET_FILE:driver_placeholder>,--pop-state"
  "LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(gpu PROPERTIES OUTPUT_NAME warplens-gpu NO_SONAME ON INSTALL_RPATH "$ORIGIN")

install(TARGETS gpu LIBRARY DESTINATION warplens/host)
