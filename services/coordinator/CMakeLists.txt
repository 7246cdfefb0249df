find_package(SQLite3 REQUIRED)
find_package(SQLiteCpp REQUIRED)
pkg_check_modules(httplib REQUIRED IMPORTED_TARGET GLOBAL cpp-httplib)
find_package(OpenSSL REQUIRED GLOBAL)
find_library(GRPC_REFLECTION grpc++_reflection REQUIRED)

room_sources(sources tests . ../dashboard ../http ../store)
add_library(coordinator STATIC ${sources})
target_link_libraries(
  coordinator
  PUBLIC metrics SQLiteCpp SQLite::SQLite3
  PRIVATE PkgConfig::httplib OpenSSL::SSL ${GRPC_REFLECTION})

assay_test(coordinator_test SOURCES ${tests} LIBRARIES coordinator sandbox)
