// Labels, entry points and tasks, from submission to listing.
#include "base/tokens.h"
#include "coordinator/queue/test_store.h"

namespace assay::coordinator {
namespace {

using testing::ElementsAre;

v1::Settings Labelled(const std::vector<std::pair<std::string, std::string>>& labels) {
  v1::Settings settings;
  for (const auto& [name, value] : labels) (*settings.mutable_labels())[name] = value;
  return settings;
}

class BatchesTest : public StoreTest {
 protected:
  std::vector<std::string> List(const v1::ListBatchesRequest& request) {
    const v1::ListBatchesResponse page = ListBatches(*database_, request);
    std::vector<std::string> ids;
    for (const v1::Batch& batch : page.batches()) ids.push_back(batch.batch_id());
    return ids;
  }
};

TEST_F(BatchesTest, NamesReachTheWorkerAndItsClaimsAboutThemAreIgnored) {
  const auto pair = Parsed<v1::Pair>(
      "id: 'a' reference: 'r' candidate: 'c' entry_point: 'Net' candidate_entry_point: 'run' "
      "task: 'relu' contract: '{}'");
  now_ = 100;
  const std::string batch = SubmitPair(pair, Labelled({{"system", "mine"}}));
  now_ = 107;
  const v1::Job job = queue_->Lease("worker", Cpu()).value();
  EXPECT_EQ(job.pair().DebugString(), pair.DebugString());
  now_ = 120;
  queue_->Report(job.lease(), Parsed<v1::Verdict>(
                                  "checks { probes_counted: 1 } task: 'x' reference_sha256: 'x' "
                                  "candidate_sha256: 'x' reused_from: 'x' seed: 1 "
                                  "labels { key: 'x' value: 'x' } stages { queue: 1 compile: 2 }"));

  const v1::GetKernelResponse kernel = ReadKernel(*database_, batch, "a");
  EXPECT_EQ(kernel.pair().DebugString(), pair.DebugString());
  const v1::Verdict& verdict = kernel.verdict();
  EXPECT_EQ(verdict.task(), "relu");
  EXPECT_EQ(verdict.reference_sha256(), Digest("r"));
  EXPECT_EQ(verdict.candidate_sha256(), Digest("c"));
  EXPECT_EQ(verdict.reused_from(), "");
  EXPECT_EQ(verdict.seed(), job.settings().seed());
  EXPECT_THAT(verdict.labels(), ElementsAre(testing::Pair("system", "mine")));
  EXPECT_EQ(verdict.stages().ShortDebugString(), "queue: 7 compile: 2");
}

TEST_F(BatchesTest, AResendMatchesWhateverTheOrderOfItsLabelsButNotWithOtherNames) {
  std::vector<std::pair<std::string, std::string>> labels;
  for (const std::string& name : Ids(32)) labels.emplace_back(name, "x");
  const std::string fields = "id: 'a' entry_point: 'Net' ";
  const std::string batch = SubmitPair(Parsed<v1::Pair>(fields), Labelled(labels), "key");
  for (size_t turn = 0; turn < labels.size(); ++turn) {
    std::rotate(labels.begin(), labels.begin() + 1, labels.end());
    EXPECT_EQ(SubmitPair(Parsed<v1::Pair>(fields), Labelled(labels), "key"), batch);
  }
  for (const std::string& other :
       {fields + "task: 't'", fields + "contract: '{}'", fields + "candidate_entry_point: 'f'",
        std::string("id: 'a'"), std::string("id: 'a' task: 'Net'")})
    EXPECT_THROW(SubmitPair(Parsed<v1::Pair>(other), Labelled(labels), "key"), KeyTaken) << other;
  labels[0].second = "y";
  EXPECT_THROW(SubmitPair(Parsed<v1::Pair>(fields), Labelled(labels), "key"), KeyTaken);
}

TEST_F(BatchesTest, RefusesLabelsAndNamesJustOutOfBounds) {
  const std::string longest(256, 'x');
  Submit({"a"}, "", Labelled({{longest, longest}}));
  std::vector<std::pair<std::string, std::string>> many;
  for (const std::string& name : Ids(33)) many.emplace_back(name, "x");
  for (const v1::Settings& settings :
       {Labelled(many), Labelled({{"", "x"}}), Labelled({{"x", ""}}), Labelled({{"a=b", "x"}}),
        Labelled({{longest + "x", "x"}}), Labelled({{"x", longest + "x"}})})
    EXPECT_THROW(Submit({"a"}, "", settings), InputError);
  for (const auto& [field, most] : {std::pair("entry_point", 256),
                                    {"candidate_entry_point", 256},
                                    {"task", 1024},
                                    {"contract", 65536}}) {
    const std::string start = std::string("id: 'a' ") + field + ": '" + std::string(most, 'x');
    SubmitPair(Parsed<v1::Pair>(start + "'"));
    EXPECT_THROW(SubmitPair(Parsed<v1::Pair>(start + "x'")), InputError) << field;
  }
}

TEST_F(BatchesTest, ListsByLabelNewestFirstAPageAtATime) {
  const std::string first = Submit({"a", "b"}, "", Labelled({{"s", "1"}, {"v", "1"}}), "ann");
  queue_->Cancel(1);
  for (int i = 0; i < 250; ++i) Submit({"a"}, "", Labelled({{"s", "2"}}));
  const std::string second = Submit({"a"}, "", Labelled({{"s", "1"}, {"v", "2"}}));
  v1::Settings replay = Labelled({{"s", "1"}});
  replay.mutable_replay();
  Submit({"a"}, "", replay);
  v1::SubmitBatchRequest::Header header;
  *header.mutable_settings() = Labelled({{"s", "1"}});
  const Submission arriving(*database_, *queue_, header, now_);

  v1::ListBatchesRequest request;
  EXPECT_EQ(List(request).size(), 100);
  (*request.mutable_labels())["s"] = "1";
  EXPECT_THAT(List(request), ElementsAre(second, first));
  request.set_limit(1);
  EXPECT_THAT(List(request), ElementsAre(second));
  request.set_before_batch_id(second);
  const v1::Batch listed = ListBatches(*database_, request).batches().at(0);
  EXPECT_EQ(std::tuple(listed.batch_id(), listed.user(), listed.finished(), listed.cancelled()),
            std::tuple(first, std::string("ann"), int64_t{2}, true));
  (*request.mutable_labels())["v"] = "2";
  EXPECT_THAT(List(request), ElementsAre());
  request.set_before_batch_id("unknown");
  EXPECT_THROW(List(request), NotFound);
  EXPECT_THROW(List(Parsed<v1::ListBatchesRequest>("limit: -1")), InputError);
}

TEST_F(BatchesTest, ACudaFileOrATimedBatchWaitsForACardOnlyIfThereIsOne) {
  const auto submit_both = [this] {
    SubmitPair(Parsed<v1::Pair>("id: 'cu' candidate: 'PYBIND11_MODULE(x, m) {}'"));
    Submit({"timed"}, "", Parsed<v1::Settings>("time: true"));
  };
  submit_both();
  Lease();
  Lease();
  submit_both();
  fleet_->NoteLease("able", Card("card", 80));
  EXPECT_FALSE(queue_->Lease("worker", Cpu()));
  EXPECT_EQ(queue_->Lease("plain", Card("card", 80, false)).value().pair().id(), "timed");
  EXPECT_EQ(queue_->Lease("able", Card("card", 80)).value().pair().id(), "cu");
}

}  // namespace
}  // namespace assay::coordinator
