find_package(CLI11 REQUIRED)
find_package(pugixml REQUIRED)
find_package(ZLIB REQUIRED)
find_library(CSV_LIBRARY csv REQUIRED)
find_library(YAML_LIBRARY yaml-cpp REQUIRED)

# The program is kept in the binary, so that a machine without the runner can submit Parquet.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS input/tables/parquet_rows.py)
file(READ input/tables/parquet_rows.py program)
file(CONFIGURE OUTPUT parquet_rows.inc CONTENT "R\"python(@program@)python\"\n" @ONLY)

room_sources(sources tests commands comparison export files input report source terminal text)
add_library(cli STATIC ${sources})
target_include_directories(cli PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(cli PUBLIC http worker
                      PRIVATE pugixml::pugixml ZLIB::ZLIB ${CSV_LIBRARY} ${YAML_LIBRARY})

add_executable(assay main.cc)
target_compile_definitions(assay PRIVATE ASSAY_VERSION="${PROJECT_VERSION}")
target_link_libraries(assay PRIVATE cli gdn_check CLI11::CLI11)
add_dependencies(assay rooms)
set_target_properties(assay PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

assay_test(cli_test SOURCES ${tests} LIBRARIES cli)
