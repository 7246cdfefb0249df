// How a candidate's process tells its judge that it is compiling, and has not hung. A false excuse
// gains it only the time-out, which bounds the call anyway.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>

#include "gpu_worker/wire/channel.h"

namespace assay::wire {

// A number in a file that both hold. It is odd while an excuse lasts, and a brief one changes it.
class Excuses {
 public:
  Excuses()
      : file_(Checked(memfd_create("excuses", MFD_CLOEXEC | MFD_ALLOW_SEALING), "memfd_create")) {
    Checked(ftruncate(file_.get(), sizeof seen_), "ftruncate");
    Checked(fcntl(file_.get(), F_ADD_SEALS, F_SEAL_GROW | F_SEAL_SHRINK | F_SEAL_SEAL), "fcntl");
  }
  explicit Excuses(Descriptor file) : file_(std::move(file)) {}

  [[nodiscard]] int descriptor() const { return file_.get(); }

  void Give(uint64_t number) const { std::ignore = pwrite(file_.get(), &number, sizeof number, 0); }

  // Whether there has been one since this was last asked.
  bool Take() {
    const uint64_t before = seen_;
    std::ignore = pread(file_.get(), &seen_, sizeof seen_, 0);
    return seen_ != before || seen_ % 2 == 1;
  }

 private:
  Descriptor file_;
  uint64_t seen_ = 0;
};

}  // namespace assay::wire
