find_package(SQLite3 REQUIRED)
find_package(SQLiteCpp REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET GLOBAL cpp-httplib)
find_package(OpenSSL REQUIRED GLOBAL)
find_library(GRPC_REFLECTION grpc++_reflection REQUIRED)

add_library(
  coordinator STATIC
  access.cc
  audit_service.cc
  batches.cc
  coordinator.cc
  database.cc
  fleet.cc
  gdn_results.cc
  http_server.cc
  job_rows.cc
  local_listener.cc
  metrics.cc
  needs.cc
  pruning.cc
  queue.cc
  reuse.cc
  rpc_server.cc
  schedule.cc
  schema.cc
  submission.cc
  worker_service.cc)
target_link_libraries(
  coordinator
  PUBLIC metrics SQLiteCpp SQLite::SQLite3
  PRIVATE PkgConfig::httplib OpenSSL::SSL ${GRPC_REFLECTION})

assay_test(
  coordinator_test
  SOURCES access_test.cc batches_test.cc gdn_results_test.cc queue_model_test.cc
          metrics_test.cc reuse_test.cc scheduling_test.cc store_test.cc
  LIBRARIES coordinator sandbox)
