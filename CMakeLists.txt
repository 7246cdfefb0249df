cmake_minimum_required(VERSION 3.25)
project(KernelAssay VERSION 0.2.0 LANGUAGES C CXX)

# LibTorch carries its own protobuf, so these two halves never share a binary.
option(ASSAY_BUILD_SERVICE "Build the gRPC side: the assay command and both daemons" ON)
option(ASSAY_BUILD_RUNNER "Build the LibTorch side: libverify and the sandboxed runner" ON)
option(ASSAY_BUILD_TESTS "Build the unit tests" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
add_compile_options(-Wall -Wextra -Wshadow -Wno-missing-field-initializers)

# The worker finds this folder relative to the assay binary.
set(ASSAY_RUNNER_DIR ${PROJECT_BINARY_DIR}/lib/assay/assay_runner)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
find_package(nlohmann_json 3.11 REQUIRED)
pkg_check_modules(sodium REQUIRED IMPORTED_TARGET libsodium)

if(ASSAY_BUILD_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  include(GoogleTest)
endif()

# assay_test(NAME [ONE_PROCESS] SOURCES file... LIBRARIES target...)
# ONE_PROCESS is for cases that take less time than loading LibTorch does.
function(assay_test name)
  if(NOT ASSAY_BUILD_TESTS)
    return()
  endif()
  cmake_parse_arguments(arg "ONE_PROCESS" "" "SOURCES;LIBRARIES" ${ARGN})
  add_executable(${name} EXCLUDE_FROM_ALL ${arg_SOURCES})
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
  add_dependencies(unit_tests ${name})
  # The limit makes a deadlock fail instead of hanging the run.
  if(arg_ONE_PROCESS)
    add_test(NAME ${name} COMMAND ${name} --gtest_brief=1)
    set_tests_properties(${name} PROPERTIES TIMEOUT 600)
  else()
    gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 120
                         PROPERTIES TIMEOUT 600)
  endif()
endfunction()
add_custom_target(unit_tests)
add_custom_target(generated_sources)

include(cmake/Checks.cmake)
include(cmake/Rooms.cmake)

add_subdirectory(proto)
add_subdirectory(services/gpu_worker/wire)
add_subdirectory(services/gpu_worker/sandbox)

if(ASSAY_BUILD_RUNNER)
  include(cmake/PyTorch.cmake)
  add_subdirectory(libverify)
  add_subdirectory(services/gpu_worker/runner)
  add_subdirectory(kernels/gdn)
endif()

if(ASSAY_BUILD_SERVICE)
  add_subdirectory(services/base)
  add_subdirectory(services/verdict)
  add_subdirectory(services/metrics)
  add_subdirectory(services/store)
  add_subdirectory(services/coordinator)
  add_subdirectory(services/dashboard)
  add_subdirectory(services/http)
  add_subdirectory(services/gpu_worker/daemon)
  add_subdirectory(services/cli)
  add_subdirectory(bench/load)
endif()

include(cmake/Unity.cmake)
unite_targets(${PROJECT_SOURCE_DIR})
include(cmake/Install.cmake)
