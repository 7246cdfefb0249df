# Defines assay::torch and assay::torch_python from the PyTorch that Python_EXECUTABLE imports.
# PyTorch's own CMake package is not used: for a CUDA wheel it insists on nvcc.
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)

# The wheels are built against headers and libraries alone, and name these three themselves.
if(NOT (TORCH_DIR AND TORCH_VERSION AND TRITON_DIR))
  execute_process(
    COMMAND ${Python_EXECUTABLE} -I -c
            "import torch, triton; print(torch.__path__[0], triton.__path__[0], torch.__version__, int(torch.compiled_with_cxx11_abi()), int(torch.version.debug), sep=';')"
    OUTPUT_VARIABLE torch_facts
    OUTPUT_STRIP_TRAILING_WHITESPACE
    RESULT_VARIABLE torch_status)
  if(NOT torch_status EQUAL 0)
    message(FATAL_ERROR "${Python_EXECUTABLE} cannot import torch and triton. Run `make setup`, "
                        "or pass -DPython_EXECUTABLE= a Python that has both.")
  endif()
  list(GET torch_facts 0 TORCH_DIR)
  list(GET torch_facts 1 TRITON_DIR)
  list(GET torch_facts 2 TORCH_VERSION)
  list(GET torch_facts 3 torch_cxx11_abi)
  list(GET torch_facts 4 torch_debug)
  if(NOT torch_cxx11_abi)
    message(FATAL_ERROR "PyTorch ${TORCH_VERSION} uses the pre-C++11 ABI. Use 2.7 or later.")
  endif()
endif()
# As in assay_runner/_native/__init__.py.
string(REGEX REPLACE "^([0-9]+\\.[0-9]+)\\.[0-9]+(\\+.*)?$" "\\1" TORCH_SERIES ${TORCH_VERSION})
message(STATUS "PyTorch ${TORCH_VERSION} in ${TORCH_DIR}")

add_library(assay::torch INTERFACE IMPORTED)
target_include_directories(assay::torch INTERFACE ${TORCH_DIR}/include)
target_compile_definitions(assay::torch INTERFACE AT_PER_OPERATOR_HEADERS)
if(NOT torch_debug)
  # Some of LibTorch's classes, such as RecordFunction, have other members without it.
  target_compile_definitions(assay::torch INTERFACE NDEBUG)
endif()
target_link_libraries(assay::torch INTERFACE ${TORCH_DIR}/lib/libtorch_cpu.so
                                             ${TORCH_DIR}/lib/libc10.so)

add_library(assay::torch_python INTERFACE IMPORTED)
target_link_libraries(assay::torch_python INTERFACE assay::torch
                                                    ${TORCH_DIR}/lib/libtorch_python.so)

# Triton ships cuda.h and CUPTI's headers, so no CUDA toolkit is needed to build.
set(ASSAY_CUDA_HEADERS ${TRITON_DIR}/backends/nvidia/include)
