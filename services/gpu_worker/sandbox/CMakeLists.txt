pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET libseccomp)

room_sources(sources tests .)
add_library(sandbox STATIC ${sources})
target_link_libraries(sandbox PUBLIC wire PRIVATE PkgConfig::seccomp)

assay_test(sandbox_test SOURCES ${tests} LIBRARIES sandbox PkgConfig::seccomp)
