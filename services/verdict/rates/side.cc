#include "verdict/rates/side.h"

#include <spdlog/fmt/fmt.h>

#include <algorithm>
#include <bit>
#include <set>

#include "verdict/policy.h"
#include "verdict/policy_text.h"
#include "verdict/rates/fields.h"
#include "verdict/rates/statistics.h"

namespace assay {
namespace {

// Enough to tell whether a text changed.
constexpr size_t kDigestDigits = 16;

size_t HashOfDigest(std::string_view digest) {
  return digest.empty() ? 0 : std::hash<std::string_view>()(digest.substr(0, kDigestDigits));
}

// Under fail_fast a failure ends the audit with an inconclusive halt. Otherwise few do.
void CountEarlyEnd(const v1::Verdict& verdict, Share& ended_early) {
  const v1::Outcome halt = verdict.halt().outcome();
  if (verdict.outcome() != v1::OUTCOME_FAIL || halt == v1::OUTCOME_FAIL) return;
  const v1::Finding* deciding = DecidingFinding(verdict).finding;
  if (deciding != nullptr && deciding->kind() != v1::Finding::KIND_TIMEOUT)
    ended_early.Add(halt == v1::OUTCOME_INCONCLUSIVE);
}

bool Binds(const v1::Verdict& verdict, const v1::Check& check) {
  if (check.findings().empty() || !verdict.has_policy())
    return check.status() == v1::Check::STATUS_FAIL;
  return std::ranges::any_of(check.findings(), [&](const auto& finding) {
    return Weigh(verdict.policy(), check, finding) == v1::OUTCOME_FAIL;
  });
}

std::string PolicyOf(const v1::Verdict& verdict) {
  if (!verdict.has_policy()) return "";
  v1::Policy policy = verdict.policy();
  std::sort(policy.mutable_waive()->begin(), policy.mutable_waive()->end());
  return DescribePolicy(policy);
}

std::string PrecisionOf(const v1::Verdict& verdict) {
  return verdict.precision().empty() ? "the task's own" : verdict.precision();
}

std::string FailFastOf(const Side& side) {
  if (!side.fail_fast) return "";
  return *side.fail_fast ? "on" : "off";
}

std::array<std::pair<const char*, std::string>, 9> SetUpOf(const v1::Verdict& verdict) {
  const v1::Environment& environment = verdict.environment();
  return {{{"verifier", environment.verifier()},
           {"verifier's build", environment.build()},
           {"device", verdict.device()},
           {"driver", environment.driver()},
           {"PyTorch", environment.torch()},
           {"Triton", environment.triton()},
           {"nvcc", environment.nvcc()},
           {"precision", PrecisionOf(verdict)},
           {"policy", PolicyOf(verdict)}}};
}

std::string ValuesOf(const Side& side, const char* aspect) {
  const auto found = side.set_up.find(aspect);
  return found == side.set_up.end() ? "" : fmt::to_string(fmt::join(found->second, " and "));
}

// Findings are most of a verdict's size. FailedChecks and ReasonOf say the same without them.
v1::Verdict Slimmed(const v1::Verdict& whole) {
  v1::Verdict slim;
  slim.set_id(whole.id());
  slim.set_task(whole.task());
  slim.set_outcome(whole.outcome());
  slim.set_reason(ReasonOf(whole));
  slim.set_device(whole.device());
  slim.set_reference_sha256(whole.reference_sha256());
  slim.set_candidate_sha256(whole.candidate_sha256());
  if (whole.has_timing()) *slim.mutable_timing() = whole.timing();
  for (const std::string& id : FailedChecks(whole)) {
    v1::Check& check = *slim.add_checks();
    check.set_id(id);
    check.set_status(v1::Check::STATUS_FAIL);
  }
  return slim;
}

// A verdict with only what SetUpOf reads.
std::string SetUpIn(const v1::Verdict& whole) {
  v1::Verdict slim;
  slim.set_device(whole.device());
  slim.set_precision(whole.precision());
  *slim.mutable_environment() = whole.environment();
  slim.mutable_environment()->clear_packages();
  if (whole.has_policy()) *slim.mutable_policy() = whole.policy();
  return slim.SerializeAsString();
}

std::string_view CopyIn(std::pmr::memory_resource& memory, std::string_view text) {
  auto* copy = static_cast<char*>(memory.allocate(text.size(), 1));
  return {copy, text.copy(copy, text.size())};
}

std::string Joined(const std::vector<std::string>& texts) {
  std::string bytes;
  for (const std::string& text : texts) AppendText(bytes, text);
  return bytes;
}

}  // namespace

std::string ComparedPartOf(const v1::Verdict& verdict) {
  std::string part;
  AppendText(part, verdict.id());
  AppendText(part, std::string_view(verdict.candidate_sha256()).substr(0, kDigestDigits));
  AppendText(part, Joined({verdict.task(), verdict.reference_sha256()}));
  AppendText(part, SetUpIn(verdict));
  AppendText(part, Joined(FailedChecks(verdict)));
  AppendNumber(part, verdict.outcome());
  AppendNumber(part, verdict.cancelled() ? 1 : 0);
  AppendNumber(part, verdict.checks().empty() ? 0 : 1);
  if (!verdict.has_timing()) return part;
  const v1::Timing& timing = verdict.timing();
  for (const double figure :
       {timing.speedup(), timing.speedup_low(), timing.speedup_high(), timing.candidate().median()})
    AppendNumber(part, std::bit_cast<uint64_t>(figure));
  return part;
}

void Side::AddComparedPart(int64_t position, std::string_view part) {
  if (position >= std::ssize(kernels)) kernels.resize(position + 1);
  Kernel& kernel = kernels.at(position);
  Fields fields(part);
  kernel.id = Fingerprint(fields.Text());
  kernel.candidate = HashOfDigest(fields.Text());
  const std::string_view task = fields.Text();
  Fields texts(task);
  const std::string_view name = texts.Text();
  const std::string_view reference = texts.Text();
  kernel.reference = HashOfDigest(reference);
  if (for_rates) {
    kernel.task = tasks.NumberOf(task, [&](std::string_view /*bytes*/) {
      return Task{CopyIn(*task_texts, name), CopyIn(*task_texts, reference)};
    });
  }
  kernel.device = devices.NumberOf(fields.Text(), [this](std::string_view bytes) {
    v1::Verdict slim;
    if (!slim.ParseFromString(std::string(bytes))) throw ServiceError("a set-up is damaged");
    for (const auto& [aspect, value] : SetUpOf(slim)) {
      if (!value.empty()) set_up[aspect].insert(value);
    }
    return slim.device();
  });
  kernel.failed_checks = failed_checks.NumberOf(fields.Text(), [](std::string_view bytes) {
    std::set<std::string> ids;
    for (Fields list(bytes); !list.empty();) ids.emplace(list.Text());
    return ids;
  });
  kernel.outcome = static_cast<v1::Outcome>(fields.Number());
  ++size;
  ++outcomes[kernel.outcome];
  cancelled += fields.Number();
  has_checks |= fields.Number() != 0;
  if (fields.empty()) return;
  kernel.speed = static_cast<int32_t>(speeds.size());
  const auto figure = [&] { return std::bit_cast<double>(fields.Number()); };
  speeds.push_back({figure(), figure(), figure(), figure()});
}

void Side::KeepForListing(int64_t position, const v1::Verdict& verdict) {
  verdicts.Put(position, Slimmed(verdict));
}

void Side::Add(int64_t position, const v1::Verdict& verdict) {
  if (size == 0) labels_of_all = {verdict.labels().begin(), verdict.labels().end()};
  std::erase_if(labels_of_all, [&](const auto& label) {
    const auto found = verdict.labels().find(label.first);
    return found == verdict.labels().end() || found->second != label.second;
  });
  KeepForListing(position, verdict);
  AddComparedPart(position, ComparedPartOf(verdict));
  CountEarlyEnd(verdict, ended_early);
}

void Side::InferSettings() {
  labels = labels_of_all;
  if (ended_early.of > 0) fail_fast = ended_early.count * 2 > ended_early.of;
}

int64_t CountDecided(const Side& side) {
  return side.outcomes.at(v1::OUTCOME_PASS) + side.outcomes.at(v1::OUTCOME_FAIL);
}

bool HasOnlyErrors(const Side& side) { return side.outcomes.at(v1::OUTCOME_ERROR) == side.size; }

std::vector<std::string> FailedChecks(const v1::Verdict& verdict) {
  if (verdict.outcome() != v1::OUTCOME_FAIL || (verdict.checks().empty() && !verdict.has_halt()))
    return {};
  std::vector<std::string> failed;
  std::vector<std::string> refused;
  for (const v1::Check& check : verdict.checks()) {
    if (Binds(verdict, check)) failed.push_back(check.id());
    if (check.status() == v1::Check::STATUS_REFUSED) refused.push_back(check.id());
  }
  if (!failed.empty()) return failed;
  // A trimmed line does not say that its policy was strict.
  if (!refused.empty() && !verdict.has_halt()) return refused;
  return {kHalt};
}

std::string ReasonOf(const v1::Verdict& verdict) {
  if (!verdict.reason().empty()) return verdict.reason();
  const std::vector<std::string> failed = FailedChecks(verdict);
  for (const v1::Check& check : verdict.checks()) {
    if (!failed.empty() && check.id() == failed.front()) return check.message();
  }
  return verdict.halt().message();
}

std::vector<Difference> DifferencesInSetUp(const Side& before, const Side& after) {
  std::vector<Difference> differences;
  const auto note = [&](const char* what, const std::string& then, const std::string& now) {
    if (!then.empty() && !now.empty() && then != now) differences.push_back({what, then, now});
  };
  for (const auto& [aspect, unused] : SetUpOf({})) {
    // Another version is another build.
    if (std::string_view(aspect) == "verifier's build" && !differences.empty()) continue;
    note(aspect, ValuesOf(before, aspect), ValuesOf(after, aspect));
  }
  note("fail_fast", FailFastOf(before), FailFastOf(after));
  return differences;
}

std::vector<std::string> WarningsAbout(const Side& side, const char* name) {
  std::vector<std::string> warnings;
  if (side.missing > 0) {
    warnings.push_back(fmt::format(
        "{} of {} in the {} results are missing, as the audit or its file was cut short. If the "
        "lines were left out on purpose, remove the field part_of from the rest.",
        side.missing, side.missing + side.size, name));
  }
  const auto add = [&](int64_t count, const char* why) {
    if (count <= 0) return;
    warnings.push_back(fmt::format("{} of {} in the {} results went unjudged, as {}.", count,
                                   side.size, name, why));
  };
  add(side.cancelled, "the batch was cancelled");
  add(side.outcomes.at(v1::OUTCOME_ERROR) - side.cancelled, "the service failed");
  return warnings;
}

}  // namespace assay
