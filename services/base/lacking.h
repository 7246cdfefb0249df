// Errors that say what a worker lacks to run a kernel, such as its language.
#pragma once

#include <string_view>

namespace assay {

// How they begin, as in assay_runner/faults.py. Any worker may give one, since it earns a candidate
// only what an exception would.
inline constexpr std::string_view kWorkerLacks = "the worker lacks ";

// The rest of a finding's or halt's message that is such an error, or nothing.
inline std::string_view WhatIsLacking(std::string_view message) {
  constexpr std::string_view kLead = "cannot run here: ";
  if (message.starts_with(kLead)) message.remove_prefix(kLead.size());
  return message.starts_with(kWorkerLacks) ? message.substr(kWorkerLacks.size()) : "";
}

}  // namespace assay
