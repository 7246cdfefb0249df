#include "verdict/rates/exact_tests.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <span>

namespace assay {
namespace {

// Dropping such tails keeps a million kernels quick. No p is given below what they could add up to.
constexpr double kNegligible = 1e-25;
constexpr double kLeastP = 1e-15;
// Sums that are equal but for rounding must count as equal.
constexpr double kRounding = 1 + 1e-7;

// Of a count, from `least` up.
struct Distribution {
  int64_t least = 0;
  std::vector<double> chances;
};

Distribution Trimmed(Distribution whole) {
  std::vector<double>& chances = whole.chances;
  const auto matters = [](double chance) { return chance > kNegligible; };
  chances.erase(std::find_if(chances.rbegin(), chances.rend(), matters).base(), chances.end());
  const auto first = std::ranges::find_if(chances, matters);
  whole.least += first - chances.begin();
  chances.erase(chances.begin(), first);
  return whole;
}

double LogChoose(int64_t all, int64_t some) {
  const auto log_factorial = [](int64_t n) { return std::lgamma(static_cast<double>(n + 1)); };
  return log_factorial(all) - log_factorial(some) - log_factorial(all - some);
}

// All that a stratum's distribution depends on: its kernels on each night, and its failures.
using Margins = std::tuple<int64_t, int64_t, int64_t>;

// How many of the failures fall on the later night, if the nights are alike.
Distribution Hypergeometric(const Margins& margins) {
  const auto [before, after, failures] = margins;
  const double ways = LogChoose(before + after, failures);
  Distribution later{.least = std::max<int64_t>(0, failures - before)};
  for (int64_t count = later.least; count <= std::min(failures, after); ++count) {
    later.chances.push_back(
        std::exp(LogChoose(after, count) + LogChoose(before, failures - count) - ways));
  }
  return Trimmed(std::move(later));
}

Distribution Convolved(const Distribution& left, const Distribution& right) {
  Distribution sum{left.least + right.least,
                   std::vector<double>(left.chances.size() + right.chances.size() - 1)};
  // With itself, each product would come twice.
  const bool same = &left == &right;
  for (size_t i = 0; i < left.chances.size(); ++i) {
    if (same) sum.chances[2 * i] += left.chances[i] * left.chances[i];
    const double weight = left.chances[i] * (same ? 2 : 1);
    for (size_t j = same ? i + 1 : 0; j < right.chances.size(); ++j)
      sum.chances[i + j] += weight * right.chances[j];
  }
  return Trimmed(std::move(sum));
}

Distribution OfOneEach(std::span<const Margins> strata) {
  if (strata.empty()) return {.chances = {1}};
  if (strata.size() == 1) return Hypergeometric(strata.front());
  return Convolved(OfOneEach(strata.first(strata.size() / 2)),
                   OfOneEach(strata.subspan(strata.size() / 2)));
}

// Many strata are of few kinds, so each kind is raised to its number, all by the same squarings.
Distribution OfTheSum(const std::vector<Stratum>& strata) {
  absl::flat_hash_map<Margins, size_t> counts;
  for (const auto& [before, after] : strata)
    ++counts[{before.of, after.of, before.count + after.count}];
  // In a fixed order, so that the rounding repeats.
  const std::map<Margins, size_t> kinds(counts.begin(), counts.end());
  Distribution sum{.chances = {1}};
  for (size_t bit = std::bit_floor(strata.size()); bit > 0; bit /= 2) {
    std::vector<Margins> due;
    for (const auto& [margins, count] : kinds) {
      if ((count & bit) != 0) due.push_back(margins);
    }
    sum = Convolved(OfOneEach(due), Convolved(sum, sum));
  }
  return sum;
}

}  // namespace

ExactTest TestForRise(const std::vector<Stratum>& strata) {
  int64_t seen = 0;
  for (const Stratum& stratum : strata) seen += stratum.after.count;
  const Distribution null = OfTheSum(strata);
  ExactTest test{.p = 0, .chances = {null.chances.rbegin(), null.chances.rend()}};
  int64_t count = null.least + std::ssize(null.chances);
  for (const double chance : test.chances) {
    if (--count >= seen) test.p += chance;
  }
  test.p = std::clamp(test.p, kLeastP, 1.0);
  return test;
}

std::vector<double> CorrectedForMany(const std::vector<ExactTest>& tests) {
  // For each p that some test can give, how many are expected to give it or less.
  std::map<double, double> expected{{0, 0}};
  for (const ExactTest& test : tests) {
    double p = 0;
    for (const double chance : test.chances)
      expected[p += chance] += chance * static_cast<double>(test.times);
  }
  double so_far = 0;
  for (auto& entry : expected) entry.second = so_far += entry.second;
  std::vector<double> corrected;
  corrected.reserve(tests.size());
  for (const ExactTest& test : tests) {
    const double bound = std::prev(expected.upper_bound(test.p * kRounding))->second;
    corrected.push_back(std::clamp(bound, test.p, 1.0));
  }
  return corrected;
}

}  // namespace assay
