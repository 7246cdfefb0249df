# tensors/ needs LibTorch, and is built with the runner.
add_library(wire STATIC channel.cc)
target_include_directories(wire PUBLIC ${PROJECT_SOURCE_DIR}/services)
target_link_libraries(wire PUBLIC nlohmann_json::nlohmann_json)

assay_test(wire_test SOURCES channel_test.cc LIBRARIES wire)
