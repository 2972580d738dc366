add_library(records MODULE pack.cpp)
target_compile_options(records PRIVATE -march=x86-64-v3)
set_target_properties(records PROPERTIES OUTPUT_NAME warplens-records)

install(TARGETS records LIBRARY DESTINATION warplens/host/probing)
