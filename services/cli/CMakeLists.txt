find_package(CLI11 REQUIRED)

add_library(
  cli STATIC
  batch_commands.cc
  batch_run.cc
  client.cc
  daemon_commands.cc
  doctor_command.cc
  finding_text.cc
  gdn_command.cc
  gdn_text.cc
  json_lines.cc
  kernelbench_names.cc
  near_matches.cc
  output_file.cc
  output_guard.cc
  policy_file.cc
  private_service.cc
  progress_bar.cc
  reading_commands.cc
  replay_command.cc
  report_tables.cc
  service_commands.cc
  signals.cc
  source.cc
  status_text.cc
  summary.cc
  tables.cc
  terminal.cc
  timing_text.cc
  verdict_file.cc
  verdict_text.cc)
target_link_libraries(cli PUBLIC analysis coordinator worker)

add_executable(assay flag_groups.cc main.cc)
target_compile_definitions(assay PRIVATE ASSAY_VERSION="${PROJECT_VERSION}")
target_link_libraries(assay PRIVATE cli CLI11::CLI11)
set_target_properties(assay PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

assay_test(
  cli_test
  SOURCES output_test.cc replay_target_test.cc report_test.cc source_test.cc
  LIBRARIES cli)

add_subdirectory(diff)
add_subdirectory(export)
add_subdirectory(input)
