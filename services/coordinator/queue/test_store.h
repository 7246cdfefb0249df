// A database and a queue on a clock that the test moves.
#pragma once

#include <gmock/gmock.h>
#include <google/protobuf/text_format.h>
#include <gtest/gtest.h>

#include "coordinator/queue/submission.h"
#include "gpu_worker/sandbox/host/scratch.h"
#include "store/batches.h"

namespace assay::coordinator {

template <typename Message>
Message Parsed(const std::string& text) {
  Message message;
  EXPECT_TRUE(google::protobuf::TextFormat::ParseFromString(text, &message)) << text;
  return message;
}

inline v1::Verdict Evidence(v1::Outcome outcome) {
  v1::Verdict verdict;
  verdict.add_checks()->set_probes_counted(1);
  if (outcome != v1::OUTCOME_PASS) verdict.mutable_halt()->set_outcome(outcome);
  return verdict;
}

inline v1::Device Card(const std::string& name, int64_t gib, bool compiler = true) {
  v1::Device device;
  device.set_name(name);
  device.set_memory_bytes(gib << 30);
  device.set_cuda_compiler(compiler);
  return device;
}

inline v1::Device Cpu() { return Card("cpu", 0, /*compiler=*/false); }

inline std::vector<std::string> Ids(int count) {
  std::vector<std::string> ids(count);
  for (int i = 0; i < count; ++i) ids[i] = std::to_string(i);
  return ids;
}

// Each candidate's text ends in its id.
inline v1::SubmitBatchRequest::Chunk ChunkOf(const std::vector<std::string>& ids) {
  v1::SubmitBatchRequest::Chunk chunk;
  for (const std::string& id : ids) {
    v1::Pair& pair = *chunk.add_pairs();
    pair.set_id(id);
    pair.set_reference("task");
    pair.set_candidate("kernel " + id);
  }
  return chunk;
}

class StoreTest : public testing::Test, public QueueListener {
 protected:
  StoreTest() { Restart(); }

  void Restart(Queue::Options options = {}) {
    const WallClock clock = [this] { return now_; };
    queue_.reset();
    database_.reset();
    database_.emplace(path_);
    database_->Execute("PRAGMA synchronous = OFF");
    fleet_.emplace(clock, options.lease_seconds);
    queue_.emplace(*database_, *fleet_, clock, *this, options);
  }

  std::string Submit(const std::vector<std::string>& ids, const std::string& key = "",
                     const v1::Settings& settings = {}, const std::string& user = "") {
    v1::SubmitBatchRequest::Header header;
    header.set_key(key);
    header.set_user(user);
    *header.mutable_settings() = settings;
    Submission submission(*database_, *queue_, header, now_);
    submission.Add(ChunkOf(ids));
    return submission.Finish().batch_id();
  }

  std::string SubmitPair(const v1::Pair& pair, const v1::Settings& settings = {},
                         const std::string& key = "") {
    v1::SubmitBatchRequest::Header header;
    header.set_key(key);
    *header.mutable_settings() = settings;
    v1::SubmitBatchRequest::Chunk chunk;
    *chunk.add_pairs() = pair;
    Submission submission(*database_, *queue_, header, now_);
    submission.Add(chunk);
    return submission.Finish().batch_id();
  }

  std::string Lease() { return queue_->Lease("worker", Cpu()).value().lease(); }

  void Wait(double seconds) {
    now_ += seconds;
    fleet_->ForgetSilentWorkers();
    queue_->ExpireLeases();
  }

  std::vector<v1::Verdict> Verdicts(const std::string& batch) {
    std::vector<v1::Verdict> verdicts;
    for (int64_t cursor = 0;;) {
      const store::ResultPage page = ReadResults(*database_, batch, cursor).value();
      if (page.results.empty()) return verdicts;
      for (const auto& result : page.results) verdicts.push_back(result.verdict());
      cursor = page.results.back().cursor();
    }
  }

  template <typename... Values>
  int64_t Count(const char* sql, const Values&... values) {
    store::Rows row = database_->Query(sql, values...);
    row.Next();
    return row[0].getInt64();
  }

  sandbox::Scratch folder_;
  std::filesystem::path path_ = folder_.path() / "assay.db";
  double now_ = 0;
  std::optional<store::Database> database_;
  std::optional<Fleet> fleet_;
  std::optional<Queue> queue_;
};

}  // namespace assay::coordinator
