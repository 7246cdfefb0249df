// Files that a command writes.
#pragma once

#include <string>
#include <string_view>

#include "cli/commands.h"

namespace assay::cli {

inline constexpr std::string_view kStandardOutput = "-";

// Throws InputError if `path`, the value of `flag`, cannot be written or is one of the command's
// inputs. It changes nothing, so it can come before the work.
void RequireWritable(const char* flag, const std::string& path, const Flags& flags);

enum class IfExists { kReplace, kFail };

// Throws ServiceError.
void WriteOutput(const std::string& path, const std::string& text,
                 IfExists if_exists = IfExists::kReplace);

// To standard output. Throws ServiceError.
void Print(const std::string& text);

}  // namespace assay::cli
