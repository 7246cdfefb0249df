find_package(spdlog REQUIRED GLOBAL)
find_package(Boost 1.74 REQUIRED CONFIG)
find_package(OpenSSL REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)

room_sources(sources tests .)
room_sources(http_sources http_tests network/http)
list(REMOVE_ITEM sources ${http_sources})
add_library(base STATIC ${sources})
target_include_directories(base PUBLIC ${PROJECT_SOURCE_DIR}/services)
target_link_libraries(base PUBLIC assay_proto spdlog::spdlog PRIVATE PkgConfig::sodium ${ZSTD_LIBRARY})

# Apart, since Beast is slow to compile and this needs none of the protocol's headers.
add_library(http_server STATIC ${http_sources})
target_link_libraries(http_server PUBLIC base PRIVATE Boost::headers OpenSSL::SSL)

assay_test(base_test SOURCES ${tests} LIBRARIES http_server)
