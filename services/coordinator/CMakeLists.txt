find_package(SQLite3 REQUIRED)
find_package(SQLiteCpp REQUIRED)
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET GLOBAL prometheus-cpp-pull prometheus-cpp-core)

add_library(
  coordinator STATIC
  audit_service.cc
  batches.cc
  coordinator.cc
  database.cc
  metrics.cc
  queue.cc
  schema.cc
  worker_service.cc)
target_link_libraries(coordinator PUBLIC common SQLiteCpp SQLite::SQLite3 PkgConfig::prometheus)
target_precompile_headers(coordinator PRIVATE rpc.h)

assay_test(coordinator_test SOURCES store_test.cc LIBRARIES coordinator sandbox)
