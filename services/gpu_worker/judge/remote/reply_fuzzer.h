// Fuzzes the judge's reader of candidate messages. scripts/fuzz.sh runs it under libFuzzer.
//
// An input is what the candidate's processes send, one message a line, so that a mutation need not
// mend a length. A line's first character may change that:
//   ~  The process closes its end. The following lines are the next process's.
//   +  One more of the message's first bytes comes with a descriptor. May be repeated.
//   !  The rest of the input is sent as it is, without a frame.
#pragma once

#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "assay/verify/kernel.h"

namespace assay::runner::fuzz {

// Has a RemoteKernel connect, build once and run twice, and returns the replies: fewer if a process
// did not greet it. Any exception is a bug in the reader.
std::vector<verify::Reply> Play(std::string_view input);

// What the real sender writes for a range of replies.
std::vector<std::string> Seeds();

// Changes, removes or repeats one JSON value in one line.
std::string MutateValue(std::string_view input, std::minstd_rand& random);

}  // namespace assay::runner::fuzz
