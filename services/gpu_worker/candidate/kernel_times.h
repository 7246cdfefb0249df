// How long kernels run on the device, by CUPTI's own records of them.
#pragma once

#include <c10/core/Device.h>

#include <functional>
#include <map>
#include <string>

namespace assay::runner {

// Seconds, by symbol.
using KernelTimes = std::map<std::string, double>;

// Does the work and waits for the device. Empty if CUPTI will not serve.
KernelTimes TimeKernels(c10::Device device, const std::function<void()>& work);

}  // namespace assay::runner
