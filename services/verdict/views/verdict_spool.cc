#include "verdict/views/verdict_spool.h"

#include "base/errors.h"
#include "base/files/compression.h"

namespace assay {

void VerdictSpool::Put(int64_t position, const v1::Verdict& verdict) {
  constexpr size_t kLeastCompressed = 1024;
  if (rest_.size() > bytes_in_memory_) {
    if (!file_) file_.emplace();
    file_->Append(rest_);
    bytes_in_file_ += std::ssize(rest_);
    rest_.clear();
  }
  std::string bytes = verdict.SerializeAsString();
  const bool compressed = bytes.size() >= kLeastCompressed;
  if (compressed) bytes = Compressed(bytes, Effort::kQuick);
  if (position >= std::ssize(places_)) places_.resize(position + 1);
  places_.at(position) = {bytes_in_file_ + std::ssize(rest_), static_cast<uint32_t>(bytes.size()),
                          compressed};
  rest_ += bytes;
  ++size_;
}

void VerdictSpool::ReadInto(v1::Verdict& verdict, const Place& place) const {
  const std::string bytes = file_ && place.offset < bytes_in_file_
                                ? file_->Read(place.offset, place.bytes)
                                : rest_.substr(place.offset - bytes_in_file_, place.bytes);
  if (!verdict.ParseFromString(place.compressed ? Decompressed(bytes) : bytes))
    throw ServiceError("cannot read a verdict back from its temporary file");
}

v1::Verdict VerdictSpool::At(int64_t position) const {
  v1::Verdict verdict;
  ReadInto(verdict, places_.at(position));
  return verdict;
}

void VerdictSpool::ForEach(const std::function<void(int64_t, const v1::Verdict&)>& take) const {
  v1::Verdict verdict;
  for (int64_t position = 0; position < std::ssize(places_); ++position) {
    if (places_[position].offset < 0) continue;
    ReadInto(verdict, places_[position]);
    take(position, verdict);
  }
}

}  // namespace assay
