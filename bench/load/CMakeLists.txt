find_package(CLI11 REQUIRED)

room_sources(sources tests .)
add_executable(assay_load ${sources})
target_include_directories(assay_load PRIVATE ${PROJECT_SOURCE_DIR}/bench)
target_link_libraries(assay_load PRIVATE store sandbox CLI11::CLI11)
set_target_properties(assay_load PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
