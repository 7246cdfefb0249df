find_package(Boost 1.74 REQUIRED CONFIG COMPONENTS context)

add_library(gdn_machine OBJECT cpu/base.cc cpu/machine.cc cpu/wgmma.cc)
target_include_directories(gdn_machine PUBLIC cpu . ${GDN_DIR}/src)
target_compile_options(gdn_machine PRIVATE -O3 PUBLIC -fno-strict-aliasing)
target_link_libraries(gdn_machine PUBLIC Boost::context)

gdn_library(assay_gdn_cpu_sm90 cc)
target_link_libraries(assay_gdn_cpu_sm90 PRIVATE gdn_machine)
set_target_properties(assay_gdn_cpu_sm90 PROPERTIES EXCLUDE_FROM_ALL ON)
add_dependencies(unit_tests assay_gdn_cpu_sm90)
