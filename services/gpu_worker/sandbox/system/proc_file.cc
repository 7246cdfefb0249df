#include "gpu_worker/sandbox/system/proc_file.h"

#include <fcntl.h>

#include <array>

#include "base/files/descriptor.h"

namespace assay::sandbox {

std::optional<std::string> ReadProcFile(const std::string& path) {
  const wire::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (file.get() < 0) return std::nullopt;
  std::string text;
  std::array<char, 4096> buffer{};
  for (ssize_t count = 0; (count = read(file.get(), buffer.data(), buffer.size())) > 0;)
    text.append(buffer.data(), count);
  return text;
}

int64_t NumberAfter(const std::string& text, std::string_view label) {
  // With the line break, a process cannot forge a figure by its choice of name.
  const size_t start = text.find(std::string("\n").append(label));
  return start == std::string::npos ? 0 : std::atoll(&text[start + 1 + label.size()]);
}

}  // namespace assay::sandbox
