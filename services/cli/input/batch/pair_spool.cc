#include "cli/input/batch/pair_spool.h"

#include <fstream>

#include "base/errors.h"

namespace assay::cli {

void PairSpool::Add(v1::Pair pair) {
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

bool PairSpool::ForEachChunk(const std::function<bool(const Chunk&)>& take) const {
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

void PairSpool::ForEach(const std::function<void(const v1::Pair&)>& take) const {
  ForEachChunk([&](const Chunk& chunk) {
    for (const v1::Pair& pair : chunk.pairs()) take(pair);
    return true;
  });
}

}  // namespace assay::cli
