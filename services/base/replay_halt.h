// What the worker and the command agree on about a replay's verdict.
#pragma once

namespace assay {

// The halt's message for a replay that ran to its end. Any other says what cut it short.
inline constexpr const char* kReplayRanToItsEnd = "a replay is not an audit";

}  // namespace assay
