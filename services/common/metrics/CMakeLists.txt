pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET GLOBAL prometheus-cpp-core)

add_library(metrics STATIC gdn_gauges.cc registry.cc)
target_link_libraries(metrics PUBLIC common PkgConfig::prometheus)
