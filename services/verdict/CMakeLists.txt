room_sources(sources tests .)
add_library(verdict STATIC ${sources})
# The dashboard compares two million kernels while its reader waits.
target_compile_options(verdict PRIVATE -O2)
target_include_directories(verdict SYSTEM PUBLIC ${ASSAY_GENERATED})
add_dependencies(verdict check_list)
find_library(RE2_LIBRARY re2 REQUIRED)
target_link_libraries(verdict PUBLIC base nlohmann_json::nlohmann_json ${RE2_LIBRARY})

assay_test(verdict_test SOURCES ${tests} LIBRARIES verdict)
