// Verdicts by their place in a batch, kept on disk so that any number of them can be put in order.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "assay/v1/verdict.pb.h"
#include "base/files/temporary_file.h"

namespace assay {

// A small batch needs no disk. Methods throw ServiceError, and what was put before is then kept.
class VerdictSpool {
 public:
  VerdictSpool() = default;
  explicit VerdictSpool(size_t bytes_in_memory) : bytes_in_memory_(bytes_in_memory) {}

  // Once for each position, in any order.
  void Put(int64_t position, const v1::Verdict& verdict);

  [[nodiscard]] v1::Verdict At(int64_t position) const;
  // By position.
  void ForEach(const std::function<void(int64_t position, const v1::Verdict&)>& take) const;
  [[nodiscard]] int64_t size() const { return size_; }

 private:
  struct Place {
    int64_t offset = -1;
    uint32_t bytes = 0;
    bool compressed = false;
  };

  void ReadInto(v1::Verdict& verdict, const Place& place) const;

  size_t bytes_in_memory_ = size_t{16} << 20;
  std::vector<Place> places_;
  std::optional<TemporaryFile> file_;
  int64_t bytes_in_file_ = 0;
  // What follows those.
  std::string rest_;
  int64_t size_ = 0;
};

}  // namespace assay
