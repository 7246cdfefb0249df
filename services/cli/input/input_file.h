// The bytes of a file or a pipe, unpacked if they are gzip.
#pragma once

#include <zlib.h>

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "cli/input/temporary_file.h"

namespace assay::cli {

inline constexpr std::string_view kStandardInput = "-";

// One pass over the bytes. Methods throw InputError with the place, or ServiceError on a stop.
class ByteReader {
 public:
  ByteReader(const std::string& path, std::string name, std::stop_token stop);

  // What comes next: at least so many bytes, unless the end comes first. Valid until the next call.
  std::string_view Peek(size_t least = 1);
  // Of those that were peeked at.
  void Skip(size_t count);
  // Also byte-order marks, which joined files have in their middle.
  void SkipSpace();
  // Appends a line, with any kind of ending as "\n". Returns false at the end.
  bool ReadLine(std::string& text);

  // Where the next byte is.
  [[nodiscard]] int64_t line() const { return line_; }
  [[nodiscard]] std::string PlaceOf(int64_t line) const;
  [[nodiscard]] bool is_packed() const { return gzdirect(file_.get()) == 0; }

 private:
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
  std::string name_;
  std::stop_token stop_;
  std::string buffer_;
  size_t start_ = 0;
  int64_t line_ = 1;
  char last_skipped_ = 0;
};

// Can be read more than once: standard input and pipes are copied to a temporary file.
class InputFile {
 public:
  InputFile(const std::string& path, std::stop_token stop);

  [[nodiscard]] ByteReader Read() const { return {path_, name_, stop_}; }
  // For a reader that seeks.
  const std::string& UnpackedPath();

  // For messages.
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const std::stop_token& stop() const { return stop_; }

 private:
  void CopyFrom(int descriptor);

  std::string path_;
  std::string name_;
  std::stop_token stop_;
  std::optional<TemporaryFile> copy_;
};

void ThrowIfStopped(const std::stop_token& stop);

}  // namespace assay::cli
