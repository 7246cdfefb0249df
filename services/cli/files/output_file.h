// Files and streams that a command writes.
#pragma once

#include <stop_token>
#include <string>
#include <string_view>

#include "base/errors.h"
#include "base/files/whole_file.h"

namespace assay::cli {

inline constexpr std::string_view kStandardOutput = "-";

// Unlike the errors that a signal causes, it is told after an interruption too.
struct WriteError : ServiceError {
  using ServiceError::ServiceError;
};

// Under any name, such as /dev/stdout.
bool IsStandardOutput(const std::string& path);

// Passes a text to its argument, piece by piece.
using Writing = std::function<void(const std::function<void(std::string_view)>&)>;

// A file is written whole or not at all, and a stream is added to. A stop ends the wait for a named
// pipe's reader. Throws ServiceError.
void WriteOutput(const std::string& path, const Writing& writing, const std::stop_token& stop,
                 IfExists if_exists = IfExists::kReplace);

// To standard output. Throws ServiceError.
void Print(const std::string& text);

// Or a file that is opened later would get a closed stream's number, and with it the stream's text.
void ReserveStandardStreams();

}  // namespace assay::cli
