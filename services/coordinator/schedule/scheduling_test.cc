#include "coordinator/queue/test_store.h"

namespace assay::coordinator {
namespace {

using testing::ElementsAre;

constexpr const char* kCudaSource = "from torch.utils.cpp_extension import load_inline";

class SchedulingTest : public StoreTest {
 protected:
  // Each worker goes by its device's name.
  std::optional<v1::Job> Ask(const v1::Device& device) {
    fleet_->NoteLease(device.name(), device);
    return queue_->Lease(device.name(), device);
  }

  std::map<std::string, int> BatchesOfNext(int count) {
    std::map<std::string, int> counts;
    for (int i = 0; i < count; ++i) ++counts[Ask(Cpu()).value().batch_id()];
    return counts;
  }
};

v1::Settings WithPriority(int priority) {
  v1::Settings settings;
  settings.set_priority(priority);
  return settings;
}

v1::Settings Requiring(const std::string& device, int64_t gib = 0) {
  v1::Settings settings;
  settings.mutable_requirements()->set_device(device);
  settings.mutable_requirements()->set_memory_bytes(gib << 30);
  return settings;
}

TEST_F(SchedulingTest, AfterATasksFirstJobItsLongOnesGoFirstAndTheRestInOrder) {
  Submit({"a", "tl.dot(", "b", "Config( Config( tl.dot(", "c"});
  std::vector<std::string> order;
  while (const auto job = Ask(Cpu())) order.push_back(job->pair().id());
  EXPECT_THAT(order, ElementsAre("a", "Config( Config( tl.dot(", "tl.dot(", "b", "c"));
}

class TaskOrderTest : public SchedulingTest {
 protected:
  // Each id starts with the letter of its task.
  std::string SubmitTasks(const std::vector<std::string>& ids) {
    v1::SubmitBatchRequest::Chunk chunk = ChunkOf(ids);
    for (v1::Pair& pair : *chunk.mutable_pairs()) {
      pair.set_reference(pair.id().substr(0, 1));
      if (pair.id().starts_with("slow")) pair.set_candidate("Config(Config(Config(.dot(");
    }
    Submission submission(*database_, *queue_, {}, now_);
    submission.Add(chunk);
    return submission.Finish().batch_id();
  }

  v1::Job After(const v1::Job& done) {
    queue_->Report(done.lease(), Evidence(v1::OUTCOME_PASS));
    return queue_->Lease("cpu", Cpu(), {}, done.lease()).value();
  }
};

TEST_F(TaskOrderTest, SlotsStartOnDifferentTasks) {
  SubmitTasks({"a1", "a2", "a3", "b1", "b2", "c1"});
  std::vector<std::pair<std::string, bool>> order;
  while (const auto job = Ask(Cpu())) order.emplace_back(job->pair().id(), job->more_of_task());
  using testing::Pair;
  EXPECT_THAT(order, ElementsAre(Pair("a1", true), Pair("b1", true), Pair("c1", false),
                                 Pair("a2", true), Pair("b2", false), Pair("a3", false)));
}

TEST_F(TaskOrderTest, ASlowTaskStartsFirstButTakesNoSecondSlotUntilEachTaskHasOne) {
  SubmitTasks({"a1", "a2", "slow1", "slow2", "slow3"});
  std::vector<std::string> order;
  while (const auto job = Ask(Cpu())) order.push_back(job->pair().id());
  EXPECT_THAT(order, ElementsAre("slow1", "a1", "slow2", "slow3", "a2"));
}

TEST_F(TaskOrderTest, ASlotKeepsToItsTaskUntilThatIsDone) {
  SubmitTasks({"a1", "a2", "a3", "b1", "b2", "c1"});
  v1::Job job = Ask(Cpu()).value();
  for (const char* next : {"a2", "a3", "b1", "b2", "c1"}) {
    job = After(job);
    EXPECT_EQ(job.pair().id(), next);
  }
}

TEST_F(TaskOrderTest, AJudgeAtHandDoesNotKeepAnotherBatchWaiting) {
  SubmitTasks({"a1", "a2", "a3"});
  const v1::Job first = Ask(Cpu()).value();
  const std::string later = SubmitTasks({"b1", "a1"});
  const v1::Job next = After(first);
  EXPECT_EQ(next.batch_id(), later);
  EXPECT_EQ(next.pair().id(), "b1");
}

TEST_F(TaskOrderTest, AnUnknownLeaseToFollowChangesNothing) {
  SubmitTasks({"a1", "b1"});
  EXPECT_EQ(queue_->Lease("cpu", Cpu(), {}, "no such lease").value().pair().id(), "a1");
}

TEST(EffortTest, ATaskThatPyTorchMustCompileLooksLonger) {
  const auto effort = [](const char* task) {
    v1::Pair pair;
    pair.set_reference(task);
    return EffortOf(pair);
  };
  EXPECT_GT(effort("x.prod(1)"), effort("x.sum(1)"));
  EXPECT_GT(effort("torch.lgamma(x)"), effort("torch.log(x)"));
  EXPECT_EQ(effort("x.cumprod(1)"), effort("x.cumsum(1)"));
}

TEST_F(SchedulingTest, ABatchWaitsForADeviceWithAllOfItsFeaturesAndSaysSo) {
  const auto card = [](const char* name, const char* architecture, const char* feature) {
    v1::Device device;
    device.set_name(name);
    device.set_architecture(architecture);
    device.add_features("one");
    device.add_features(feature);
    return device;
  };
  const auto settings =
      Parsed<v1::Settings>("requirements { device: 'Blackwell' features: ['two', 'one'] }");
  const std::string batch = Submit({"a"}, "", settings);
  EXPECT_FALSE(Ask(card("NVIDIA H200", "hopper", "two")));
  EXPECT_FALSE(Ask(card("NVIDIA B200, built without nvcc", "blackwell", "three")));
  EXPECT_EQ(queue_->WarningFor(settings), "no worker has a device that meets its requirements");
  EXPECT_EQ(Ask(card("NVIDIA B200", "blackwell", "two")).value().batch_id(), batch);
  EXPECT_EQ(queue_->WarningFor(settings), "");
}

TEST_F(SchedulingTest, OneKernelGoesNextThoughTenThousandCameBefore) {
  Submit(Ids(10'000));
  for (const int slots_in_use : {0, 15}) {
    queue_->Report(Lease(), Evidence(v1::OUTCOME_PASS));
    BatchesOfNext(slots_in_use);
    const std::string interactive = Submit({"now"});
    EXPECT_EQ(Ask(Cpu()).value().batch_id(), interactive);
  }
}

TEST_F(SchedulingTest, AUserWithManyBatchesGetsNoMoreThanOneWithOne) {
  const std::string first = Submit(Ids(20), "", {}, "busy");
  const std::string second = Submit(Ids(20), "", {}, "busy");
  const std::string other = Submit(Ids(20), "", {}, "other");
  EXPECT_EQ(BatchesOfNext(16), (std::map<std::string, int>{{first, 4}, {second, 4}, {other, 8}}));
}

TEST_F(SchedulingTest, PriorityComesBeforeShares) {
  const std::string low = Submit(Ids(5), "", WithPriority(-1));
  const std::string usual = Submit(Ids(2));
  const std::string high = Submit(Ids(3), "", WithPriority(1));
  EXPECT_THAT(BatchesOfNext(3), ElementsAre(std::pair(high, 3)));
  EXPECT_THAT(BatchesOfNext(2), ElementsAre(std::pair(usual, 2)));
  EXPECT_THAT(BatchesOfNext(1), ElementsAre(std::pair(low, 1)));
  EXPECT_THROW(Submit({"a"}, "", WithPriority(101)), InputError);
}

TEST_F(SchedulingTest, ABatchWaitsForADeviceThatMeetsItsRequirements) {
  const v1::Settings settings = Requiring("h100", 80);
  Submit({"a"}, "", settings);
  EXPECT_EQ(queue_->WarningFor(settings), "no worker is in service");
  for (const v1::Device& device : {Cpu(), Card("NVIDIA A100", 80), Card("NVIDIA H100 half", 40)})
    EXPECT_FALSE(Ask(device)) << device.name();
  EXPECT_THAT(queue_->Status().batches(0).warning(), testing::HasSubstr("requirements"));
  EXPECT_TRUE(Ask(Card("NVIDIA H100", 80)));
  EXPECT_EQ(queue_->WarningFor(settings), "");

  const std::string on_cpu = Submit({"a"}, "", Requiring("cpu"));
  const std::string on_card = Submit({"a"}, "", Requiring("cuda"));
  EXPECT_EQ(Ask(Card("any", 8)).value().batch_id(), on_card);
  EXPECT_EQ(Ask(Cpu()).value().batch_id(), on_cpu);
}

TEST_F(SchedulingTest, CudaSourceWaitsForACompilerOnlyWhileAWorkerHasOne) {
  Ask(Card("able", 80));
  Submit({kCudaSource, "triton"});
  EXPECT_EQ(Ask(Cpu()).value().pair().id(), "triton");
  EXPECT_FALSE(Ask(Cpu()));
  EXPECT_FALSE(Ask(Card("without nvcc", 80, /*compiler=*/false)));

  v1::HeartbeatRequest failing;
  failing.set_worker("able");
  *failing.add_devices() = Card("able", 80);
  failing.mutable_devices(0)->set_trouble("it cannot add");
  fleet_->NoteHeartbeat(failing);
  EXPECT_EQ(Ask(Cpu()).value().pair().id(), kCudaSource);
}

TEST_F(SchedulingTest, AKernelGoesToAWorkerThatHasItsLanguage) {
  const v1::Device plain = Card("plain", 80);
  v1::Device able = Card("able", 24);
  able.add_features("helion");
  Ask(able);
  Submit({"\nimport helion", "x\nfrom helion import language"});
  EXPECT_FALSE(Ask(plain));
  EXPECT_TRUE(Ask(able));
  EXPECT_TRUE(Ask(able));

  Submit({"\nimport tilelang"});
  EXPECT_TRUE(Ask(plain));

  const std::string batch = Submit({"def f():\n import helion"});
  v1::Verdict lacking = Evidence(v1::OUTCOME_INCONCLUSIVE);
  lacking.mutable_halt()->set_message("cannot run here: the worker lacks helion, which needs");
  queue_->Report(Ask(plain).value().lease(), lacking, plain);
  EXPECT_FALSE(Ask(plain));
  queue_->Report(Ask(able).value().lease(), Evidence(v1::OUTCOME_PASS), able);
  EXPECT_EQ(Verdicts(batch).at(0).outcome(), v1::OUTCOME_PASS);
}

TEST_F(SchedulingTest, AJobThatADeviceCouldNotRunGoesToAnAblerOne) {
  const v1::Device small = Card("small", 24);
  const v1::Device large = Card("large", 80);
  Ask(small);
  Ask(large);
  const std::string batch = Submit({"a"});
  for (const v1::Device& device : {Cpu(), small, large}) {
    EXPECT_TRUE(Verdicts(batch).empty());
    queue_->Report(Ask(device).value().lease(), Evidence(v1::OUTCOME_INCONCLUSIVE), device);
    EXPECT_FALSE(Ask(device));
  }
  EXPECT_EQ(Verdicts(batch).at(0).outcome(), v1::OUTCOME_INCONCLUSIVE);
  EXPECT_EQ(Verdicts(batch).at(0).attempts(), 1);

  Submit({"a"});
  v1::Verdict error = Evidence(v1::OUTCOME_ERROR);
  error.mutable_halt()->set_message(
      "the judge's sandbox was killed when the host ran out of memory");
  queue_->Report(Ask(small).value().lease(), error, small);
  error.mutable_halt()->set_message("the reference ran out of device memory");
  queue_->Report(Ask(small).value().lease(), error, small);
  EXPECT_FALSE(Ask(small));
  EXPECT_TRUE(Ask(large));

  const std::string failing = Submit({"a"});
  queue_->Report(Ask(Cpu()).value().lease(), Evidence(v1::OUTCOME_FAIL), Cpu());
  EXPECT_EQ(Verdicts(failing).size(), 1);
}

TEST_F(SchedulingTest, AJobThatKillsWorkersIsSetAsideAndItsNeighboursAreJudged) {
  const std::string batch = Submit({"a", "b", "killer", "c"});
  for (int worker = 0; queue_->Measure().queued > 0; ++worker) {
    std::vector<v1::Job> jobs;
    while (const auto job = queue_->Lease(std::to_string(worker), Cpu())) jobs.push_back(*job);
    const bool dies = std::any_of(jobs.begin(), jobs.end(),
                                  [](const v1::Job& job) { return job.pair().id() == "killer"; });
    for (const v1::Job& job : dies ? std::vector<v1::Job>() : jobs)
      queue_->Report(job.lease(), Evidence(v1::OUTCOME_PASS));
    Wait(60);
  }
  ASSERT_EQ(Verdicts(batch).size(), 4);
  for (const v1::Verdict& verdict : Verdicts(batch)) {
    const bool killer = verdict.id() == "killer";
    EXPECT_EQ(verdict.outcome(), killer ? v1::OUTCOME_ERROR : v1::OUTCOME_PASS);
    EXPECT_EQ(verdict.reason().find("set aside") != std::string::npos, killer);
  }
}

TEST_F(SchedulingTest, AWorkerThatLeftInOrderIsNeverShownAsSilent) {
  fleet_->NoteHeartbeat(Parsed<v1::HeartbeatRequest>("worker: 'leaving' draining: true"));
  Wait(59);
  EXPECT_EQ(queue_->Status().workers(0).state(), v1::WorkerStatus::STATE_DRAINING);
  Wait(2);
  EXPECT_TRUE(queue_->Status().workers().empty());
}

TEST_F(SchedulingTest, AWorkerIsShownAsSilentAndThenForgotten) {
  Ask(Cpu());
  Wait(61);
  EXPECT_EQ(queue_->Status().workers(0).state(), v1::WorkerStatus::STATE_SILENT);
  Wait(540);
  EXPECT_TRUE(queue_->Status().workers().empty());
}

}  // namespace
}  // namespace assay::coordinator
