find_package(spdlog REQUIRED GLOBAL)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET GLOBAL cpp-httplib)

room_sources(sources tests .)
add_library(base STATIC ${sources})
target_include_directories(base PUBLIC ${PROJECT_SOURCE_DIR}/services)
target_link_libraries(base PUBLIC assay_proto spdlog::spdlog PRIVATE PkgConfig::sodium)

assay_test(base_test SOURCES ${tests} LIBRARIES base)
