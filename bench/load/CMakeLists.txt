find_package(CLI11 REQUIRED)

add_executable(assay_load coordinator_process.cc main.cc simulated_fleet.cc)
target_include_directories(assay_load PRIVATE ${PROJECT_SOURCE_DIR}/bench)
target_link_libraries(assay_load PRIVATE verdict sandbox CLI11::CLI11)
set_target_properties(assay_load PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
