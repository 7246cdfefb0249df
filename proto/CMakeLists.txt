find_package(Protobuf REQUIRED)

set(protos assay/v1/contract assay/v1/verdict assay/v1/audit_service assay/v1/worker_service)
list(TRANSFORM protos APPEND .proto OUTPUT_VARIABLE proto_files)

if(ASSAY_BUILD_RUNNER)
  add_executable(plain_structs plain_structs.cc)
  target_link_libraries(plain_structs PRIVATE protobuf::libprotobuf)
  set(header ${ASSAY_GENERATED}/assay/verify/messages.h)
  add_custom_command(
    OUTPUT messages.stamp
    BYPRODUCTS ${header}
    COMMAND protobuf::protoc -I${CMAKE_CURRENT_SOURCE_DIR} --include_imports --include_source_info
            --descriptor_set_out=messages.binpb assay/v1/audit_service.proto
    COMMAND plain_structs Verdict Pair Settings < messages.binpb > messages.stamp
    COMMAND ${CMAKE_COMMAND} -E copy_if_different messages.stamp ${header}
    DEPENDS plain_structs ${proto_files})
  add_custom_target(plain_messages DEPENDS messages.stamp)
  add_dependencies(generated_sources plain_messages)
endif()
if(NOT ASSAY_BUILD_SERVICE)
  return()
endif()

pkg_check_modules(grpc REQUIRED IMPORTED_TARGET GLOBAL grpc++)
find_program(GRPC_CPP_PLUGIN grpc_cpp_plugin REQUIRED)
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
add_dependencies(generated_sources assay_proto_sources)

add_library(assay_proto STATIC ${generated})
add_dependencies(assay_proto assay_proto_sources)
target_compile_options(assay_proto PRIVATE -w)
# protoc gives the same private names to each file that it writes.
set_target_properties(assay_proto PROPERTIES UNITY_BUILD OFF)
target_include_directories(assay_proto SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(assay_proto PUBLIC PkgConfig::grpc protobuf::libprotobuf)
