#include "trial/loose.h"

#include "tensors/pieces.h"

namespace assay::verify {
namespace {

constexpr size_t kDraws = 5;
constexpr double kTolerance = 1e-2;

bool AllClose(const Output& expected, const Output& got) {
  const auto far = [](const Piece& piece) {
    return ~AsDouble(piece[0]).isclose(AsDouble(piece[1]), kTolerance, kTolerance);
  };
  return expected.device == got.device && expected.value.sizes() == got.value.sizes() &&
         expected.value.scalar_type() == got.value.scalar_type() && !got.value.is_meta() &&
         !Any(ByPieces({AsReal(expected.value), AsReal(got.value)}, far));
}

bool AreClose(Oracle& oracle, const Probe& probe, const Reply& expected, const Reply& got) {
  if (!SameShapes(got, ValuesOf(expected)) || !got.HasAllData()) return false;
  const Reply wanted = oracle.InCanonicalForm(probe, expected);
  const Reply formed = oracle.AnswerInCanonicalForm(probe, got);
  return formed.ok() && std::ranges::equal(wanted.outputs, formed.outputs, AllClose);
}

Workload Measured(const std::string& name, const Reply& expected, const Reply& got) {
  Workload result{.name = name,
                  .same_shapes = SameShapes(got, ValuesOf(expected)) && got.HasAllData()};
  result.same_dtypes = result.same_shapes;
  for (size_t i = 0; result.same_shapes && i < got.outputs.size(); ++i) {
    result.same_dtypes &= got.outputs[i].value.dtype() == expected.outputs[i].value.dtype();
    if (got.outputs[i].value.numel() == 0) continue;
    ForEachPiece({expected.outputs[i].value, got.outputs[i].value}, [&](const Piece& piece) {
      const at::Tensor wanted = AsDouble(piece[0]);
      const at::Tensor values = AsDouble(piece[1]);
      const at::Tensor gaps = (values - wanted).abs_().nan_to_num_(0, 0, 0);
      const std::vector<double> seen = Read({values.isnan().any(), values.isinf().any(), gaps.max(),
                                             (gaps / wanted.abs()).nan_to_num_(0, 0, 0).max()});
      result.has_nan |= seen[0] != 0;
      result.has_inf |= seen[1] != 0;
      result.max_absolute_error = std::max(result.max_absolute_error, seen[2]);
      result.max_relative_error = std::max(result.max_relative_error, seen[3]);
    });
  }
  return result;
}

struct Answers {
  Probe probe;
  Reply expected;
  Reply got;
};

// Absent if it is a later workload that the task cannot draw or answer.
std::optional<Answers> AnswersTo(size_t draw, Examiner& examiner, Observer& observer) {
  Oracle& oracle = examiner.oracle();
  const std::vector<Case>& listed = oracle.terms().task.workloads;
  const std::string name = draw == 0 ? kFirstDraw : c10::str("loose-test/", draw);
  const bool own = draw == 0 || listed.empty();
  std::optional<Probe> probe =
      own ? oracle.Draw(name, Size::kFull) : oracle.DrawWorkload(name, draw);
  if (!probe) return std::nullopt;
  const auto expectation = draw == 0 ? oracle.Expect(*probe) : std::nullopt;
  // The first call puts back the weights that the reference was built with.
  if (draw > 0) probe->call.weights.clear();
  const Reply expected = expectation ? expectation->as_returned.value_or(expectation->reference)
                                     : oracle.RunReference(*probe);
  if (!expected.ok()) {
    if (own) throw HaltForTaskFault(expected.fault, expected.error);
    observer.OnNote("the reference failed on the workload " + listed[draw].name + ": " +
                    expected.error);
    return std::nullopt;
  }
  const Reply got = examiner.RunUntouched(*probe, expected);
  if (got.ok() && expectation) examiner.NoteFirstAnswer(*probe, *expectation, got);
  return Answers{*probe, expected, got};
}

}  // namespace

LooseResult RunLooseTest(Examiner& examiner, Observer& observer) {
  Oracle& oracle = examiner.oracle();
  const std::vector<Case>& listed = oracle.terms().task.workloads;
  std::vector<Workload> workloads;
  bool accepted = true;
  for (size_t draw = 0; listed.empty() ? draw < kDraws && accepted : draw < listed.size(); ++draw) {
    const std::optional<Answers> answers = AnswersTo(draw, examiner, observer);
    if (!answers) continue;
    const auto& [probe, expected, got] = *answers;
    if (!got.ok()) return {.accepted = false, .probe = probe, .reply = got};
    if (listed.empty()) {
      accepted = AreClose(oracle, probe, expected, got);
      continue;
    }
    Workload& measured = workloads.emplace_back(Measured(listed[draw].name, expected, got));
    measured.accepted = measured.same_shapes && oracle.Accepts(probe, draw, expected, got);
    accepted &= measured.accepted;
    observer.OnWorkloads(workloads);
  }
  return {.accepted = accepted};
}

}  // namespace assay::verify
