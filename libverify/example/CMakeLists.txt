cmake_minimum_required(VERSION 3.25)
project(AuditRelu LANGUAGES CXX)

find_package(KernelAssay REQUIRED)
add_executable(audit_relu audit_relu.cc)
target_link_libraries(audit_relu PRIVATE assay::verify)
