// Audits that the service itself ends.
#pragma once

#include "assay/v1/verdict.pb.h"

namespace assay {

// The halt's message for a replay that ran to its end. Any other says what cut it short.
inline constexpr const char* kReplayRanToItsEnd = "a replay is not an audit";

inline void SetHalt(v1::Verdict& verdict, v1::Outcome outcome, v1::Halt::Stage stage,
                    const std::string& message, const std::string& last_output = "") {
  v1::Halt& halt = *verdict.mutable_halt();
  halt.set_outcome(outcome);
  halt.set_stage(stage);
  halt.set_message(message);
  halt.set_last_output(last_output);
}

inline v1::Verdict ServiceFault(const std::string& message) {
  v1::Verdict verdict;
  SetHalt(verdict, v1::OUTCOME_ERROR, v1::Halt::STAGE_SERVICE, message);
  return verdict;
}

}  // namespace assay
