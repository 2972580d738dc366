# The ICD loader opens this library. It reaches warplens through the shim, which is preloaded.
add_library(opencl MODULE driver.cpp site.cpp)
target_compile_options(opencl PRIVATE -fno-exceptions -fno-rtti -ffunction-sections)
target_link_libraries(opencl PRIVATE ${CMAKE_DL_LIBS})
target_link_options(opencl PRIVATE
  -static-libstdc++ -static-libgcc LINKER:--gc-sections LINKER:-z,nodelete LINKER:-Bsymbolic
  "LINKER:--version-script,${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
set_target_properties(opencl PROPERTIES OUTPUT_NAME warplens-opencl)

install(TARGETS opencl LIBRARY DESTINATION warplens/host)
