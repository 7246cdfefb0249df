pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET GLOBAL prometheus-cpp-core)

room_sources(sources tests .)
add_library(metrics STATIC ${sources})
target_link_libraries(metrics PUBLIC verdict PkgConfig::prometheus)
