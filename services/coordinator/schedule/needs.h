// Which devices can run which jobs.
#pragma once

#include <optional>
#include <string_view>
#include <tuple>

#include "assay/v1/audit_service.pb.h"

namespace assay::coordinator {

// What a job seems to need. Unlike a batch's requirements, it holds the job back only while some
// worker has it: any device can at least say that it cannot judge the job.
struct Needs {
  // A card, and nvcc.
  bool compiler = false;
  // A card with this much memory. 1 is any card.
  int64_t memory_bytes = 0;
  // How many of its leases have lapsed.
  int lapses = 0;

  bool operator<(const Needs& other) const {
    return std::tie(compiler, memory_bytes, lapses) <
           std::tie(other.compiler, other.memory_bytes, other.lapses);
  }
};

Needs NeedsOf(std::string_view candidate, bool timed);

// A guess at how long the audit takes, higher for longer. A batch's long jobs go first, so that it
// does not end with a few of them on an idle worker.
int EffortOf(const v1::Pair& pair);

bool Meets(const v1::Device& device, const v1::Requirements& requirements);
bool Meets(const v1::Device& device, const Needs& needs);

// Greater needs, which this device does not meet, if its limits may have left the verdict
// undecided.
std::optional<Needs> Outgrown(const v1::Device& device, const v1::Verdict& verdict, Needs needs);

}  // namespace assay::coordinator
