add_library(
  analysis STATIC
  command_line.cc
  comparison.cc
  comparison_json.cc
  exact_tests.cc
  policy_text.cc
  rates.cc
  replay_target.cc
  report_json.cc
  results.cc
  side.cc
  statistics.cc
  verdict_json.cc
  warnings.cc)
target_link_libraries(analysis PUBLIC common nlohmann_json::nlohmann_json)
