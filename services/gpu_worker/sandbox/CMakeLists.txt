pkg_check_modules(seccomp REQUIRED IMPORTED_TARGET libseccomp)

room_sources(sources tests .)
add_library(sandbox STATIC ${sources})
target_link_libraries(sandbox PUBLIC wire PRIVATE PkgConfig::seccomp)

# A bomb races its keeper for one core, which other tests' keepers must not take.
assay_test(sandbox_test ALONE ForkBombTest SOURCES ${tests} LIBRARIES sandbox PkgConfig::seccomp)
