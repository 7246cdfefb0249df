room_sources(sources tests .)
add_library(http STATIC ${sources})
target_link_libraries(http PUBLIC coordinator dashboard http_server)

assay_test(http_test SOURCES ${tests} LIBRARIES http)
