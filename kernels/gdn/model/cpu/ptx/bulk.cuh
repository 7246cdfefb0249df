// cuda/ptx/bulk.cuh, on the model.
#pragma once

#include "ptx/base.cuh"

namespace assay::gdn::ptx {

void InitArrival(uint64_t* arrival, int copies);
void CopyBulk(void* to, const void* from, uint32_t bytes, uint64_t* arrival);
void WaitForArrival(uint64_t* arrival, uint32_t parity);

}  // namespace assay::gdn::ptx
