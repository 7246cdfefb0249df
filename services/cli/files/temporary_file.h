// A file without a name, which goes when the process does.
#pragma once

#include <string>
#include <string_view>

#include "base/files/descriptor.h"

namespace assay::cli {

// It is made in TMPDIR. Methods throw ServiceError.
class TemporaryFile {
 public:
  TemporaryFile();

  void Append(std::string_view bytes);
  // Opens it again from its start, within this process.
  [[nodiscard]] std::string path() const;

 private:
  wire::Descriptor file_;
};

}  // namespace assay::cli
