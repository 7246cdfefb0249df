// A batch's pairs, kept on disk so that any number can be sent any number of times.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "assay/v1/audit_service.pb.h"
#include "cli/files/temporary_file.h"

namespace assay::cli {

// Only the last chunk is in memory, so a small batch needs no disk. Methods throw ServiceError.
class PairSpool {
 public:
  using Chunk = v1::SubmitBatchRequest::Chunk;

  void Add(v1::Pair pair);

  // In order, until `take` returns false. Returns whether it never did. A chunk fits a message.
  bool ForEachChunk(const std::function<bool(const Chunk&)>& take) const;
  void ForEach(const std::function<void(const v1::Pair&)>& take) const;

  [[nodiscard]] int64_t size() const { return size_; }
  [[nodiscard]] int64_t source_bytes() const { return source_bytes_; }

 private:
  std::optional<TemporaryFile> file_;
  std::vector<size_t> stored_chunk_bytes_;
  Chunk last_;
  size_t last_bytes_ = 0;
  int64_t size_ = 0;
  int64_t source_bytes_ = 0;
};

}  // namespace assay::cli
