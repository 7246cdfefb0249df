// Calls and replies as parcels.
#pragma once

#include "assay/verify/kernel.h"
#include "gpu_worker/wire/tensors/tensor_pipe.h"

namespace assay::runner {

// How a candidate's process ends if the device has no room for a request, which it cannot answer
// then.
inline constexpr int kExitWithoutDeviceMemory = 77;

// From the judge, which the candidate's process trusts. Inputs keep their strides.
Parcel Pack(const verify::Call& call);
verify::Call UnpackCall(const Parcel& parcel);

// From the candidate. Unpacking throws wire::ChannelError on anything out of form, and cuts long
// text and lists short.
Parcel Pack(const verify::Reply& reply);
verify::Reply UnpackReply(const Parcel& parcel);

}  // namespace assay::runner
