# Builds alone, as pip does it, or as a part of Kernel Assay, which adds the references and models.
cmake_minimum_required(VERSION 3.25)
project(AssayGdn LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CUDA_STANDARD 17)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_CUDA_VISIBILITY_PRESET hidden)
set(GDN_DIR ${CMAKE_CURRENT_SOURCE_DIR})

# gdn_library(NAME SUFFIX): the kernels in five units, which are CUDA if SUFFIX is cu.
function(gdn_library name suffix)
  set(units ${CMAKE_CURRENT_BINARY_DIR}/units/activation.${suffix})
  file(CONFIGURE OUTPUT ${units} CONTENT [[
#include "activation.cuh"
template void assay::gdn::LaunchActivation<assay::gdn::Half>(const Activation&);
template void assay::gdn::LaunchActivation<assay::gdn::BFloat16>(const Activation&);
]] @ONLY)
  foreach(element Half BFloat16)
    foreach(channel_decay false true)
      set(unit ${CMAKE_CURRENT_BINARY_DIR}/units/${element}_${channel_decay}.${suffix})
      file(CONFIGURE OUTPUT ${unit} CONTENT [[
#include "passes.cuh"
template void assay::gdn::LaunchPass<assay::gdn::@element@, @channel_decay@>(const Problem&, bool);
]] @ONLY)
      list(APPEND units ${unit})
    endforeach()
  endforeach()
  add_library(${name} MODULE ${GDN_DIR}/src/library.cc ${units})
  target_include_directories(${name} PRIVATE ${GDN_DIR}/src)
  # They are apart so that they compile side by side.
  if(NOT CMAKE_UNITY_BUILD)
    set_target_properties(${name} PROPERTIES UNITY_BUILD OFF)
  endif()
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-fno-strict-aliasing>)
endfunction()

include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER OR PROJECT_IS_TOP_LEVEL)
  # OFF, since CMake 3.25 does not know the architectures whose names end in a letter.
  set(CMAKE_CUDA_ARCHITECTURES OFF)
  enable_language(CUDA)
  set(GDN_SM90 -gencode=arch=compute_90a,code=sm_90a)
  # sm_100f serves the whole family, such as sm_103, and came with nvcc 12.9. sm_100a is one chip.
  set(blackwell 100f)
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12.9)
    set(blackwell 100a)
  endif()
  gdn_library(assay_gdn cu)
  target_include_directories(assay_gdn PRIVATE cuda)
  target_compile_options(assay_gdn PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:${GDN_SM90}
                         -gencode=arch=compute_${blackwell},code=sm_${blackwell}>)
  target_compile_definitions(assay_gdn PRIVATE
                             $<$<COMPILE_LANGUAGE:CXX>:GDN_TARGETS="sm_90a,sm_${blackwell}">)
  # The static CUDA runtime must not stand in for PyTorch's.
  target_link_options(assay_gdn PRIVATE -Wl,--exclude-libs,ALL)
else()
  message(STATUS "No nvcc: the GDN kernels are not built for a GPU")
endif()

if(PROJECT_IS_TOP_LEVEL)
  install(TARGETS assay_gdn LIBRARY DESTINATION assay_gdn)
  return()
endif()

# Beside the runner, where sandboxes find them.
cmake_path(GET ASSAY_RUNNER_DIR PARENT_PATH GDN_OUTPUT_DIR)
file(GLOB package_files RELATIVE ${GDN_DIR}/python CONFIGURE_DEPENDS python/*/*.py)
foreach(file ${package_files})
  configure_file(python/${file} ${GDN_OUTPUT_DIR}/${file} COPYONLY)
endforeach()
if(TARGET assay_gdn)
  set_target_properties(assay_gdn PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${GDN_OUTPUT_DIR}/assay_gdn)
endif()
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${GDN_OUTPUT_DIR}/assay_gdn_check)

add_subdirectory(reference)
if(ASSAY_BUILD_TESTS)
  add_subdirectory(model)
endif()
