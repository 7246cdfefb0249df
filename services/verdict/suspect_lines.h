// Points to the lines of a candidate's source that may explain a wrong value.
#pragma once

#include <string_view>

#include "assay/v1/verdict.pb.h"

namespace assay {

// Between a finding's message and such lines.
inline constexpr std::string_view kBeforeSuspectLines = "; look at ";

// Adds them to the messages of findings of a lost NaN, or of a fault at a tensor's end. They are
// chosen by their text, in any language, so a source with many such lines gets none.
void QuoteSuspectLines(std::string_view source, v1::Verdict& verdict);

}  // namespace assay
