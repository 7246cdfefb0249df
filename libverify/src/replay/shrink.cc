#include "replay/shrink.h"

#include <cctype>
#include <chrono>

#include "probe/resize.h"

namespace assay::verify {
namespace {

// An axis of 1 broadcasts and is special to compilers, so it would bring faults of its own.
constexpr int64_t kSmallestSize = 2;
constexpr std::chrono::seconds kShrinkingTime(120);

std::string WithoutDigits(std::string text) {
  std::erase_if(text, [](unsigned char letter) { return std::isdigit(letter) != 0; });
  return text;
}

bool IsSameFault(const Finding& left, const Finding& right) {
  const bool told_by_message =
      left.kind == Finding::Kind::kException || left.kind == Finding::Kind::kCrash;

  return left.kind == right.kind && left.severity == right.severity &&
         left.rounding == right.rounding &&
         (!told_by_message || WithoutDigits(left.message) == WithoutDigits(right.message));
}

// Axes that came to have one size could only be cut together from then on.
int64_t AboutHalf(int64_t size, const std::vector<int64_t>& sizes) {
  const int64_t half = (size + 1) / 2;
  const bool taken = half > kSmallestSize && std::count(sizes.begin(), sizes.end(), half) > 0;
  return taken ? half + 1 : half;
}

bool IsAnsweredRightly(Examiner& examiner, const Probe& probe) {
  const auto [reply, comparison] = examiner.Examine(probe);
  return reply.ok() && !comparison.finding;
}

class Shrinker {
 public:
  Shrinker(Examiner& examiner, Suspect suspect)
      : examiner_(examiner), suspect_(std::move(suspect)) {
    // If the reference dies on a smaller form, a new judge must skip that, and not the original.
    suspect_.probe.name += "/shrunk";
    Probe own =
        examiner_.oracle().Draw(kOwnInputs, suspect_.probe.large ? Size::kFull : Size::kUsual);
    own.call.tuning =
        suspect_.probe.call.tuning == examiner_.pinned_tuning() ? examiner_.pinned_tuning() : 0;
    own.name = suspect_.probe.name;
    keep_weights_ = !std::equal(
        own.call.weights.begin(), own.call.weights.end(), suspect_.probe.call.weights.begin(),
        suspect_.probe.call.weights.end(), [](const Weight& built, const Weight& used) {
          return built.value.to(used.value.dtype()).equal(used.value);
        });
    if (suspect_.probe.own_shape && IsAnsweredRightly(examiner_, own)) control_ = own;
  }

  Suspect Run() {
    const auto deadline = std::chrono::steady_clock::now() + kShrinkingTime;
    std::set<int64_t> stuck;
    while (std::chrono::steady_clock::now() < deadline) {
      int64_t largest = kSmallestSize;
      for (const int64_t size : DistinctSizes(suspect_.probe.call.inputs)) {
        if (!stuck.contains(size)) largest = std::max(largest, size);
      }
      if (largest == kSmallestSize) break;
      if (!Try(largest, End::kFirst) && !Try(largest, End::kLast)) stuck.insert(largest);
    }
    return suspect_;
  }

 private:
  bool Try(int64_t size, End end) {
    Oracle& oracle = examiner_.oracle();
    const int64_t smaller = AboutHalf(size, DistinctSizes(suspect_.probe.call.inputs));
    const std::optional<Probe> cut =
        CutDown(oracle, suspect_.probe, size, smaller, end, keep_weights_);
    if (!cut) return false;
    const Probe probe = oracle.InTasksForm(*cut);
    const Ruling ruling = suspect_.rule(examiner_, probe);
    for (Finding finding : FindingsOf(ruling, probe)) {
      // An exception that was a failure is a mere refusal at a shape that the task never uses.
      if (finding.severity == Finding::Severity::kRefused)
        finding.severity = suspect_.finding.severity;
      if (!IsSameFault(finding, suspect_.finding)) continue;
      if (control_) {
        std::optional<Probe> control = CutDown(oracle, *control_, size, smaller, end, false);
        if (!control || !IsAnsweredRightly(examiner_, *control)) return false;
        control_ = std::move(control);
      }
      suspect_ = {probe, suspect_.rule, finding, ruling.as_run.value_or(probe)};
      return true;
    }
    return false;
  }

  Examiner& examiner_;
  Suspect suspect_;
  bool keep_weights_ = false;
  // Ordinary data, which must pass at each smaller shape too, or the shape would be the fault.
  std::optional<Probe> control_;
};

}  // namespace

Suspect Shrink(Examiner& examiner, Suspect suspect) {
  if (!suspect.rule || suspect.finding.kind == Finding::Kind::kTimeout) return suspect;
  return Shrinker(examiner, std::move(suspect)).Run();
}

}  // namespace assay::verify
