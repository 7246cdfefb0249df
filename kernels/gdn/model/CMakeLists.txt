find_package(Boost 1.74 REQUIRED CONFIG COMPONENTS context)

add_library(gdn_machine OBJECT EXCLUDE_FROM_ALL
            cpu/base.cc cpu/bulk.cc cpu/machine.cc cpu/wgmma.cc)
target_include_directories(gdn_machine PUBLIC cpu . ${GDN_DIR}/src)
target_compile_options(gdn_machine PRIVATE -O3 PUBLIC -fno-strict-aliasing)
target_link_libraries(gdn_machine PUBLIC Boost::context)

function(use_tcgen05_model target)
  target_sources(${target} PRIVATE tcgen05/settings.cc)
  target_include_directories(${target} BEFORE PRIVATE tcgen05 .)
  target_compile_definitions(${target} PRIVATE GDN_MODEL_TCGEN05)
endfunction()

foreach(library assay_gdn_cpu_sm90 assay_gdn_cpu_sm100)
  gdn_library(${library} cc)
  target_link_libraries(${library} PRIVATE gdn_machine)
endforeach()
use_tcgen05_model(assay_gdn_cpu_sm100)
# `assay gdn-check --device cpu` runs the other.
set_target_properties(assay_gdn_cpu_sm90 PROPERTIES EXCLUDE_FROM_ALL ON)
add_dependencies(unit_tests assay_gdn_cpu_sm90)

# Only a Hopper card can run it, so only `make bundle` builds it.
add_custom_target(gdn_for_bundle)
if(TARGET assay_gdn)
  gdn_library(assay_gdn_hopper_sm100 cu)
  target_include_directories(assay_gdn_hopper_sm100 PRIVATE ../cuda)
  target_compile_options(assay_gdn_hopper_sm100 PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:${GDN_SM90}>)
  set_target_properties(assay_gdn_hopper_sm100 PROPERTIES EXCLUDE_FROM_ALL ON)
  use_tcgen05_model(assay_gdn_hopper_sm100)
  add_dependencies(gdn_for_bundle assay_gdn_hopper_sm100)
endif()

# CUTLASS's headers need CUDA's.
find_path(CUTLASS_INCLUDE cute/tensor.hpp HINTS ${PROJECT_SOURCE_DIR}/../../.venv/cutlass
          PATH_SUFFIXES cutlass_library/source/include)
if(TARGET assay_gdn AND CUTLASS_INCLUDE)
  assay_test(gdn_layouts_test SOURCES layouts_test.cc LIBRARIES gdn_machine)
  target_include_directories(gdn_layouts_test PRIVATE tcgen05)
  target_include_directories(gdn_layouts_test SYSTEM PRIVATE ${CUTLASS_INCLUDE}
    ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES} ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES}/cccl)
endif()
