// Every file of verdicts that a command's flags ask for.
#pragma once

#include "cli/flags/commands.h"
#include "verdict/views/results.h"

namespace assay::cli {

// Throws InputError if one cannot or must not be written, or two are the same. It changes nothing.
void RequireWritableOutputs(const Flags& flags);

bool HasOutputs(const Flags& flags);
bool TakesStandardOutput(const Flags& flags);

// The summary goes first, to standard output unless one of the files takes that. Writes all that it
// can, and then throws ServiceError if there was one that it could not.
void WriteOutputs(const Flags& flags, const Results& results, const std::string& summary,
                  const std::stop_token& stop);

}  // namespace assay::cli
