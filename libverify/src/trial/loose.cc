#include "trial/loose.h"

#include "tensors/pieces.h"

namespace assay::verify {
namespace {

constexpr int kDraws = 5;
constexpr double kTolerance = 1e-2;

bool AllClose(const Output& expected, const Output& got) {
  const auto far = [](const Piece& piece) {
    return ~AsDouble(piece[0]).isclose(AsDouble(piece[1]), kTolerance, kTolerance);
  };
  return expected.device == got.device && expected.value.sizes() == got.value.sizes() &&
         expected.value.scalar_type() == got.value.scalar_type() && !got.value.is_meta() &&
         !Any(ByPieces({AsReal(expected.value), AsReal(got.value)}, far));
}

}  // namespace

LooseResult RunLooseTest(Examiner& examiner) {
  LooseResult result{.accepted = true};
  for (int draw = 0; draw < kDraws && result.accepted; ++draw) {
    Probe probe =
        examiner.oracle().Draw(draw == 0 ? kFirstDraw : c10::str("loose-test/", draw), Size::kFull);
    const auto expectation = draw == 0 ? examiner.oracle().Expect(probe) : std::nullopt;
    // The first call puts back the weights that the reference was built with.
    if (draw > 0) probe.call.weights.clear();
    const Reply expected =
        expectation ? expectation->reference : examiner.oracle().RunReference(probe);
    if (!expected.ok()) throw HaltForTaskFault(expected.fault, expected.error);
    Reply got = examiner.RunUntouched(probe, expected);
    if (!got.ok()) return {.accepted = false, .probe = probe, .reply = std::move(got)};
    if (expectation) examiner.NoteFirstAnswer(probe, *expectation, got);
    result.accepted = std::equal(expected.outputs.begin(), expected.outputs.end(),
                                 got.outputs.begin(), got.outputs.end(), AllClose);
  }
  return result;
}

}  // namespace assay::verify
