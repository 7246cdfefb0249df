room_sources(sources tests ../candidate ../judge ../wire/tensors)
list(FILTER sources EXCLUDE REGEX "_fuzzer\\.cc$")
add_library(runner STATIC ${sources})
target_include_directories(runner SYSTEM PRIVATE ${ASSAY_CUDA_HEADERS})
target_link_libraries(runner PUBLIC verify wire PRIVATE ${CMAKE_DL_LIBS})

Python_add_library(_native MODULE WITH_SOABI bindings.cc python_module.cc python_task.cc)
target_link_libraries(_native PRIVATE runner sandbox assay::torch_python)
set_target_properties(_native PROPERTIES LIBRARY_OUTPUT_DIRECTORY
                      ${ASSAY_RUNNER_DIR}/_native/torch-${TORCH_SERIES})

# The package is copied beside its extension, so that a sandbox sees nothing of the checkout.
file(GLOB_RECURSE package_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/assay_runner
     assay_runner/*.py)
foreach(file IN LISTS package_files)
  set(source ${CMAKE_CURRENT_SOURCE_DIR}/assay_runner/${file})
  add_custom_command(OUTPUT ${ASSAY_RUNNER_DIR}/${file} DEPENDS ${source}
                     COMMAND ${CMAKE_COMMAND} -E copy ${source} ${ASSAY_RUNNER_DIR}/${file})
  list(APPEND copied_files ${ASSAY_RUNNER_DIR}/${file})
endforeach()
add_custom_target(runner_package ALL DEPENDS ${copied_files})
file(GENERATE OUTPUT ${ASSAY_RUNNER_DIR}/built_with_python CONTENT "${Python_EXECUTABLE}\n")

assay_test(runner_test ONE_PROCESS SOURCES ${tests} ../judge/remote/reply_fuzzer.cc LIBRARIES runner)
