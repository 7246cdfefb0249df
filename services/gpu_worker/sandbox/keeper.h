// The process that stays outside a sandbox to watch it, end it and say how it ended.
#pragma once

#include "gpu_worker/sandbox/confinement/spec.h"

namespace assay::sandbox {

// Makes the calling process a keeper, which never returns. Only its confined descendant does,
// with the channel.
wire::Channel KeepSandbox(const Spec& spec, const Paths& readable, wire::Descriptor channel,
                          wire::Channel lifeline);

}  // namespace assay::sandbox
