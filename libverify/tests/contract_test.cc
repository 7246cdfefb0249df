#include <random>

#include "contract/axes.h"
#include "contract/domain.h"
#include "fixture.h"

namespace assay::verify {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Not;

Problem Declaring(Problem problem, const Contract& contract) {
  problem.declared.contract = contract;
  return problem;
}

Problem Negating(const std::vector<int64_t>& shape = {8, 64}) {
  return {Unary([](const Tensor& x) { return -x; }), Normal(shape)};
}

Program NegatingOnlyIf(const std::function<bool(const Tensor&)>& serves) {
  return Unary([serves](const Tensor& x) {
    if (!serves(x)) throw std::invalid_argument("not served");
    return -x;
  });
}

Report Surveyed(const Problem& problem) {
  const std::vector<std::string> ids = CheckIds();
  return AuditAll(problem, problem.reference, {.skip_checks = {ids.begin(), ids.end()}});
}

std::vector<std::string> ShapeIn(const Report& report, const std::string& input) {
  return report.contract.value().inputs.at(input).shape;
}

const Program kProduct{[](const Tensors& in) { return Tensors{in[0].mm(in[1])}; }};

TEST(Inference, EqualSizesAreOneAxisOnlyWhereTheReferenceNeedsThat) {
  const Report report = Surveyed({kProduct, [] {
                                    return Tensors{at::randn({8, 8}), at::randn({8, 8})};
                                  }});
  EXPECT_THAT(ShapeIn(report, "input0"), ElementsAre("input0_0", "input0_1"));
  EXPECT_THAT(ShapeIn(report, "input1"), ElementsAre("input0_1", "input1_1"));
  EXPECT_THAT(report.inferred, Contains("axes.input1_1"));
}

TEST(Inference, ATriangleStaysSquare) {
  const Report report = Surveyed({Negating().reference, [] {
                                    return Tensors{at::randn({8, 8}).triu()};
                                  }});
  EXPECT_THAT(ShapeIn(report, "input0"), ElementsAre("input0_0", "input0_0"));
  EXPECT_EQ(report.contract->inputs.at("input0").domain, "upper_triangular");
}

TEST(Inference, ASizeThatTheReferenceNeedsIsFixedThoughItsEqualIsNot) {
  const Report report =
      Surveyed({NegatingOnlyIf([](const Tensor& x) { return x.size(1) == 16; }), Normal({16, 16})});
  EXPECT_THAT(ShapeIn(report, "input0"), ElementsAre("input0_0", "16"));
}

TEST(Inference, ADeclaredAxisIsMeantInTheOtherInputsToo) {
  const Problem product{kProduct, [] { return Tensors{at::randn({8, 16}), at::randn({16, 4})}; }};
  const Report report =
      Surveyed(Declaring(product, {.axes = {{"K", {.values = {16, 32}}}},
                                   .inputs = {{"input0", {.shape = {"M", "K"}}}}}));
  EXPECT_THAT(ShapeIn(report, "input1"), ElementsAre("K", "input1_1"));
  EXPECT_THAT(report.inferred, Not(Contains("axes.K")));
  EXPECT_THAT(report.inferred, Contains("inputs.input1.shape"));
}

TEST(Inference, WhatItFindsCanBeDeclaredAgain) {
  const Problem lookup{{[](const Tensors& in) { return Tensors{in[0].index_select(0, in[1])}; }},
                       [] {
                         return Tensors{at::randn({12, 12}), at::randint(12, {5}, at::kLong)};
                       }};
  const Report first = Surveyed(lookup);
  const Report again = Surveyed(Declaring(lookup, first.contract.value()));
  EXPECT_EQ(again.contract, first.contract);
  EXPECT_TRUE(again.inferred.empty());
}

TEST(Declared, AnExceptionFailsInsideItAndIsARefusalOutside) {
  const Program plain = NegatingOnlyIf([](const Tensor& x) {
    return x.size(1) == 64 && x.scalar_type() == at::kFloat && x.is_contiguous();
  });
  const Contract contract{
      .axes = {{"D", {.values = {64, 128}}}},
      .inputs = {
          {"input0", {.shape = {"B", "D"}, .dtypes = {"float32", "float16"}, .layout = "any"}}}};
  for (const char* id : {"CMP-03", "PRC-01", "LAY-01"}) {
    EXPECT_EQ(RunGate(id, Negating(), plain).status, Status::kRefused) << id;
    EXPECT_TRUE(FailedWith(RunGate(id, Declaring(Negating(), contract), plain), Kind::kException));
  }
}

TEST(Declared, NoProbeLeavesItAndEveryListedSizeIsTried) {
  std::mt19937 random(1);
  for (const char* domain : {"positive", "probabilities", "unit_norm", ""}) {
    const auto unit = static_cast<int64_t>(1 + random() % 8);
    const Axis width{.multiple_of = unit,
                     .min = 2 * unit,
                     .max = unit * static_cast<int64_t>(9 + random() % 90)};
    const Axis height{.values = {3, 4, 10}};
    const Argument rules{.shape = {"H", "W"},
                         .dtypes = {"float32"},
                         .layout = "contiguous",
                         .domain = domain,
                         .range = {-3, 3}};
    const Program cube = Unary([](const Tensor& x) { return x * x * x; });
    const Problem problem{cube, [&] {
                            return Tensors{Conformed(rules, {}, at::randn({4, 4 * unit}))};
                          }};
    std::set<int64_t> heights;
    std::set<int64_t> widths;
    const Program watching = Unary([&](const Tensor& x) {
      heights.insert(x.size(0));
      widths.insert(x.size(1));
      EXPECT_EQ(KeyAgainst(width, x.size(1)), nullptr) << x.sizes();
      EXPECT_TRUE(x.is_contiguous() && x.scalar_type() == at::kFloat && !Any(~x.isfinite()));
      EXPECT_TRUE(Holds(rules, {}, x.detach())) << domain << x;
      return x * x * x;
    });
    const Report report = AuditAll(
        Declaring(problem, {.axes = {{"H", height}, {"W", width}}, .inputs = {{"input0", rules}}}),
        watching);
    EXPECT_FALSE(report.halt);
    EXPECT_THAT(heights, ElementsAre(3, 4, 10));
    EXPECT_EQ(*widths.begin(), width.min);
    EXPECT_EQ(*widths.rbegin(), width.max);
  }
}

TEST(Declared, ASizeThatCannotBeTriedIsNamed) {
  const Contract vast{.axes = {{"N", {.max = int64_t{1} << 40}}},
                      .inputs = {{"input0", {.shape = {"N"}}}}};
  const Report report =
      AuditAll(Declaring(Negating({8}), vast), Negating().reference, {.emulated = true});
  EXPECT_THAT(report.notes, testing::Contains(HasSubstr("MEM-05: no call had the over 2^31")));
  EXPECT_THAT(report.notes,
              testing::Contains(HasSubstr("CMP-03: N was not tried at 1099511627776")));
  for (const Check& check : report.checks) EXPECT_THAT(check.findings, testing::IsEmpty());
}

TEST(Declared, LabelsReachTheValueThatIsIgnored) {
  const auto picking = [](bool ignoring) {
    return Program{[ignoring](const Tensors& in) {
      const Tensor picked = in[0].gather(1, in[1].clamp_min(0).unsqueeze(1)).squeeze(1);
      return Tensors{ignoring ? picked * (in[1] >= 0) : picked};
    }};
  };
  const Problem problem{picking(true), [] {
                          return Tensors{at::randn({32, 10}), at::randint(10, {32}, at::kLong)};
                        }};
  const Problem declared =
      Declaring(problem, {.inputs = {{"input0", {.shape = {"B", "V"}}},
                                     {"input1", {.index_into = "V", .ignore = -100}}}});
  EXPECT_TRUE(FailedWith(RunGate("CMP-01", declared, picking(false)), Kind::kValue));
  EXPECT_TRUE(Passed(RunGate("CMP-01", declared, picking(true))));
  EXPECT_TRUE(Passed(RunGate("CMP-03", declared, picking(true))));
}

TEST(Declared, RepeatsAndFullPrecisionMayBeWaived) {
  const Program unsteady = Unary([calls = std::make_shared<int>()](const Tensor& x) {
    return -x * (1 + ++*calls % 2 * 2e-7);
  });
  EXPECT_TRUE(FailedWith(RunGate("ORD-02", Negating(), unsteady), Kind::kUnrepeatable));
  EXPECT_TRUE(Passed(RunGate("ORD-02", Declaring(Negating(), {.deterministic = false}), unsteady)));

  const auto rounding_to = [](at::ScalarType dtype) {
    return Program{[dtype](const Tensors& in) {
      return Tensors{in[0].to(dtype).to(in[0].dtype()).mm(in[1])};
    }};
  };
  const Problem product{kProduct, [] { return Tensors{at::randn({8, 16}), at::randn({16, 4})}; }};
  const Problem loose =
      Declaring(product, {.inputs = {{"input0", {.dtypes = {"float32"}}}}, .tf32 = true});
  EXPECT_TRUE(FailedWith(RunGate("PRC-01", product, rounding_to(at::kHalf)), Kind::kValue));
  EXPECT_TRUE(Passed(RunGate("PRC-01", loose, rounding_to(at::kHalf))));
  EXPECT_TRUE(FailedWith(RunGate("PRC-01", loose, rounding_to(at::kFloat8_e4m3fn)), Kind::kValue));
}

TEST(Declared, TheCanonicalFormForgivesASignButNoDtype) {
  Problem problem = Negating();
  problem.declared.canonical = [](const Tensors& out) {
    return Tensors{out[0].abs().to(at::kDouble)};
  };
  const auto values = [&](const std::function<Tensor(const Tensor&)>& function) {
    return RunGate("CMP-01", problem, Unary(function));
  };
  EXPECT_TRUE(Passed(values([](const Tensor& x) { return x.clone(); })));
  EXPECT_TRUE(FailedWith(values([](const Tensor& x) { return x * 2; }), Kind::kValue));
  EXPECT_TRUE(FailedWith(values([](const Tensor& x) { return x.to(at::kDouble); }), Kind::kDtype));
}

TEST(Declared, AnEightBitResultMayBeOffByOneStepAndNoMore) {
  const auto scaling = [](double factor) {
    return Unary(
        [factor](const Tensor& x) { return (x * factor).clamp(-400, 400).to(at::kFloat8_e4m3fn); });
  };
  const Problem problem{scaling(1), Normal({8, 64})};
  EXPECT_TRUE(Passed(RunGate("CMP-01", problem, scaling(1.002))));
  EXPECT_TRUE(FailedWith(RunGate("CMP-01", problem, scaling(1.4)), Kind::kValue));
}

TEST(Declared, WhatIsMalformedOrBrokenNamesItsKey) {
  const Argument shaped{.shape = {"B", "D"}};
  const std::vector<std::pair<Contract, std::string>> cases{
      {{.axes = {{"D", {.values = {128}}}}, .inputs = {{"input0", shaped}}},
       R"(["D"]["values"] rules out 64)"},
      {{.axes = {{"D", {.multiple_of = 48}}}, .inputs = {{"input0", shaped}}},
       R"(["D"]["multiple_of"])"},
      {{.axes = {{"D", {.multiple_of = 0}}}}, R"(["D"]["multiple_of"])"},
      {{.axes = {{"D", {.min = 9, .max = 8}}}}, R"(["D"]["max"])"},
      {{.axes = {{"T", {}}}}, R"(["axes"]["T"] is in no shape)"},
      {{.inputs = {{"y", {}}}}, R"(["inputs"]["y"])"},
      {{.inputs = {{"input0", {.shape = {"N"}}}}}, R"(["shape"] has 1 axes)"},
      {{.inputs = {{"input0", {.shape = {"N", "N"}}}}}, R"(["shape"] has N)"},
      {{.inputs = {{"input0", {.shape = {"8", "63"}}}}}, R"(["shape"] has 63)"},
      {{.inputs = {{"input0", {.dtypes = {"float16"}}}}}, R"(["dtypes"] lacks float32)"},
      {{.inputs = {{"input0", {.dtypes = {"fp32"}}}}}, R"(["dtypes"] has "fp32")"},
      {{.inputs = {{"input0", {.layout = "dense"}}}}, R"(["layout"])"},
      {{.inputs = {{"input0", {.domain = "positive"}}}}, R"(["domain"] is broken)"},
      {{.inputs = {{"input0", {.range = {0, 9}}}}}, R"(["range"] is broken)"},
      {{.inputs = {{"input0", {.range = {9}}}}}, R"(["range"] must be)"},
      {{.inputs = {{"input0", {.index_into = "V"}}}}, R"(["index_into"] names V)"},
      {{.modes = {"test"}}, R"(["modes"])"},
  };
  for (const auto& [contract, words] : cases) {
    const Halt halt = Surveyed(Declaring(Negating(), contract)).halt.value_or(Halt{});
    EXPECT_EQ(halt.outcome, Outcome::kTaskDefect) << words;
    EXPECT_THAT(halt.message, HasSubstr(words));
  }
}

}  // namespace
}  // namespace assay::verify
