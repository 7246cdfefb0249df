target_sources(cli PRIVATE batch_list.cc commands.cc comparison_tables.cc)

if(TARGET cli_test)
  target_sources(cli_test PRIVATE rates_test.cc)
endif()
