room_sources(sources tests .)
add_library(worker STATIC ${sources})
target_compile_definitions(worker PRIVATE ASSAY_VERSION="${PROJECT_VERSION}")
target_link_libraries(worker PUBLIC metrics sandbox http_server)

assay_test(worker_test SOURCES ${tests} LIBRARIES worker)
