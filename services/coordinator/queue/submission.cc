#include "coordinator/queue/submission.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <spdlog/spdlog.h>

#include "base/bounds.h"
#include "base/tokens.h"
#include "store/pruning.h"
#include "verdict/reward.h"

namespace assay::coordinator {
namespace {

constexpr size_t kBatchNameBytes = 8;
// Short writes let leases and reports in between.
constexpr int kPairsAWrite = 500;
// What a job takes beside its text, with its entries in the indexes.
constexpr int64_t kRowBytes = 500;

// A map's entries would otherwise be written in an order that varies.
std::string DigestOf(const v1::Settings& settings) {
  std::string bytes;
  {
    google::protobuf::io::StringOutputStream stream(&bytes);
    google::protobuf::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);
    settings.SerializeToCodedStream(&coded);
  }
  return Digest(bytes);
}

}  // namespace

Submission::Submission(store::Database& database, Queue& queue,
                       const v1::SubmitBatchRequest::Header& header, double now,
                       bool user_is_proven, const Allowance& allowance)
    : database_(database),
      queue_(queue),
      claimant_{header.user(), allowance},
      key_(header.key().empty() ? std::nullopt : std::optional(header.key())),
      stored_key_(key_ && user_is_proven ? StoredKey(header.user(), *key_) : key_),
      name_(RandomToken(kBatchNameBytes)),
      digest_(DigestOf(header.settings())),
      timed_(header.settings().time()) {
  RequireWithinBounds(header);
  RequireSoundWeights(header.settings().policy().reward());
  earlier_ = database_.Read([&] { return BatchWithKey(database_, stored_key_, key_); });
  if (earlier_) return;
  queue_.RequireRoom(claimant_, 1);
  v1::Settings settings = header.settings();
  settings.set_priority(std::min(settings.priority(), allowance.max_priority));
  if (!settings.has_seed()) settings.set_seed(RandomSeed());
  database_.Write([&] {
    intake_.emplace(
        database_,
        store::OpenBatch{
            .name = name_, .user = header.user(), .settings = settings, .submitted_at = now},
        /*seed_drawn=*/!header.settings().has_seed());
  });
}

Submission::~Submission() {
  if (queued_ || !intake_) return;
  try {
    RemoveBatch(database_, intake_->row());
  } catch (const std::exception& error) {
    spdlog::warn("an abandoned submission is left to be removed later: {}", error.what());
  }
}

void Submission::Add(const v1::SubmitBatchRequest::Chunk& chunk) {
  std::vector<store::PairParts> parts;
  for (const v1::Pair& pair : chunk.pairs()) {
    Within(fmt::format("pair {}", total_ + 1), [&] { RequireWithinBounds(pair); });
    source_bytes_ +=
        std::ssize(pair.reference()) + std::ssize(pair.candidate()) + std::ssize(pair.contract());
    RequireBatchWithinBounds(++total_, source_bytes_);
    const auto& [reference, candidate, details] = parts.emplace_back(pair);
    // Stored digests were made so, and a resend must still match them. No id starts with 0xff.
    for (const std::string& part : {pair.id(), reference, candidate})
      digest_ = Digest(digest_ + part);
    if (details.ByteSizeLong() > 0)
      digest_ = Digest(digest_ + "\xff" + details.SerializeAsString());
  }
  if (earlier_) return;
  queue_.RequireRoom(claimant_, total_);
  database_.RequireSpace(static_cast<int64_t>(chunk.ByteSizeLong()) +
                         kRowBytes * chunk.pairs_size());
  for (int first = 0; first < chunk.pairs_size(); first += kPairsAWrite) {
    database_.Write([&] {
      for (int i = first; i < std::min(first + kPairsAWrite, chunk.pairs_size()); ++i) {
        const v1::Pair& pair = chunk.pairs(i);
        intake_->Add(pair, parts[i], NeedsOf(pair.candidate(), timed_), EffortOf(pair));
      }
    });
  }
}

v1::SubmitBatchResponse Submission::Finish() {
  if (total_ == 0) throw InputError("the batch has no pairs");
  if (!earlier_) {
    queue_.Admit(claimant_, intake_->row(), total_, [&] {
      earlier_ =
          BatchWithKey(database_, stored_key_, key_);  // It may have been sent twice at once.
      if (!earlier_) intake_->Complete(stored_key_, digest_);
      return !earlier_;
    });
    queued_ = !earlier_;
  }
  if (earlier_ && earlier_->digest != digest_) {
    throw KeyTaken("the key was used for batch " + earlier_->name +
                   ", which has other pairs or settings");
  }
  v1::SubmitBatchResponse response;
  response.set_total(total_);
  response.set_batch_id(earlier_ ? earlier_->name : name_);
  return response;
}

}  // namespace assay::coordinator
