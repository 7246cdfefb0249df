#include "gpu_worker/daemon/job/host_blame.h"

#include <gtest/gtest.h>
#include <sys/resource.h>

namespace assay::worker {
namespace {

// Of a verdict whose failures have these messages, under `ulimit -v`.
bool IsExcused(const std::vector<std::string>& failures, rlim_t gib,
               const std::string& trouble = "") {
  v1::Verdict verdict;
  for (const std::string& message : failures) {
    v1::Finding& finding = *verdict.add_checks()->add_findings();
    finding.set_severity(v1::Finding::SEVERITY_FAIL);
    finding.set_message(message);
  }
  rlimit usual{};
  getrlimit(RLIMIT_AS, &usual);
  const rlimit rationed{gib << 30, usual.rlim_max};
  setrlimit(RLIMIT_AS, &rationed);
  DiscardIfHostIsToBlame(verdict, trouble, std::filesystem::temp_directory_path());
  setrlimit(RLIMIT_AS, &usual);
  EXPECT_EQ(verdict.has_halt(), verdict.checks_size() < std::ssize(failures));
  return verdict.halt().outcome() == v1::OUTCOME_ERROR;
}

constexpr rlim_t kAmpleGib = 1 << 20;

TEST(HostBlame, TroubleExcusesAnyFailureAndLeavesACleanVerdictAlone) {
  EXPECT_TRUE(IsExcused({"no kernel was launched"}, kAmpleGib, "the disk was full"));
  EXPECT_FALSE(IsExcused({}, kAmpleGib, "the disk was full"));
}

TEST(HostBlame, TroubleExcusesOnlyAWarningThatLowersTheReward) {
  for (const std::string id : {"RUN-02", "RES-02"}) {
    v1::Verdict verdict;
    v1::Check& check = *verdict.add_checks();
    check.set_id(id);
    check.add_findings()->set_severity(v1::Finding::SEVERITY_WARNING);
    DiscardIfHostIsToBlame(verdict, "the disk was full", std::filesystem::temp_directory_path());
    EXPECT_EQ(verdict.has_halt(), id == "RUN-02");
  }
}

TEST(HostBlame, AClaimOfNoMemoryNeedsATightLimitAndNoOtherFailure) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizer has mapped terabytes";
#endif
  EXPECT_TRUE(IsExcused({"raised MemoryError"}, 8));
  EXPECT_FALSE(IsExcused({"raised MemoryError"}, kAmpleGib));
  EXPECT_FALSE(IsExcused({"raised MemoryError", "output[0] is 1, expected 0"}, 8));
  EXPECT_FALSE(IsExcused({"raised ValueError"}, 8));
}

TEST(HostBlame, ACandidateHasUsedUpTheBudgetOnlyIfItTookMuchOfItAndMoreThanWeDid) {
  const auto is_blamed = [](double candidate, double reference) {
    v1::Stages stages;
    stages.set_candidate(candidate);
    stages.set_reference(reference);
    return IsCandidateToBlameForTime(stages, 600);
  };
  EXPECT_TRUE(is_blamed(400, 150));
  EXPECT_FALSE(is_blamed(250, 300));
  EXPECT_FALSE(is_blamed(20, 2));  // The judge has hung.
}

}  // namespace
}  // namespace assay::worker
