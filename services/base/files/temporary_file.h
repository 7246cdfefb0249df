// A file without a name, which goes when the process does.
#pragma once

#include <string>
#include <string_view>

#include "base/files/descriptor.h"

namespace assay {

// It is made in TMPDIR. Methods throw ServiceError.
class TemporaryFile {
 public:
  TemporaryFile();

  void Append(std::string_view bytes);
  [[nodiscard]] std::string Read(int64_t offset, size_t bytes) const;
  // Opens it again from its start, within this process.
  [[nodiscard]] std::string path() const;

 private:
  wire::Descriptor file_;
};

}  // namespace assay
