pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET libseccomp)

add_library(
  sandbox STATIC
  confine.cc
  control_group.cc
  folder.cc
  fork_server.cc
  host.cc
  host_watch.cc
  keeper.cc
  landlock.cc
  proc_file.cc
  process.cc
  root.cc
  sandbox.cc
  scratch.cc
  syscall_filter.cc
  usage.cc)
target_link_libraries(sandbox PUBLIC ipc PRIVATE PkgConfig::seccomp)

assay_test(
  sandbox_test
  SOURCES control_group_test.cc host_watch_test.cc sandbox_test.cc scratch_test.cc usage_test.cc
  LIBRARIES sandbox PkgConfig::seccomp)
