cmake_minimum_required(VERSION 3.18)
project(warplens LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
add_compile_options(-Wall -Wextra)

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

add_subdirectory(native/engine)
add_subdirectory(native/shim)
add_subdirectory(native/gpu)
add_subdirectory(native/opencl)
add_subdirectory(native/records)
add_subdirectory(native/timing)
add_subdirectory(native/graph)
add_subdirectory(native/tasks)
