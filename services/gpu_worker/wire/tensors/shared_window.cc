#include "gpu_worker/wire/tensors/shared_window.h"

#include <ATen/ops/from_blob.h>
#include <fcntl.h>
#include <sys/mman.h>

#include "assay/verify/local_kernel.h"
#include "gpu_worker/wire/tensors/cuda_driver.h"

namespace assay::runner {
namespace {

using wire::Checked;
using wire::Descriptor;

constexpr CUmemAllocationHandleType kByDescriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;

at::Tensor Wrap(void* address, int64_t bytes, at::Device device, std::function<void(void*)> unmap) {
  return at::for_blob(address, {bytes})
      .deleter(std::move(unmap))
      .options(at::device(device).dtype(at::kByte))
      .target_device(device)
      .make_tensor();
}

at::Tensor MapOnHost(const Descriptor& file, int64_t bytes) {
  void* address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  Checked(address == MAP_FAILED ? -1 : 0, "mapping the shared window");
  return Wrap(address, bytes, at::kCPU, [bytes](void* mapped) { munmap(mapped, bytes); });
}

CUmemLocation LocationOf(at::Device device) {
  return {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = device.index()};
}

at::Tensor MapOnCard(CUmemGenericAllocationHandle allocation, int64_t bytes, at::Device device) {
  CUdeviceptr address = 0;
  ASSAY_DRIVER_CALL(cuMemAddressReserve, &address, bytes, 0, 0, 0);
  ASSAY_DRIVER_CALL(cuMemMap, address, bytes, 0, allocation, 0);
  ASSAY_DRIVER_CALL(cuMemRelease, allocation);  // The mapping keeps it alive.
  const CUmemAccessDesc access{LocationOf(device), CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  ASSAY_DRIVER_CALL(cuMemSetAccess, address, bytes, &access, 1);
  return Wrap(reinterpret_cast<void*>(address), bytes, device, [address, bytes](void* /*mapped*/) {
    // Unmapping does not wait for copies that are still queued, and they would lose the context.
    ASSAY_DRIVER(cuCtxSynchronize)();
    ASSAY_DRIVER(cuMemUnmap)(address, bytes);
    ASSAY_DRIVER(cuMemAddressFree)(address, bytes);
  });
}

}  // namespace

SharedWindow SharedWindow::Create(at::Device device, int64_t bytes) {
  if (device.is_cpu()) {
    Descriptor file(Checked(memfd_create("window", MFD_CLOEXEC | MFD_ALLOW_SEALING), "memfd"));
    Checked(ftruncate(file.get(), bytes), "sizing the shared window");
    // Or the candidate could shrink it, and the judge would die of SIGBUS.
    Checked(fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL), "sealing");
    return Open(device, std::move(file), bytes);
  }
  const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .requestedHandleTypes = kByDescriptor,
                                       .location = LocationOf(device)};
  CUmemGenericAllocationHandle allocation = 0;
  ASSAY_DRIVER_CALL(cuMemCreate, &allocation, bytes, &properties, 0);
  int handle = -1;
  ASSAY_DRIVER_CALL(cuMemExportToShareableHandle, &handle, allocation, kByDescriptor, 0);
  // Fresh device memory may hold what the judge last freed.
  SharedWindow window{Descriptor(handle), MapOnCard(allocation, bytes, device).zero_()};
  verify::Await(device);
  return window;
}

SharedWindow SharedWindow::Open(at::Device device, Descriptor handle, int64_t bytes) {
  if (device.is_cpu()) {
    at::Tensor mapped = MapOnHost(handle, bytes);
    return {std::move(handle), std::move(mapped)};
  }
  CUmemGenericAllocationHandle allocation = 0;
  ASSAY_DRIVER_CALL(cuMemImportFromShareableHandle, &allocation,
                    reinterpret_cast<void*>(static_cast<intptr_t>(handle.get())), kByDescriptor);
  return {std::move(handle), MapOnCard(allocation, bytes, device)};
}

}  // namespace assay::runner
