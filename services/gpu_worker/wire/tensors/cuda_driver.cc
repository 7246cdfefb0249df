#include "gpu_worker/wire/tensors/cuda_driver.h"

#include <dlfcn.h>

#include <stdexcept>

namespace assay::runner {

void* DriverSymbol(const char* name) {
  static void* const library = dlopen("libcuda.so.1", RTLD_NOW);
  void* symbol = library == nullptr ? nullptr : dlsym(library, name);
  if (symbol == nullptr) throw std::runtime_error(std::string("the CUDA driver has no ") + name);
  return symbol;
}

void* CuptiSymbol(const char* name) {
  // PyTorch's profiler has already brought in the CUPTI that fits its CUDA version.
  static void* const torch = dlopen("libtorch_cpu.so", RTLD_NOW | RTLD_NOLOAD);
  return torch == nullptr ? nullptr : dlsym(torch, name);
}

std::string DriverErrorText(CUresult result) {
  const char* text = nullptr;
  ASSAY_DRIVER(cuGetErrorString)(result, &text);
  return text != nullptr ? text : "CUDA error " + std::to_string(result);
}

void CheckDriver(CUresult result, const char* function) {
  if (result != CUDA_SUCCESS) throw std::runtime_error(function + (": " + DriverErrorText(result)));
}

int64_t CardBytes() {
  size_t bytes = 0;
  ASSAY_DRIVER_CALL(cuDeviceTotalMem, &bytes, 0);
  return static_cast<int64_t>(bytes);
}

double FreeShareOfCard() {
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  ASSAY_DRIVER_CALL(cuMemGetInfo, &free_bytes, &total_bytes);
  return static_cast<double>(free_bytes) / static_cast<double>(total_bytes);
}

verify::DeviceLimits CardLimits() {
  const auto attribute = [](CUdevice_attribute which) {
    int value = 0;
    ASSAY_DRIVER_CALL(cuDeviceGetAttribute, &value, which, 0);
    return value;
  };
  // The driver has no query for tensor memory, which compute capabilities 10 and 11 have.
  const int major = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
  return {.threads = attribute(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
          .registers = attribute(CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK),
          .shared_bytes = attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
          .tensor_memory_columns = major == 10 || major == 11 ? 512 : 0};
}

}  // namespace assay::runner
