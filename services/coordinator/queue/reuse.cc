#include "coordinator/queue/reuse.h"

#include <spdlog/fmt/fmt.h>

#include <cmath>

#include "base/bounds.h"
#include "base/tokens.h"
#include "verdict/policy.h"

namespace assay::coordinator {
namespace {

// 128 bits. Each key is stored twice, in its row and in an index.
constexpr size_t kDigestDigits = 32;

bool IsPassOrFail(v1::Outcome outcome) {
  return outcome == v1::OUTCOME_PASS || outcome == v1::OUTCOME_FAIL;
}

// The load on a worker or its limits may have caused it.
bool MayBeCircumstance(const v1::Finding& finding) {
  return finding.kind() == v1::Finding::KIND_TIMEOUT || finding.kind() == v1::Finding::KIND_CRASH ||
         finding.kind() == v1::Finding::KIND_UNDECIDED;
}

bool RanToAProperEnd(const v1::Verdict& verdict, bool fail_fast) {
  bool has_failure = false;
  for (const v1::Check& check : verdict.checks()) {
    for (const v1::Finding& finding : check.findings()) {
      if (MayBeCircumstance(finding)) return false;
      has_failure |= finding.severity() == v1::Finding::SEVERITY_FAIL;
    }
  }
  if (!verdict.has_halt()) return true;
  const v1::Halt& halt = verdict.halt();
  if (halt.outcome() != v1::OUTCOME_FAIL) return fail_fast;
  // A halt while loading or building does not say whether time or memory ran out.
  return halt.stage() == v1::Halt::STAGE_PARSE ||
         (halt.stage() == v1::Halt::STAGE_CALL && has_failure);
}

// A submitter who chose the seed knew the probes, and could have fitted the candidate to them.
// Timed calls are further probes.
bool SharesVerdicts(const store::JobFacts& facts, const v1::Settings& settings) {
  return facts.seed_drawn && !settings.time() && IsAudit(settings);
}

// It keeps a candidate's keys together in their index, and new ones at its end.
std::string KeyPrefix(int64_t candidate_row) { return fmt::format("{:012x}", candidate_row); }

// Nothing for a job that neither gives nor takes stored verdicts.
std::optional<std::string> KeyFor(const store::JobFacts& facts, const v1::Settings& settings,
                                  const std::string& device, const v1::Environment& environment) {
  if (!SharesVerdicts(facts, settings) || environment.build().empty() ||
      environment.packages() == kUnreadPackages)
    return std::nullopt;
  // Every field counts, but for those that are known not to bear on the evidence.
  v1::Settings bearing = settings;
  bearing.clear_seed();
  bearing.clear_priority();
  bearing.clear_requirements();
  bearing.clear_labels();
  bearing.clear_fresh();
  *bearing.mutable_policy() = settings.fail_fast() ? settings.policy() : v1::Policy();
  v1::Pair details = facts.details;
  details.clear_task();
  std::string parts;
  for (const std::string& part :
       {facts.reference_sha256, facts.candidate_sha256, details.SerializeAsString(), device,
        environment.SerializeAsString(), bearing.SerializeAsString()})
    parts += fmt::format("{}:{}", part.size(), part);
  return KeyPrefix(facts.candidate_row) + Digest(parts).substr(0, kDigestDigits);
}

}  // namespace

std::optional<std::string> ReuseKeyOf(const v1::Verdict& verdict, const store::JobFacts& facts,
                                      const v1::Settings& settings) {
  if (!IsPassOrFail(verdict.outcome()) || !RanToAProperEnd(verdict, settings.fail_fast()))
    return std::nullopt;
  return KeyFor(facts, settings, verdict.device(), verdict.environment());
}

bool NeedsNewerPackages(store::Database& database, const store::JobFacts& facts,
                        const v1::Settings& settings, double read_at) {
  if (!SharesVerdicts(facts, settings) || read_at >= facts.submitted_at) return false;
  if (std::isinf(read_at)) return true;
  return !settings.fresh() && HasReuseKeyBetween(database, KeyPrefix(facts.candidate_row),
                                                 KeyPrefix(facts.candidate_row + 1));
}

std::optional<v1::Verdict> FindReusable(store::Database& database, const store::JobFacts& facts,
                                        const v1::Settings& settings, const std::string& device,
                                        const v1::Environment& environment) {
  if (settings.fresh()) return std::nullopt;
  const std::optional<std::string> key = KeyFor(facts, settings, device, environment);
  if (!key) return std::nullopt;
  std::optional<v1::Verdict> verdict = VerdictWithReuseKey(database, *key);
  if (!verdict || !IsPassOrFail(DecideUnder(settings.policy(), *verdict).outcome))
    return std::nullopt;
  verdict->clear_timing();
  verdict->clear_stages();
  verdict->clear_seconds();
  return verdict;
}

}  // namespace assay::coordinator
