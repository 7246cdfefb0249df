add_library(gdn_reference STATIC chunked.cc oracle.cc sequences.cc)
target_include_directories(gdn_reference PUBLIC include)
target_link_libraries(gdn_reference PUBLIC assay::torch)

add_library(assay_gdn_reference MODULE operators.cc)
target_link_libraries(assay_gdn_reference PRIVATE gdn_reference)
