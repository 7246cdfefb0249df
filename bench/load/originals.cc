#include "load/originals.h"

#include <spdlog/fmt/fmt.h>

#include <bit>
#include <random>

#include "store/batches.h"
#include "verdict/check_titles.h"

namespace assay::load {
namespace {

// More than a pack holds.
constexpr size_t kLeastVariants = 1000;

void AddFinding(v1::Check& check, int number, std::mt19937_64& random) {
  v1::Finding& finding = *check.add_findings();
  finding.set_severity(v1::Finding::SEVERITY_FAIL);
  finding.set_kind(v1::Finding::KIND_VALUE);
  const double expected = std::normal_distribution()(random);
  const auto got = static_cast<float>(expected * 1.001);
  const double allowed = std::uniform_real_distribution(1e-5, 1e-4)(random);
  finding.set_message(fmt::format(
      "output[77, 301] is {:.9g}, expected {:.9g} within {:.3g} (826 units off); 53159 of "
      "65536 elements differ, within [0..127, 0..511]",
      got, expected, allowed));
  finding.mutable_probe()->set_name(fmt::format("{}/own-draw-{}", check.id(), number));
  finding.mutable_probe()->add_inputs()->set_dtype("float32");
  finding.mutable_probe()->set_seed(random());
  finding.mutable_mismatch()->set_expected(expected);
  finding.mutable_mismatch()->set_got(got);
  finding.mutable_mismatch()->set_allowed(allowed);
  check.set_status(v1::Check::STATUS_FAIL);
}

// As in real audits, two kernels in three fail, with about 18 findings.
Originals MadeUp() {
  std::mt19937_64 random(1);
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
    for (int i = 0; i < findings; ++i) AddFinding(*verdict.mutable_checks(i % 3), i, random);
  }
  return originals;
}

Originals ReadNewestBatch(const std::string& path) {
  store::Database database(path, store::Database::ReadOnly());
  const v1::ListBatchesResponse listed = store::ListBatches(database, {});
  const auto newest = std::ranges::find_if(listed.batches(), &v1::Batch::finished);
  Originals originals;
  for (int64_t cursor = 0;
       newest != listed.batches().end() && originals.pairs.size() < kLeastVariants;) {
    const std::string& batch = newest->batch_id();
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
  if (originals.pairs.empty()) throw InputError(path + ": it has no verdicts");
  return originals;
}

// Turns a batch's figures into those of another seed. Equal ones stay equal, and none gets more or
// fewer digits.
class Variation {
 public:
  explicit Variation(std::mt19937_64& random) : mask_(random()) {
    std::ranges::shuffle(digits_, random);
  }

  void Apply(v1::Verdict& verdict) const {
    verdict.set_seconds(Other(verdict.seconds()));
    v1::Stages& stages = *verdict.mutable_stages();
    stages.set_start(Other(stages.start()));
    stages.set_compile(Other(stages.compile()));
    stages.set_reference(Other(stages.reference()));
    stages.set_candidate(Other(stages.candidate()));
    stages.set_probes(Other(stages.probes()));
    for (v1::Check& check : *verdict.mutable_checks()) {
      ChangeDecimals(*check.mutable_message());
      for (v1::Finding& finding : *check.mutable_findings()) Apply(finding);
    }
  }

 private:
  void Apply(v1::Finding& finding) const {
    ChangeDecimals(*finding.mutable_message());
    finding.mutable_probe()->set_seed(finding.probe().seed() ^ mask_);
    if (!finding.has_mismatch()) return;
    v1::Mismatch& mismatch = *finding.mutable_mismatch();
    mismatch.set_expected(Other(mismatch.expected()));
    mismatch.set_got(Other(mismatch.got()));
    mismatch.set_allowed(Other(mismatch.allowed()));
    mismatch.set_yardsticks(Other(mismatch.yardsticks()));
  }

  void ChangeDecimals(std::string& text) const {
    bool after_point = false;
    for (char& letter : text) {
      const bool is_digit = letter >= '0' && letter <= '9';
      after_point = letter == '.' || (after_point && is_digit);
      if (after_point && is_digit) letter = digits_.at(letter - '0');
    }
  }

  [[nodiscard]] double Other(double value) const {
    constexpr uint64_t kFraction = (uint64_t{1} << 52) - 1;
    const auto bits = std::bit_cast<uint64_t>(value);
    const uint64_t above_the_last_one = ~(bits ^ (bits - 1));
    return std::bit_cast<double>(bits ^ (mask_ & kFraction & above_the_last_one));
  }

  uint64_t mask_;
  std::string digits_ = "0123456789";
};

}  // namespace

Originals OriginalsIn(const std::string& database) {
  Originals originals = database.empty() ? MadeUp() : ReadNewestBatch(database);
  std::mt19937_64 random(1);
  const std::vector<v1::Verdict> real = std::exchange(originals.evidence, {});
  while (originals.evidence.size() < kLeastVariants) {
    const Variation variation(random);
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
