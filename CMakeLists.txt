cmake_minimum_required(VERSION 3.24...4.1)
project(celltally LANGUAGES CXX)

option(CELLTALLY_WERROR "Treat compiler warnings as errors" OFF)
option(CELLTALLY_SANITIZE "Build with AddressSanitizer and UBSan" OFF)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 3 CONFIG REQUIRED)
find_package(Threads REQUIRED)

# The cmeel-eigen wheel keeps its CMake files in cmeel.prefix, inside site-packages.
list(TRANSFORM CMAKE_PREFIX_PATH APPEND "/cmeel.prefix" OUTPUT_VARIABLE cmeel_prefixes)
find_package(Eigen3 CONFIG REQUIRED HINTS ${cmeel_prefixes} "${Python_SITELIB}/cmeel.prefix")

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpp/*.cpp)
pybind11_add_module(_core NO_EXTRAS ${sources})
# Each binding file is short, and would spend its time compiling pybind11 again.
file(GLOB bindings CONFIGURE_DEPENDS cpp/bindings/*.cpp)
set_source_files_properties(${bindings} PROPERTIES UNITY_GROUP bindings)
set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
target_include_directories(_core PRIVATE cpp)
target_link_libraries(_core PRIVATE Eigen3::Eigen Threads::Threads)

# One wheel runs on any x86-64 processor and picks its vector kernels when it is loaded.
include(CheckCXXSourceCompiles)
check_cxx_source_compiles([[
  template <class T> __attribute__((target_clones("arch=x86-64-v3", "default")))
  T twice(T x) { return 2 * x; }
  int main() { return twice(0); }]] CELLTALLY_HAS_TARGET_CLONES)
if(CELLTALLY_HAS_TARGET_CLONES)
  target_compile_definitions(_core PRIVATE CELLTALLY_HAS_TARGET_CLONES)
endif()

if(MSVC)
  target_compile_options(_core PRIVATE /W3 /bigobj /openmp:experimental)
else()
  # -fopenmp-simd honours the simd pragmas and links no OpenMP runtime.
  target_compile_options(_core PRIVATE -Wall -Wextra -fopenmp-simd -fno-math-errno
                                       -fno-trapping-math)
endif()
if(CELLTALLY_WERROR)
  set_target_properties(_core PROPERTIES COMPILE_WARNING_AS_ERROR ON)
endif()
if(CELLTALLY_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(_core PRIVATE ${sanitizers} -O1)
  target_link_options(_core PRIVATE ${sanitizers})
endif()

install(TARGETS _core DESTINATION celltally)
# Python reads R objects with the R package's own code.
install(FILES r-wrapper/R/extract.R r-wrapper/R/extract_spots.R DESTINATION celltally)
