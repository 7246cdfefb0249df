room_sources(sources tests src)
add_library(verify STATIC ${sources})
add_library(assay::verify ALIAS verify)
target_compile_features(verify INTERFACE cxx_std_20)
target_include_directories(verify PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                           PRIVATE src)
target_include_directories(verify SYSTEM PUBLIC $<BUILD_INTERFACE:${ASSAY_GENERATED}>)
add_dependencies(verify check_list plain_messages)
target_link_libraries(verify PUBLIC assay::torch
                      PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json> PkgConfig::sodium
                              ${CMAKE_DL_LIBS})

room_sources(fixture tests tests)
assay_test(verify_test ONE_PROCESS SOURCES ${fixture} ${tests} LIBRARIES verify)
if(TARGET verify_test)
  target_include_directories(verify_test PRIVATE src tests)
endif()
