#include "verdict/suspect_lines.h"

#include <gmock/gmock.h>

#include "verdict/feedback.h"
#include "verdict/test_verdicts.h"

namespace assay {
namespace {

constexpr const char* kLostNan = "expected: nan got: 0";
constexpr const char* kLastRow = "total_elements: 400 box_first: [3, 90] box_last: [3, 99]";

std::string AdviceOn(const std::string& source, const std::string& mismatch) {
  v1::Verdict verdict = Decided(
      "checks { id: 'CMP-01' probes_counted: 1 findings { severity: SEVERITY_FAIL message: '" +
      std::string(900, 'x') + "' probe { finite: true } mismatch { " + mismatch + " } } }");
  QuoteSuspectLines(source, verdict);
  const std::string feedback = Feedback(verdict);
  return feedback.substr(feedback.find("xxx...") + 6);
}

TEST(SuspectLines, FitTheFaultInPythonAndInCuda) {
  const std::string triton = "# i < n\r\n  m = i < n\r\n  v = tl.maximum(v, 0)\r\nb = min(n, 8)";
  EXPECT_EQ(AdviceOn(triton, kLostNan), "\nLook at what can drop a NaN: `v = tl.maximum(v, 0)`");
  EXPECT_EQ(AdviceOn(triton, kLastRow), "\nLook at the bounds: `m = i < n`");
  const std::string cuda = "#include <a.h>\nif (i < n) {\n y = v > 0 ? v : 0;\nk<<<g, b>>>(x);\n";
  EXPECT_EQ(AdviceOn(cuda, kLostNan), "\nLook at what can drop a NaN: `y = v > 0 ? v : 0;`");
  EXPECT_EQ(AdviceOn(cuda, kLastRow), "\nLook at the bounds: `if (i < n) {`");
}

TEST(SuspectLines, AreTheKernelsChoicesAndNotTheHosts) {
  for (const std::string line : {"y[i] = Float32(0.0) if (v >= 0) == False else v",
                                 "y[i] = T.if_then_else((v >= 0) == False, 0.0, v)"}) {
    EXPECT_EQ(AdviceOn("bound = 1 / n if n > 0 else 0\n" + line, kLostNan),
              "\nLook at what can drop a NaN: `" + line + "`");
  }
}

TEST(SuspectLines, AreFoundInFilesThatAWrapperHolds) {
  EXPECT_EQ(AdviceOn("files={'k.py': 'import a\\n'\n  '    m = i < n\\nr = j < k\\n'}", kLastRow),
            "\nLook at the bounds: `m = i < n`, `r = j < k`");
}

TEST(SuspectLines, AreLeftOutWhereTheyWouldTellNothing) {
  EXPECT_EQ(AdviceOn("a < n\nb < n\nc < n\nd < n", kLastRow), "");
  EXPECT_EQ(AdviceOn("i < n", "total_elements: 400 box_first: [0, 0] box_last: [3, 99]"), "");
  EXPECT_EQ(AdviceOn("i < n", "total_elements: 400 box_first: [1, 5] box_last: [1, 5]"), "");
  EXPECT_EQ(AdviceOn("tl.where(a, b, c)", "expected: 0 got: nan"), "");
}

}  // namespace
}  // namespace assay
