// A batch's pairs, kept on disk so that any number can be sent any number of times.
#pragma once

#include <fstream>
#include <functional>
#include <optional>
#include <vector>

#include "assay/v1/audit_service.pb.h"
#include "base/errors.h"
#include "base/files/temporary_file.h"

namespace assay::cli {

// Only the last chunk is in memory, so a small batch needs no disk. Methods throw ServiceError.
class PairSpool {
 public:
  using Chunk = v1::SubmitBatchRequest::Chunk;

  void Add(v1::Pair pair) {
    constexpr size_t kChunkBytes = size_t{1} << 20;
    if (last_bytes_ >= kChunkBytes) {
      if (!file_) file_.emplace();
      const std::string bytes = last_.SerializeAsString();
      file_->Append(bytes);
      stored_chunk_bytes_.push_back(bytes.size());
      last_ = {};
      last_bytes_ = 0;
    }
    ++size_;
    source_bytes_ += std::ssize(pair.reference()) + std::ssize(pair.candidate());
    last_bytes_ += pair.ByteSizeLong();
    *last_.add_pairs() = std::move(pair);
  }

  // In order, until `take` returns false. Returns whether it never did. A chunk fits a message.
  bool ForEachChunk(const std::function<bool(const Chunk&)>& take) const {
    std::ifstream stored;
    if (file_) stored.open(file_->path(), std::ios::binary);
    for (const size_t size : stored_chunk_bytes_) {
      std::string bytes(size, '\0');
      Chunk chunk;
      if (!stored.read(bytes.data(), std::ssize(bytes)) || !chunk.ParseFromString(bytes))
        throw ServiceError("cannot read the batch back from its temporary file");
      if (!take(chunk)) return false;
    }
    return take(last_);
  }

  void ForEach(const std::function<void(const v1::Pair&)>& take) const {
    ForEachChunk([&](const Chunk& chunk) {
      for (const v1::Pair& pair : chunk.pairs()) take(pair);
      return true;
    });
  }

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
