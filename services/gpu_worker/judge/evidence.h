// libverify's results in the JSON form of assay.v1's messages, which is how they reach the daemon:
// this side cannot link protobuf.
#pragma once

#include "assay/verify/speed.h"
#include "gpu_worker/wire/channel.h"

namespace assay::runner {

wire::Json AsEvidence(const verify::Finding& finding);
wire::Json AsEvidence(const verify::Check& check);
wire::Json AsEvidence(const verify::Halt& halt);
// An assay.v1.Timing, for a speed that was measured.
wire::Json AsEvidence(const verify::Speed& speed);

}  // namespace assay::runner
