// The text of a file or a pipe, unpacked if it is gzip.
#pragma once

#include <zlib.h>

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "base/files/temporary_file.h"

namespace assay::cli {

inline constexpr std::string_view kStandardInput = "-";

// One pass over the bytes. Methods throw InputError with the place, or ServiceError on a stop.
class ByteReader {
 public:
  ByteReader(const std::string& path, std::string name, std::stop_token stop);

  // EOF at the end.
  [[nodiscard]] int Peek() const { return next_; }
  // Any kind of line ending comes as "\n".
  char Take();
  // Skips white space and byte-order marks, which joined files have in their middle, and peeks.
  int PeekPastSpace();
  // With its ending. Empty at the end.
  std::string TakeLine();

  // Where the next byte is.
  [[nodiscard]] int64_t line() const { return line_; }
  [[nodiscard]] std::string place() const { return name_ + ":" + std::to_string(line_); }

 private:
  void Advance();

  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
  std::string name_;
  std::stop_token stop_;
  int next_ = EOF;
  int64_t line_ = 1;
};

// Can be read more than once: standard input and pipes are copied to a temporary file.
struct InputFile {
  InputFile(const std::string& named, std::stop_token stop_token);

  [[nodiscard]] ByteReader Read() const { return {path, name, stop}; }
  // Enough bytes to tell the format by.
  [[nodiscard]] std::string Start() const;
  // Throws InputError, with advice if it knows the format.
  void RequireText() const;

  std::string path;
  // For messages.
  std::string name;
  std::stop_token stop;
  std::optional<TemporaryFile> copy;
};

void ThrowIfStopped(const std::stop_token& stop);

}  // namespace assay::cli
