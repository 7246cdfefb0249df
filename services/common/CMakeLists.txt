find_package(spdlog REQUIRED GLOBAL)

add_library(common STATIC bounds.cc feedback.cc gdn_check.cc policy.cc probe_text.cc small_files.cc
                          socket_owners.cc text.cc tokens.cc transport.cc whole_file.cc)
target_include_directories(common PUBLIC ${PROJECT_SOURCE_DIR}/services)
target_link_libraries(common PUBLIC assay_proto spdlog::spdlog PRIVATE PkgConfig::sodium)

assay_test(
  common_test
  SOURCES feedback_test.cc policy_test.cc socket_owners_test.cc transport_test.cc
  LIBRARIES common)

add_subdirectory(metrics)
