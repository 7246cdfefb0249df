pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET GLOBAL prometheus-cpp-core)

add_library(metrics INTERFACE)
target_link_libraries(metrics INTERFACE verdict PkgConfig::prometheus)
