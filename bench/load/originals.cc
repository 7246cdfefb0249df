#include "load/originals.h"

#include <spdlog/fmt/fmt.h>

#include <random>

#include "store/batches.h"
#include "verdict/check_titles.h"

namespace assay::load {
namespace {

// More than a pack holds.
constexpr size_t kLeastVariants = 1000;

void AddFinding(v1::Check& check, int number) {
  v1::Finding& finding = *check.add_findings();
  finding.set_severity(v1::Finding::SEVERITY_FAIL);
  finding.set_kind(v1::Finding::KIND_VALUE);
  finding.set_message(
      "output[77, 301] is -1.23631334, expected -1.23490846 within 5.63e-05 (826 yardsticks off); "
      "53159 of 65536 elements differ, within [0..127, 0..511]");
  finding.mutable_probe()->set_name(fmt::format("{}/own-draw-{}", check.id(), number));
  finding.mutable_probe()->add_inputs()->set_dtype("float32");
  finding.mutable_mismatch()->set_expected(-1.23490846);
  finding.mutable_mismatch()->set_got(-1.23631334);
  finding.mutable_mismatch()->set_allowed(5.63e-05);
  check.set_status(v1::Check::STATUS_FAIL);
}

// As in real audits, two kernels in three fail, with about 18 findings.
Originals MadeUp() {
  Originals originals;
  for (const int findings : {0, 18, 18}) {
    v1::Pair& pair = originals.pairs.emplace_back();
    pair.set_reference(std::string(1500, '#'));
    pair.set_candidate(std::string(4000, '#'));
    v1::Verdict& verdict = originals.evidence.emplace_back();
    verdict.set_device("simulated");
    verdict.set_loose_test(true);
    for (const KnownCheck& known : kKnownChecks) {
      v1::Check& check = *verdict.add_checks();
      check.set_id(std::string(known.id));
      check.set_status(v1::Check::STATUS_PASS);
      check.set_message("12 probes passed");
      check.set_probes_counted(12);
    }
    for (int i = 0; i < findings; ++i) AddFinding(*verdict.mutable_checks(i % 3), i);
  }
  return originals;
}

Originals ReadNewestBatch(const std::string& path) {
  store::Database database(path, store::Database::ReadOnly());
  const v1::ListBatchesResponse listed = store::ListBatches(database, {});
  Originals originals;
  for (int64_t cursor = 0; !listed.batches().empty() && originals.pairs.size() < kLeastVariants;) {
    const std::string& batch = listed.batches(0).batch_id();
    const std::optional<store::ResultPage> page = ReadResults(database, batch, cursor);
    if (!page || page->results.empty()) break;
    cursor = page->results.back().cursor();
    for (const v1::StreamResultsResponse& result : page->results) {
      // It would be tried again.
      if (result.verdict().outcome() == v1::OUTCOME_ERROR) continue;
      originals.pairs.push_back(ReadKernel(database, batch, result.verdict().id()).pair());
      v1::Verdict& evidence = originals.evidence.emplace_back(result.verdict());
      evidence.clear_reason();
      evidence.clear_feedback();
      evidence.clear_labels();
    }
  }
  if (originals.pairs.empty()) throw InputError(path + ": its newest batch has no verdicts");
  return originals;
}

class Variation {
 public:
  void Apply(v1::Verdict& verdict) {
    verdict.set_seconds(Near(verdict.seconds()));
    v1::Stages& stages = *verdict.mutable_stages();
    stages.set_start(Near(stages.start()));
    stages.set_compile(Near(stages.compile()));
    stages.set_reference(Near(stages.reference()));
    stages.set_candidate(Near(stages.candidate()));
    stages.set_probes(Near(stages.probes()));
    for (v1::Check& check : *verdict.mutable_checks()) {
      for (v1::Finding& finding : *check.mutable_findings()) {
        const bool is_quoted = check.message().find(finding.message()) != std::string::npos;
        const std::string lead =
            is_quoted ? check.message().substr(0, check.message().find(finding.message())) : "";
        Apply(finding);
        if (is_quoted) check.set_message(lead + finding.message());
      }
    }
  }

 private:
  void Apply(v1::Finding& finding) {
    bool after_digit = false;
    for (char& letter : *finding.mutable_message()) {
      const bool is_digit = letter >= '0' && letter <= '9';
      if (is_digit && after_digit) letter = static_cast<char>('0' + random_() % 10);
      after_digit = is_digit || letter == '.';
    }
    finding.mutable_probe()->set_seed(random_());
    if (!finding.has_mismatch()) return;
    v1::Mismatch& mismatch = *finding.mutable_mismatch();
    mismatch.set_expected(Near(mismatch.expected()));
    mismatch.set_got(Near(mismatch.got()));
    mismatch.set_allowed(Near(mismatch.allowed()));
    mismatch.set_yardsticks(Near(mismatch.yardsticks()));
  }

  double Near(double value) { return value * std::uniform_real_distribution(0.5, 2.0)(random_); }

  std::mt19937_64 random_{1};
};

}  // namespace

Originals OriginalsIn(const std::string& database) {
  Originals originals = database.empty() ? MadeUp() : ReadNewestBatch(database);
  Variation variation;
  const std::vector<v1::Verdict> real = std::exchange(originals.evidence, {});
  while (originals.evidence.size() < kLeastVariants) {
    for (const v1::Verdict& verdict : real) {
      v1::Verdict& copy = originals.evidence.emplace_back(verdict);
      variation.Apply(copy);
      // With a build, each lease looks for a stored verdict and each verdict is kept for reuse.
      copy.mutable_environment()->set_build("simulated");
    }
  }
  return originals;
}

}  // namespace assay::load
