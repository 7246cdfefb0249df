find_package(OpenSSL REQUIRED)
find_library(GRPC_REFLECTION grpc++_reflection REQUIRED)

room_sources(sources tests .)
add_library(coordinator STATIC ${sources})
target_link_libraries(coordinator PUBLIC store metrics PRIVATE OpenSSL::SSL ${GRPC_REFLECTION})

assay_test(coordinator_test SOURCES ${tests} LIBRARIES coordinator sandbox)
