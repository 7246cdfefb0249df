// CMP-03: a right kernel works at other shapes.
#include <bit>

#include "assay/verify/shapes.h"
#include "checks/checks.h"
#include "sweeps/sweeps.h"
#include "trial/circumstances.h"

namespace assay::verify {
namespace {

// The task's own sizes tend to be multiples of the block size, so one more is just off a block.
// Doubling keeps whatever divisibility the reference needs.
std::set<Sizes> Replacements(const Axes& axes, const std::string& axis) {
  const bool batch_of_one = axes.sizes().at(axis) == 1;
  if (batch_of_one) return {axes.Toward(axis, 3)};
  return {axes.Toward(axis, 1), axes.One(axis, OddAndSmaller), axes.One(axis, OneMore),
          axes.One(axis, Doubled)};
}

Sizes Least(const Axes& axes) {
  Sizes least;
  for (const std::string& axis : axes.free()) least.merge(axes.Toward(axis, 1));
  return least;
}

// To make room for it, the other axes that the task declares may shrink.
void JudgeListed(Trial& trial, const Axes& axes, const std::string& axis, int64_t size) {
  Sizes changes{{axis, size}};
  const std::string name = axes.NameOf(changes);
  std::optional<Probe> probe = trial.DrawResized(name, changes);
  if (!trial.terms().Declares(axis)) {
    if (probe) trial.Judge(*probe);
    return;
  }
  if (!probe) {
    for (const std::string& other : axes.free()) {
      if (trial.terms().Declares(other) && axes.sizes().at(other) > 2)
        changes.merge(axes.Toward(other, 2));
    }
    probe = trial.DrawResized(name, changes, Budget::kGenerous);
  }
  if (!probe || !trial.Judge(*probe)) trial.NoteUntried(c10::str(axis, " was not tried at ", size));
}

// A declared `min` says whether there may be no rows at all.
void JudgeEmptyBatch(Trial& trial, const Axes& axes) {
  const std::string batch = axes.Outermost();
  if (batch.empty() || trial.terms().used.axes.at(batch).min || trial.terms().task.draw_at) return;
  const Sizes empty{{batch, 0}};
  std::optional<Probe> probe = trial.DrawResized(axes.NameOf(empty), empty);
  if (!probe) return;
  probe->beyond_declared = true;
  // An output that is left unwritten would often hold the zeros that are owed.
  probe->call.circumstances.poison = Poison{.fresh = 0xFF};
  trial.Apply(*probe, WhereDefined());
}

// Configurations differ most in how many tiles they need, and in how they treat the last.
void JudgeTuningsAtOddSizes(Trial& trial, const Probe& own) {
  const Axes axes = own.axes();
  Sizes longer = FarLonger(own);
  // Just past a power of two, the number of blocks is odd whatever their size.
  if (!longer.empty()) {
    const auto& [axis, size] = *longer.begin();
    longer =
        axes.Toward(axis, static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(size))) + 7);
  }
  longer.merge(axes.Each(Odd));
  const Sizes innermost = axes.free().empty() ? Sizes() : axes.One(axes.free().front(), Odd);
  for (int tuning = 1; tuning < trial.examiner().tunings(); ++tuning) {
    std::optional<Probe> probe;
    for (const Sizes& sizes : {longer, axes.Each(Odd), innermost}) {
      if (!probe)
        probe = trial.DrawResized(c10::str("autotune-config-", tuning, "-at-odd-sizes"), sizes);
    }
    if (!probe) return;
    probe->call.tuning = tuning;
    trial.Judge(*probe);
  }
}

}  // namespace

void CheckShapes(Trial& trial) {
  const Probe own = trial.Draw("sizes", Size::kSmall);
  const Axes axes = own.axes();
  if (axes.free().empty()) trial.NotApplicable("the contract allows no other shape");
  const bool few = trial.options().skip_probes.contains(kShapesAlongOneAxis);
  std::set<Sizes> tried;
  const auto judge = [&](const std::string& name, const Sizes& changes) {
    const auto probe =
        tried.insert(changes).second ? trial.DrawResized(name, changes) : std::nullopt;
    return probe && trial.Judge(*probe);
  };
  for (size_t workload = 1; workload < trial.terms().task.workloads.size(); ++workload) {
    if (const std::optional<Probe> probe = trial.DrawWorkload(workload)) trial.Judge(*probe);
  }
  for (const std::string& axis : axes.free()) {
    for (const int64_t size : axes.Listed(axis)) {
      tried.insert({{axis, size}});
      JudgeListed(trial, axes, axis, size);
    }
    if (few) continue;
    for (const Sizes& change : Replacements(axes, axis)) judge(axes.NameOf(change), change);
  }
  if (few) judge("every-size-least", Least(axes));
  const Sizes far = FarLonger(own);
  judge(axes.NameOf(far), far);
  // One ragged axis still leaves the element count a multiple of the others.
  if (few || axes.Each(Doubled).size() > 1) {
    judge("every-size-odd", axes.Each(OddAndSmaller));
    // Some faults need several blocks along every axis at once.
    if (!judge("every-size-larger-and-odd", axes.Each(LargerAndOdd)))
      judge("every-size-doubled", axes.Each(Doubled));
  }
  SweepPadding(trial);
  JudgeTuningsAtOddSizes(trial, own);
  JudgeEmptyBatch(trial, axes);
}

ASSAY_CHECK(CheckShapes, "CMP-03", 9, "other shapes",
            "works at other sizes and layer widths, such as 0, 1, odd ones and those just off a "
            "block size");

}  // namespace assay::verify
