find_package(Protobuf REQUIRED)
pkg_check_modules(grpc REQUIRED IMPORTED_TARGET GLOBAL grpc++)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)

set(protos assay/v1/verdict assay/v1/audit_service assay/v1/worker_service)
list(TRANSFORM protos APPEND .proto OUTPUT_VARIABLE proto_files)
foreach(suffix .pb.cc .pb.h .grpc.pb.cc .grpc.pb.h)
  list(TRANSFORM protos APPEND ${suffix} OUTPUT_VARIABLE files)
  list(TRANSFORM files PREPEND ${CMAKE_CURRENT_BINARY_DIR}/)
  list(APPEND generated ${files})
endforeach()

add_custom_command(
  OUTPUT ${generated}
  COMMAND protobuf::protoc --cpp_out=${CMAKE_CURRENT_BINARY_DIR}
          --grpc_out=${CMAKE_CURRENT_BINARY_DIR} --plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN}
          ${proto_files}
  DEPENDS ${proto_files}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
add_custom_target(assay_proto_sources DEPENDS ${generated})

add_library(assay_proto STATIC ${generated})
add_dependencies(assay_proto assay_proto_sources)
target_compile_options(assay_proto PRIVATE -w)
# protoc gives the same private names to each file that it writes.
set_target_properties(assay_proto PROPERTIES UNITY_BUILD OFF)
target_include_directories(assay_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(assay_proto PUBLIC PkgConfig::grpc protobuf::libprotobuf)
