#include "base/files/temporary_file.h"

#include <fcntl.h>

#include <cstdlib>
#include <system_error>

#include "base/errors.h"

namespace assay {
namespace {

std::string TemporaryFolder() {
  const char* folder = std::getenv("TMPDIR");
  return folder != nullptr && *folder != '\0' ? folder : "/tmp";
}

[[noreturn]] void FailToKeep(int error) {
  const std::string cause = std::generic_category().message(error);
  throw ServiceError("cannot keep the batch in " + TemporaryFolder() + ": " + cause +
                     "; set TMPDIR to a folder with room");
}

}  // namespace

TemporaryFile::TemporaryFile() {
  std::string name = TemporaryFolder() + "/assay-input-XXXXXX";
  file_ = wire::Descriptor(mkostemp(name.data(), O_CLOEXEC));
  if (file_.get() < 0) FailToKeep(errno);
  unlink(name.c_str());
}

void TemporaryFile::Append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file_.get(), bytes.data(), bytes.size());
    if (written < 0) FailToKeep(errno);
    bytes.remove_prefix(written);
  }
}

std::string TemporaryFile::Read(int64_t offset, size_t bytes) const {
  std::string text(bytes, '\0');
  if (pread(file_.get(), text.data(), bytes, offset) != std::ssize(text)) FailToKeep(EIO);
  return text;
}

std::string TemporaryFile::path() const { return "/proc/self/fd/" + std::to_string(file_.get()); }

}  // namespace assay
