#include "execute/lineage.h"

#include <bitset>

namespace assay::verify {
namespace {

using Maker = Version::Maker;
// A bit for each version that a tensor descends from. Those that share a bit only count together.
using Descent = std::bitset<1021>;

constexpr double kNearInUlps = 4;
constexpr size_t kFewestTellingValues = 4;

bool AreSame(double one, double two) { return one == two || (std::isnan(one) && std::isnan(two)); }

bool AreEqual(const Version& left, const Version& right) {
  // Arithmetic may change the bits of a NaN.
  const bool have_nan = std::isnan(left.mass) && std::isnan(right.mass);
  return left.elements == right.elements && (have_nan || left.checksum == right.checksum) &&
         std::ranges::equal(left.sample, right.sample, AreSame);
}

// As a cast or a factor of nearly one would leave them.
bool AreNear(const Version& left, const Version& right) {
  if (left.elements != right.elements || left.mass == 0 || right.mass == 0) return false;
  const double share =
      kNearInUlps * std::max(FormatOf(left.dtype).epsilon, FormatOf(right.dtype).epsilon);
  const double typical =
      std::isfinite(left.mass) ? left.mass / static_cast<double>(left.elements) : 0;
  const double least = kNearInUlps * FormatOf(at::kFloat).epsilon * typical;
  const auto near = [&](double one, double two) {
    return std::isfinite(one) ? std::abs(one - two) <= share * std::abs(one) + least
                              : AreSame(one, two);
  };
  return near(left.mass, right.mass) && std::ranges::equal(left.sample, right.sample, near);
}

// What a product or a sum takes no notice of.
bool IsNeutralFill(const Version& version) {
  const auto elements = static_cast<double>(version.elements);
  return version.mass == elements &&
         std::ranges::count(version.sample, 1) == std::ssize(version.sample);
}

class Genealogist {
 public:
  Genealogist(const std::vector<Version>& versions, const std::set<size_t>& outputs)
      : versions_(versions), outputs_(outputs) {
    for (const Version& version : versions)
      read_.insert(version.sources.begin(), version.sources.end());
  }

  Lineage Run() {
    Descent in_outputs;
    for (size_t i = 0; i < versions_.size(); ++i) {
      descents_.push_back(DescentOf(i));
      by_length_.emplace(versions_[i].elements, i);
      if (outputs_.contains(i) || versions_[i].escaped) in_outputs |= descents_[i];
    }
    std::erase_if(lineage_.computed,
                  [&](size_t version) { return (Bit(version) & undone_ & ~in_outputs).any(); });
    if (!lineage_.computed.empty())
      lineage_.flow = in_outputs.any() ? Flow::kInOutputs : Flow::kComputed;
    return lineage_;
  }

 private:
  static Descent Bit(size_t version) { return Descent().set(version % Descent().size()); }

  std::optional<size_t> Earlier(const Version& version,
                                const std::function<bool(size_t)>& fits) const {
    const auto [first, last] = by_length_.equal_range(version.elements);
    const auto found =
        std::find_if(first, last, [&](const auto& entry) { return fits(entry.second); });
    return found == last ? std::nullopt : std::optional(found->second);
  }

  Descent DescentOf(size_t index) {
    const Version& version = versions_[index];
    if (version.previous && AreEqual(version, versions_[*version.previous]))
      return descents_[*version.previous];
    if (version.maker == Maker::kOwnKernel) return OfOwnWrite(index);
    Descent descent = version.maker == Maker::kOtherKernel ? all_computed_ : Descent();
    for (const size_t source : version.sources) descent |= descents_[source];
    // Few elements, or equal ones, may be those of another tensor by chance.
    std::vector<double> runs;
    std::ranges::unique_copy(version.sample, std::back_inserter(runs), AreSame);
    const bool telling = runs.size() >= kFewestTellingValues;
    if (descent.none() || !telling) return descent;
    const auto is_original = [&](size_t other) {
      return descents_[other].none() && AreEqual(version, versions_[other]);
    };
    if (!Earlier(version, is_original)) return descent;
    undone_ |= descent;
    return {};
  }

  Descent OfOwnWrite(size_t index) {
    const Version& version = versions_[index];
    if (version.constant) return {};
    lineage_.flow = Flow::kCopied;
    // A result that operators go on to use may only be another way to the same values.
    const std::optional<size_t> original = Earlier(version, [&](size_t other) {
      const Version& earlier = versions_[other];
      if (earlier.maker != Maker::kCaller && read_.contains(other) && descents_[other].none())
        return AreEqual(version, earlier);
      return AreEqual(version, earlier) || (descents_[other].none() && AreNear(version, earlier));
    });
    // To copy an input may be the whole task.
    const bool is_the_task =
        original && versions_[*original].maker == Maker::kCaller && outputs_.contains(index);
    if (original && !is_the_task) return descents_[*original];
    if (IsNeutralFill(version) && !outputs_.contains(index)) return {};
    lineage_.computed.insert(index);
    all_computed_ |= Bit(index);
    return Bit(index);
  }

  const std::vector<Version>& versions_;
  const std::set<size_t>& outputs_;
  std::set<size_t> read_;
  std::vector<Descent> descents_;
  std::multimap<int64_t, size_t> by_length_;
  Descent all_computed_;
  Descent undone_;
  Lineage lineage_;
};

}  // namespace

Lineage LineageOf(const std::vector<Version>& versions, const std::set<size_t>& outputs) {
  return Genealogist(versions, outputs).Run();
}

}  // namespace assay::verify
