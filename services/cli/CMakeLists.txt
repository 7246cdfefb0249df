find_package(CLI11 REQUIRED)

add_library(
  cli STATIC
  batch_files.cc
  client.cc
  commands.cc
  policy_file.cc
  progress_bar.cc
  signals.cc
  summary.cc
  terminal.cc
  verdict_json.cc)
target_link_libraries(cli PUBLIC coordinator worker)
target_precompile_headers(cli PRIVATE <assay/v1/audit_service.pb.h> <nlohmann/json.hpp>
                          <spdlog/spdlog.h>)

add_executable(assay main.cc)
target_link_libraries(assay PRIVATE cli CLI11::CLI11)
set_target_properties(assay PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

assay_test(cli_test SOURCES batch_files_test.cc output_test.cc LIBRARIES cli)
