#include "cli/files/temporary_file.h"

#include <fcntl.h>

#include <cstdlib>

#include "cli/files/output_file.h"

namespace assay::cli {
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

void TemporaryFile::Append(std::string_view bytes) try {
  WriteAll(file_.get(), bytes);
} catch (const std::system_error& error) {
  FailToKeep(error.code().value());
}

std::string TemporaryFile::path() const { return "/proc/self/fd/" + std::to_string(file_.get()); }

}  // namespace assay::cli
