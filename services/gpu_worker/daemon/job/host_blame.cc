#include "gpu_worker/daemon/job/host_blame.h"

#include <algorithm>
#include <cstring>
#include <fstream>

#include "base/halts.h"
#include "gpu_worker/sandbox/confinement/spec.h"
#include "gpu_worker/sandbox/host/host.h"
#include "gpu_worker/sandbox/host/scratch.h"

namespace assay::worker {
namespace {

struct Complaint {
  std::string text;
  bool is_failure;
};

// The halt, and each finding that could bind or lower the reward.
std::vector<Complaint> ComplaintsIn(const v1::Verdict& verdict) {
  std::vector<Complaint> complaints;
  const auto add = [&](const auto& complaint, bool is_failure) {
    complaints.push_back({complaint.message() + "\n" + complaint.last_output(), is_failure});
  };
  if (verdict.has_halt()) add(verdict.halt(), verdict.halt().outcome() == v1::OUTCOME_FAIL);
  for (const v1::Check& check : verdict.checks()) {
    for (const v1::Finding& finding : check.findings()) {
      if (finding.severity() != v1::Finding::SEVERITY_WARNING || check.id() == "RUN-02")
        add(finding, finding.severity() == v1::Finding::SEVERITY_FAIL);
    }
  }
  return complaints;
}

// A quota or a failing disk does not show in the free space.
std::string TroubleInWriting(const std::filesystem::path& folder) {
  constexpr size_t kTrialBytes = size_t{256} << 10;
  const sandbox::Scratch trial(folder);
  std::ofstream file(trial.path() / "trial");
  file << std::string(kTrialBytes, '.');
  file.close();
  return file ? "" : std::string("TMPDIR could not be written: ") + std::strerror(errno);
}

// Whether some complaint has one of these words, and no failure lacks them all.
bool AreAbout(const std::vector<Complaint>& complaints, std::initializer_list<const char*> words) {
  const auto is_about = [&](const Complaint& complaint) {
    return std::ranges::any_of(
        words, [&](const char* word) { return complaint.text.find(word) != std::string::npos; });
  };
  return std::ranges::any_of(complaints, is_about) &&
         std::ranges::all_of(complaints, [&](const Complaint& complaint) {
           return !complaint.is_failure || is_about(complaint);
         });
}

// A refusal leaves no trace outside its process. The claim is believed only on a host that would
// refuse a sandbox what its limits allow.
std::string TroubleInAllocating(const std::vector<Complaint>& complaints) {
  const sandbox::Limits limits;
  // Libraries and threads take address space too.
  const int64_t mapped_bytes = 2 * limits.memory_bytes;
  if (AreAbout(complaints, {"MemoryError", "allocate memory", "bad_alloc", "failed to map segment",
                            "start new thread"}) &&
      sandbox::HostRationsMemory(mapped_bytes))
    return "memory was refused under the host's `ulimit` or strict overcommit";
  if (AreAbout(complaints, {"Resource temporarily unavailable", "start new thread"}) &&
      sandbox::HostRationsTasks(limits.tasks))
    return "a process was refused under the host's `ulimit -u`";
  return "";
}

}  // namespace

void DiscardEvidence(v1::Verdict& verdict, const std::string& why) {
  v1::Verdict found = std::exchange(verdict, ServiceFault(why));
  verdict.set_device(found.device());
  verdict.set_seconds(found.seconds());
  verdict.mutable_notes()->Swap(found.mutable_notes());
  verdict.set_allocated_environment(found.release_environment());
  verdict.set_allocated_stages(found.release_stages());
}

void DiscardIfHostIsToBlame(v1::Verdict& verdict, std::string trouble,
                            const std::filesystem::path& folder) {
  const std::vector<Complaint> complaints = ComplaintsIn(verdict);
  if (complaints.empty()) return;
  if (trouble.empty()) trouble = TroubleInWriting(folder);
  if (trouble.empty()) trouble = TroubleInAllocating(complaints);
  if (!trouble.empty()) DiscardEvidence(verdict, "the job was disturbed: " + trouble);
}

bool IsCandidateToBlameForTime(const v1::Stages& stages, double budget_seconds) {
  return stages.compile() + stages.candidate() >
         std::max(stages.reference() + stages.probes(), budget_seconds / 4);
}

}  // namespace assay::worker
