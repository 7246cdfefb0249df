// What a command must not write over. These change nothing, so they can come before the work.
#pragma once

#include <string>

#include "cli/flags/commands.h"

namespace assay::cli {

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
