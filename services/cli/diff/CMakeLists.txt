target_sources(
  cli
  PRIVATE batch_list.cc
          commands.cc
          comparison.cc
          comparison_json.cc
          comparison_tables.cc
          exact_tests.cc
          rates.cc
          side.cc
          warnings.cc)

if(TARGET cli_test)
  target_sources(cli_test PRIVATE rates_test.cc)
endif()
