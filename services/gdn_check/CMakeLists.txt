room_sources(sources tests .)
add_library(gdn_check STATIC ${sources})
target_link_libraries(gdn_check PUBLIC cli)

assay_test(gdn_check_test SOURCES ${tests} LIBRARIES gdn_check)
