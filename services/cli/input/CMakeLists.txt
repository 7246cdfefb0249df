find_package(ZLIB REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
find_library(RE2_LIBRARY re2 REQUIRED)
find_library(YAML_LIBRARY yaml-cpp REQUIRED)

# The program is kept in the binary, so that a machine without the runner can submit Parquet.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS parquet_rows.py)
file(READ parquet_rows.py program)
file(CONFIGURE OUTPUT parquet_rows.inc CONTENT "R\"python(@program@)python\"\n" @ONLY)

target_include_directories(cli PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(cli PRIVATE ZLIB::ZLIB ${CSV_LIBRARY} ${RE2_LIBRARY} ${YAML_LIBRARY})
target_sources(
  cli
  PRIVATE batch_builder.cc conversation.cc csv_rows.cc folder_pairs.cc folder_walk.cc input_file.cc
          json_rows.cc json_tables.cc kernelbench_run.cc layout.cc pair_spool.cc parquet_rows.cc
          read_pairs.cc row.cc source_file.cc table_pairs.cc table_rows.cc temporary_file.cc)

if(TARGET cli_test)
  target_sources(cli_test PRIVATE pair_spool_test.cc)
endif()
