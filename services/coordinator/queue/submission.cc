#include "coordinator/queue/submission.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <spdlog/spdlog.h>

#include "base/bounds.h"
#include "base/tokens.h"
#include "store/pruning.h"

namespace assay::coordinator {
namespace {

constexpr size_t kBatchNameBytes = 8;
// Short writes let leases and reports in between.
constexpr int kPairsAWrite = 500;
// What a job takes beside its text, with its entries in the indexes.
constexpr int64_t kRowBytes = 500;
// The counts only order the queue, so they may start again.
constexpr size_t kMostTasksCounted = 10'000;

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

v1::Pair WithoutIdAndSources(v1::Pair pair) {
  pair.clear_id();
  pair.clear_reference();
  pair.clear_candidate();
  pair.DiscardUnknownFields();
  return pair;
}

}  // namespace

Submission::Submission(Database& database, Queue& queue,
                       const v1::SubmitBatchRequest::Header& header, double now,
                       bool user_is_proven)
    : database_(database),
      queue_(queue),
      key_(header.key().empty() ? std::nullopt : std::optional(header.key())),
      stored_key_(key_ && user_is_proven ? header.user() + " " + *key_ : key_),
      name_(RandomToken(kBatchNameBytes)),
      digest_(DigestOf(header.settings())),
      timed_(header.settings().time()) {
  RequireWithinBounds(header);
  earlier_ = database_.Read([&] { return FindEarlier(); });
  if (earlier_) return;
  queue_.RequireRoom(1);
  v1::Settings settings = header.settings();
  if (!settings.has_seed()) settings.set_seed(RandomSeed());
  if (settings.timeout_seconds() == 0) settings.set_timeout_seconds(kDefaultTimeoutSeconds);
  database_.Write([&] {
    database_.Execute(
        "INSERT INTO batches (name, created_at, settings, user, seed_drawn) "
        "VALUES (?, ?, ?, ?, ?)",
        name_, now, settings, header.user(), static_cast<int>(!header.settings().has_seed()));
    batch_ = database_.LastRowId();
  });
}

Submission::~Submission() {
  if (queued_ || batch_ == 0) return;
  try {
    RemoveBatch(database_, batch_);
  } catch (const std::exception& error) {
    spdlog::warn("an abandoned submission is left to be removed later: {}", error.what());
  }
}

std::optional<Submission::Earlier> Submission::FindEarlier() const {
  // Batches from before there were users are anyone's.
  Rows row = database_.Query(
      "SELECT name, digest FROM batches WHERE client_key = ? OR (client_key = ? AND user = '')",
      stored_key_, key_);
  if (!row.Next()) return std::nullopt;
  return Earlier{row[0].getString(), row[1].getString()};
}

int64_t Submission::StoreSource(const std::string& code, const std::string& sha256) {
  if (Rows known = database_.Query("SELECT id FROM sources WHERE sha256 = ?", sha256); known.Next())
    return known[0].getInt64();
  database_.Execute("INSERT INTO sources (sha256, code) VALUES (?, ?)", sha256, code);
  return database_.LastRowId();
}

void Submission::Store(const v1::Pair& pair, int64_t position, const Parts& parts) {
  if (Rows same = database_.Query("SELECT position FROM jobs WHERE batch = ? AND kernel_id = ?",
                                  batch_, pair.id());
      same.Next()) {
    throw InputError(fmt::format("pairs {} and {} have the same id, \"{}\"", same[0].getInt64() + 1,
                                 position + 1, pair.id()));
  }
  const int64_t reference = StoreSource(pair.reference(), parts.reference_sha256);
  const int64_t candidate = StoreSource(pair.candidate(), parts.candidate_sha256);
  if (jobs_of_task_.size() > kMostTasksCounted) jobs_of_task_.clear();
  const Needs needs = NeedsOf(pair.candidate(), timed_);
  database_.Execute(
      "INSERT INTO jobs (batch, position, kernel_id, reference, candidate, details, "
      "needs_compiler, needs_memory, effort, earlier_of_task, state) "
      "VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, 'queued')",
      batch_, position, pair.id(), reference, candidate, parts.details,
      static_cast<int>(needs.compiler), needs.memory_bytes, EffortOf(pair),
      jobs_of_task_[reference]++);
}

void Submission::Add(const v1::SubmitBatchRequest::Chunk& chunk) {
  const int64_t first_position = total_;
  std::vector<Parts> parts;
  for (const v1::Pair& pair : chunk.pairs()) {
    try {
      RequireWithinBounds(pair);
    } catch (const InputError& error) {
      throw InputError(fmt::format("pair {}: {}", total_ + 1, error.what()));
    }
    source_bytes_ +=
        std::ssize(pair.reference()) + std::ssize(pair.candidate()) + std::ssize(pair.contract());
    RequireBatchWithinBounds(++total_, source_bytes_);
    parts.push_back(
        {Digest(pair.reference()), Digest(pair.candidate()), WithoutIdAndSources(pair)});
    const auto& [reference, candidate, details] = parts.back();
    // Stored digests were made so, and a resend must still match them. No id starts with 0xff.
    for (const std::string& part : {pair.id(), reference, candidate})
      digest_ = Digest(digest_ + part);
    if (details.ByteSizeLong() > 0)
      digest_ = Digest(digest_ + "\xff" + details.SerializeAsString());
  }
  if (earlier_) return;
  queue_.RequireRoom(total_);
  database_.RequireSpace(static_cast<int64_t>(chunk.ByteSizeLong()) +
                         kRowBytes * chunk.pairs_size());
  for (int first = 0; first < chunk.pairs_size(); first += kPairsAWrite) {
    database_.Write([&] {
      for (int i = first; i < std::min(first + kPairsAWrite, chunk.pairs_size()); ++i)
        Store(chunk.pairs(i), first_position + i, parts[i]);
    });
  }
}

v1::SubmitBatchResponse Submission::Finish() {
  if (total_ == 0) throw InputError("the batch has no pairs");
  if (!earlier_) {
    queue_.Admit(batch_, total_, [&] {
      earlier_ = FindEarlier();  // It may have been sent twice at once.
      if (earlier_) return false;
      database_.Execute("UPDATE batches SET client_key = ?, digest = ?, total = ? WHERE id = ?",
                        stored_key_, digest_, total_, batch_);
      return true;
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
