add_library(ipc STATIC channel.cc)
target_include_directories(ipc PUBLIC ${PROJECT_SOURCE_DIR}/services)
target_link_libraries(ipc PUBLIC nlohmann_json::nlohmann_json)

assay_test(ipc_test SOURCES channel_test.cc LIBRARIES ipc)
