// A verdict's contract, as a task would declare it.
#pragma once

#include <string>
#include <vector>

#include "assay/v1/verdict.pb.h"

namespace assay {

// The statement `CONTRACT = {...}`, with a comment on each field that was inferred.
std::string ContractAsPython(const v1::Verdict& verdict);

// A printable line for each axis and argument, and one for the rest. "~" marks what was inferred.
std::vector<std::string> ContractInBrief(const v1::Verdict& verdict);

}  // namespace assay
