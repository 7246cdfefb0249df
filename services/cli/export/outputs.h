// The files that a command's flags ask for, and what they must not replace.
#pragma once

#include <string>
#include "cli/flags/commands.h"
#include "verdict/views/results.h"
#include "verdict/views/verdict_spool.h"

namespace assay::cli {

// Throws InputError if one cannot or must not be written, or two are the same. It changes nothing.
void RequireWritableOutputs(const Flags& flags);

bool HasOutputs(const Flags& flags);
bool TakesStandardOutput(const Flags& flags);

// The summary goes first, to standard output unless one of the files takes that. Writes all that it
// can, and then throws ServiceError if there was one that it could not.
void WriteOutputs(const Flags& flags, const Results& results, const VerdictSpool& verdicts,
                  const std::string& summary, const std::stop_token& stop);

// output_guard.cc. These change nothing, so they can come before the work.

// By identity, also if the file is yet to be made. Either may be kStandardOutput.
bool IsSameOutput(const std::string& one, const std::string& other);

// Throws InputError if `path` is any SQLite file, or a name that SQLite uses beside one.
void RequireNoDatabase(const char* what, const std::string& path);

enum class Content { kVerdicts, kScript };

// Throws InputError if `path` cannot be written, or is one of the command's inputs, a database, or
// kernels that were meant to be an input.
void RequireWritable(const char* what, const std::string& path, Content content,
                     const Flags& flags);

}  // namespace assay::cli
