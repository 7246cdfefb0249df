// Divides a host's cores and memory among a worker's devices.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "gpu_worker/daemon/sharing/device_share.h"

namespace assay::worker {

struct Device {
  // "cpu", or the card's name.
  std::string name;
  // For CUDA_VISIBLE_DEVICES. Empty for the CPU.
  std::string card;
  int slots = 1;
  int64_t memory_bytes = 0;
  // Why it failed its self-test at the start, if it did.
  std::string trouble;
  // See assay.v1.Device.
  std::string architecture;
  // Which kind of each that it has.
  std::map<std::string, std::string> features;
  // See sandbox::Spec.
  std::vector<int> cores;
  // Devices that name one card have the same.
  std::shared_ptr<DeviceShare> share;
};

struct Host {
  std::vector<int> allowed_cores;
  // May be fewer, under a quota.
  int64_t cores = 0;
  int64_t memory_bytes = 0;
};

// Gives each its slots, cores and share. `jobs` is the slots of each, or 0 to choose.
void DivideHost(const Host& host, int jobs, std::vector<Device>& devices);

}  // namespace assay::worker
