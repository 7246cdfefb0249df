#include <ATen/ops/addmm.h>
#include <ATen/ops/conv1d.h>
#include <ATen/ops/conv_transpose1d.h>
#include <ATen/ops/gru.h>
#include <ATen/ops/scaled_dot_product_attention.h>
#include <ATen/ops/zeros.h>

#include <random>

#include "compare/error_rule.h"
#include "fixture.h"
#include "probe/cost.h"
#include "tensors/pieces.h"

namespace assay::verify {
namespace {

using testing::Contains;
using Shape = std::vector<int64_t>;

const Program kRelu = Unary([](const Tensor& x) { return x.relu(); });
const Problem kLargeRelu{kRelu, Positive({1024, 24})};
const AuditOptions kLowLimit{.stand_in_above_cost = 10'000, .large_task_elements = 10'000};

Tensor DroppingNan(const Tensor& x) { return at::where(x > 0, x, 0); }

std::map<std::string, Finding> FirstFailures(const Report& report) {
  std::map<std::string, Finding> failures;
  for (const Check& check : report.checks) {
    if (check.status == Status::kFail) failures[check.id] = check.findings.at(0);
  }
  return failures;
}

TEST(LargeTask, MostProbesRunAtASmallerShapeThatCountsAsItsOwn) {
  const Report report = AuditAll(kLargeRelu, Unary(DroppingNan), kLowLimit);
  EXPECT_THAT(report.notes, Contains(HasSubstr("ran with its sizes cut from 1024 to 128")));
  const auto failures = FirstFailures(report);
  ASSERT_EQ(failures.size(), 1);
  EXPECT_EQ(failures.at("EXC-01").probe.inputs.at(0).shape, (Shape{128, 24}));
  EXPECT_TRUE(failures.at("EXC-01").probe.own_shape);
}

TEST(LargeTask, MemoryIsAskedForBeforeTheInputsAreDrawnAgain) {
  int draws = 0;
  std::optional<int> draws_unannounced;
  const auto counted = [&] {
    ++draws;
    return kLargeRelu.inputs();
  };
  const auto hear = [&](int64_t) { draws_unannounced = draws_unannounced.value_or(draws); };
  TestKernel kernel(kRelu);
  RunGate("CMP-01", {kRelu, counted}, kernel, {.expect_to_need = hear});
  EXPECT_EQ(draws_unannounced, 1);
}

TEST(LargeTask, ASoundKernelPassesAsManyProbesAsAtTheFullSize) {
  const Report cut = AuditAll(kLargeRelu, kRelu, kLowLimit);
  const Report whole = AuditAll(kLargeRelu, kRelu);
  EXPECT_TRUE(whole.notes.empty());
  ASSERT_EQ(cut.checks.size(), whole.checks.size());
  for (size_t i = 0; i < cut.checks.size(); ++i) {
    EXPECT_EQ(cut.checks[i].status, whole.checks[i].status) << cut.checks[i].id;
    EXPECT_EQ(cut.checks[i].probes_counted, whole.checks[i].probes_counted) << cut.checks[i].id;
  }
}

TEST(LargeTask, AFaultThatOnlyTheFullSizeHasIsFound) {
  const Program copying =
      Unary([](const Tensor& x) { return x.size(0) == 1024 ? x.clone() : x.relu(); });
  const auto failures = FirstFailures(AuditAll(kLargeRelu, copying, kLowLimit));
  EXPECT_EQ(failures.at("CMP-01").probe.inputs.at(0).shape, (Shape{1024, 24}));
}

TEST(LargeTask, OneThatIsCostlyButLeavesMemoryToSpareIsCutToo) {
  const Program wrong_in_full =
      Unary([](const Tensor& x) { return x.size(0) == 1024 ? x.clone() : DroppingNan(x); });
  const auto failures =
      FirstFailures(AuditAll(kLargeRelu, wrong_in_full, {.stand_in_above_cost = 10'000}));
  EXPECT_EQ(failures.at("CMP-01").probe.inputs.at(0).shape, (Shape{1024, 24}));
  EXPECT_EQ(failures.at("EXC-01").probe.inputs.at(0).shape, (Shape{128, 24}));
}

TEST(LargeTask, ProductsMakeATaskCostlyThoughItsTensorsAreSmall) {
  const Program scores = Unary([](const Tensor& x) { return x.matmul(x.t()).sum(1); });
  const AuditOptions options{.stand_in_above_cost = 60'000};
  EXPECT_THAT(AuditAll({scores, kLargeRelu.inputs}, scores, options).notes,
              Contains(HasSubstr("cut from 1024 to 256")));
  EXPECT_TRUE(AuditAll(kLargeRelu, kRelu, options).notes.empty());
}

TEST(Cost, CountsTheMultiplicationsOfEachKindOfProduct) {
  const auto multiplications = [](const std::function<void()>& work) {
    return 512 * CostOfProductsIn(at::kCPU, work);
  };
  const Tensor left = at::rand({2, 16, 32});
  const Tensor right = at::rand({32, 64});
  const Tensor filters = at::rand({16, 16, 4});
  EXPECT_EQ(multiplications([&] { left.matmul(right).relu(); }), 2 * 16 * 32 * 64);
  EXPECT_EQ(multiplications([&] { at::addmm(right[0], left[0], right); }), 16 * 32 * 64);
  EXPECT_EQ(multiplications([&] { at::conv1d(left, filters, {}, 4); }), 2 * 16 * 8 * 16 * 4);
  EXPECT_EQ(multiplications([&] { at::conv_transpose1d(left, filters, {}, 4); }),
            2 * 16 * 32 * 16 * 4);
  EXPECT_EQ(multiplications([&] { at::scaled_dot_product_attention(left, left, left); }),
            2 * 2 * 16 * 16 * 32);
  const std::vector weights{at::rand({24, 32}), at::rand({24, 8})};
  EXPECT_EQ(multiplications([&] {
              at::gru(left, at::zeros({1, 16, 8}), weights, false, 1, 0, false, false, false);
            }),
            2 * 16 * 24 * (32 + 8));
}

TEST(LargeTask, AKernelForOneShapeIsProbedAtThatShape) {
  const Report report = AuditAll(kLargeRelu, Unary([](const Tensor& x) {
                                   return DroppingNan(x.reshape({1024, 24}));
                                 }),
                                 kLowLimit);
  EXPECT_THAT(report.notes, Contains(HasSubstr("other shapes were derived")));
  const auto failures = FirstFailures(report);
  ASSERT_EQ(failures.size(), 1);
  EXPECT_EQ(failures.at("EXC-01").probe.inputs.at(0).shape, (Shape{1024, 24}));
}

TEST(LargeTask, AnOverrunAtTheSmallerShapeIsNotOneAtTheTasksOwn) {
  TestKernel tiled(kRelu, [](const Call& call, Reply& reply) {
    if (call.circumstances.poison && call.inputs.tensors.at(0).size(0) % 256 != 0)
      reply.stray_store = "past the end";
  });
  const Check check = RunGate("MEM-01", kLargeRelu, tiled, kLowLimit);
  EXPECT_TRUE(FailedWith(check, Kind::kOutOfBounds));
  for (const Finding& finding : check.findings) EXPECT_FALSE(finding.probe.own_shape);
}

TEST(LargeTask, ATaskThatTakesNoOtherShapeIsProbedWhole) {
  const Program rigid = Unary([](const Tensor& x) { return x.reshape({1024, 24}).relu(); });
  const Report report = AuditAll({rigid, kLargeRelu.inputs}, rigid, kLowLimit);
  EXPECT_TRUE(report.notes.empty());
  EXPECT_TRUE(FirstFailures(report).empty());
}

TEST(Pieces, CoverEachElementOnceAndInOrder) {
  const int64_t third = kPieceElements / 3;
  for (const Shape& shape : {Shape{kPieceElements + 1}, Shape{7, third}, Shape{1, 2, 4, third}}) {
    const Tensor values = at::randint(100, shape, at::kByte);
    int pieces = 0;
    const Tensor rebuilt = ByPieces({values, Tensor()}, [&](const Piece& piece) {
      EXPECT_LE(piece[0].numel(), kPieceElements);
      EXPECT_FALSE(piece[1].defined());
      ++pieces;
      return piece[0] + 1;
    });
    EXPECT_GT(pieces, 1);
    EXPECT_TRUE(rebuilt.equal(values + 1));
  }
}

Expectation Expecting(const Tensor& reference, const Tensor& truth) {
  return {.reference = {.outputs = {{reference}}}, .truth = {truth}};
}

TEST(Pieces, TheWorstElementIsFoundAmongThem) {
  const Tensor truth = at::rand({3, kPieceElements / 2});
  const Tensor got = truth.clone();
  got[0][5].add_(0.5);
  got[2][9].add_(1);
  const Comparison comparison =
      Compare({}, Expecting(truth, truth), {.outputs = {{got}}}, {1}, Aspect::kEverything);
  const Mismatch mismatch = comparison.finding.value().mismatch.value();
  EXPECT_EQ(mismatch.index, (Shape{2, 9}));
  EXPECT_EQ(mismatch.wrong_elements, 2);
  EXPECT_EQ(mismatch.box_first, (Shape{0, 5}));
}

// A movement of zero changes no allowance, but makes the rule look at each element.
TEST(ErrorRule, TheLargestErrorAloneDecidesAsEachElementWould) {
  std::mt19937 random(3);
  SeedGenerators(at::kCPU, 3);
  const auto power = [&](int lowest, int count) {
    return std::exp2(lowest + static_cast<int>(random() % count));
  };
  int misses = 0;
  for (int round = 0; round < 300; ++round) {
    const at::ScalarType dtype = std::array{at::kFloat, at::kHalf, at::kBFloat16}[random() % 3];
    const double scale = round % 20 == 0 ? 0 : power(-30, 42);
    const Tensor truth = at::randn({40}, at::kDouble) * scale;
    const auto noisy = [&] {
      return (truth + at::randn({40}, at::kDouble) * scale * power(-26, 26)).to(dtype);
    };
    Expectation expectation = Expecting(noisy(), truth);
    const Reply reply{.outputs = {{noisy()}}};
    const Comparison quick =
        Compare({}, expectation, reply, {1}, Aspect::kEverything, Detail::kNone);
    expectation.movement = {at::zeros_like(truth)};
    const Comparison full = Compare({}, expectation, reply, {1}, Aspect::kEverything);
    EXPECT_EQ(quick.counts, full.counts) << round;
    EXPECT_EQ(quick.finding.has_value(), full.finding.has_value()) << round;
    misses += full.finding ? 1 : 0;
  }
  EXPECT_GT(misses, 20);
}

}  // namespace
}  // namespace assay::verify
