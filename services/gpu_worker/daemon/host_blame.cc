#include "gpu_worker/daemon/host_blame.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <fstream>

#include "gpu_worker/sandbox/host.h"
#include "gpu_worker/sandbox/scratch.h"

namespace assay::worker {
namespace {

// The words of the halt and of each finding that could bind, or nothing if there is neither.
std::string ComplaintsIn(const v1::Verdict& verdict) {
  std::string text;
  const auto add = [&text](const auto& complaint) {
    text += complaint.message() + "\n" + complaint.last_output();
  };
  if (verdict.has_halt()) add(verdict.halt());
  for (const v1::Check& check : verdict.checks()) {
    for (const v1::Finding& finding : check.findings()) {
      if (finding.severity() != v1::Finding::SEVERITY_WARNING) add(finding);
    }
  }
  return text;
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

// A refused allocation leaves no trace outside its process. The claim is believed only on a host
// that does refuse them.
std::string TroubleInAllocating(const std::string& complaints) {
  constexpr std::array kRefusals{"MemoryError",   "allocate memory",       "bad_alloc",
                                 "out of memory", "failed to map segment", "start new thread"};
  const auto is_named = [&](const char* words) {
    return complaints.find(words) != std::string::npos;
  };
  return std::ranges::any_of(kRefusals, is_named) && sandbox::HostRationsMemory()
             ? "memory was refused under the host's `ulimit` or strict overcommit"
             : "";
}

}  // namespace

void DiscardEvidence(v1::Verdict& verdict, const std::string& why) {
  verdict.clear_checks();
  verdict.clear_loose_test();
  verdict.clear_counterexample();
  verdict.clear_timing();
  verdict.clear_gdn();
  v1::Halt& halt = *verdict.mutable_halt();
  halt.Clear();
  halt.set_outcome(v1::OUTCOME_ERROR);
  halt.set_stage(v1::Halt::STAGE_SERVICE);
  halt.set_message(why);
}

void DiscardIfHostIsToBlame(v1::Verdict& verdict, std::string trouble,
                            const std::filesystem::path& folder) {
  const std::string complaints = ComplaintsIn(verdict);
  if (complaints.empty()) return;
  if (trouble.empty()) trouble = TroubleInWriting(folder);
  if (trouble.empty()) trouble = TroubleInAllocating(complaints);
  if (!trouble.empty()) DiscardEvidence(verdict, "the job was disturbed: " + trouble);
}

}  // namespace assay::worker
