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
    own.name = suspect_.probe.name;
    keep_weights_ = !std::equal(
        own.call.weights.begin(), own.call.weights.end(), suspect_.probe.call.weights.begin(),
        suspect_.probe.call.weights.end(), [](const Weight& built, const Weight& used) {
          return built.value.to(used.value.dtype()).equal(used.value);
        });
    if (suspect_.probe.own_shape && own.axes().sizes() == suspect_.probe.axes().sizes() &&
        IsAnsweredRightly(examiner_, own))
      control_ = own;
  }

  Suspect Run() {
    const auto deadline = std::chrono::steady_clock::now() + kShrinkingTime;
    std::set<std::string> stuck;
    while (std::chrono::steady_clock::now() < deadline) {
      const Axes axes = suspect_.probe.axes();
      const auto size = [&](const std::string& axis) {
        return stuck.contains(axis) ? 0 : axes.sizes().at(axis);
      };
      const auto largest = std::ranges::max_element(axes.free(), {}, size);
      if (largest == axes.free().end() || size(*largest) <= kSmallestSize) break;
      const Sizes half = axes.Toward(*largest, (size(*largest) + 1) / 2);
      if (half.empty() || (!Try(half, Data::kFirst) && !Try(half, Data::kLast)))
        stuck.insert(*largest);
    }
    return suspect_;
  }

 private:
  bool Try(const Sizes& change, Data end) {
    Oracle& oracle = examiner_.oracle();
    const std::optional<Probe> cut = CutDown(oracle, suspect_.probe, change, end, keep_weights_);
    if (!cut) return false;
    const Probe& probe = *cut;
    const Ruling ruling = suspect_.rule(examiner_, probe);
    for (Finding finding : FindingsOf(ruling, probe)) {
      // An exception that was a failure is a mere refusal at a shape that the task never uses.
      if (finding.severity == Finding::Severity::kRefused)
        finding.severity = suspect_.finding.severity;
      if (!IsSameFault(finding, suspect_.finding)) continue;
      if (control_) {
        std::optional<Probe> control = CutDown(oracle, *control_, change, end, false);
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
  if (!suspect.rule || suspect.finding.kind == Finding::Kind::kTimeout ||
      !suspect.probe.call.enlarged.empty())
    return suspect;
  return Shrinker(examiner, std::move(suspect)).Run();
}

}  // namespace assay::verify
