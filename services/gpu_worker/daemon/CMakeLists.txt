add_library(
  worker STATIC
  attempt.cc
  coordinator_link.cc
  device_health.cc
  device_share.cc
  gdn_watch.cc
  host_blame.cc
  installation.cc
  kept_judge.cc
  monitoring_server.cc
  packages.cc
  runner.cc
  sandbox_supply.cc
  slots.cc
  start_line.cc
  station.cc
  supervisor.cc
  template_process.cc
  worker.cc
  worker_metrics.cc)
target_compile_definitions(worker PRIVATE ASSAY_VERSION="${PROJECT_VERSION}")
target_link_libraries(worker PUBLIC common metrics sandbox PRIVATE PkgConfig::httplib)

assay_test(
  worker_test
  SOURCES device_health_test.cc device_share_test.cc gdn_watch_test.cc host_blame_test.cc
          kept_judge_test.cc monitoring_test.cc packages_test.cc slots_test.cc start_line_test.cc
  LIBRARIES worker PkgConfig::httplib)
