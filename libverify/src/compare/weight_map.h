// Works out which of a candidate's tensors stands for which of the reference's.
#pragma once

#include "assay/verify/replay.h"
#include "tensors/tensors.h"

namespace assay::verify {

class WeightMap {
 public:
  // Whether a weight of the reference is the same under any seed.
  using IsConstant = std::function<bool(const std::string& reference_name)>;

  // Both lists come from modules built under one seed.
  WeightMap(const std::vector<Weight>& reference, const std::vector<Weight>& candidate,
            const IsConstant& is_constant);

  // The reference's weights under the candidate's names and shapes, less those it does not hold.
  [[nodiscard]] std::vector<Weight> ForCandidate(const std::vector<Weight>& reference) const;

  [[nodiscard]] std::vector<Twin> Twins() const;

  // Whether changing this weight of the reference is a fair test: its counterpart is certain, or
  // it is a parameter and the candidate holds nothing that could stand for it.
  [[nodiscard]] bool MayChange(const std::string& reference_name) const;

  // Equal weights that only their order tells apart may be changed, but all to the same values:
  // those of the first, which this names. For any other weight it is its own name.
  [[nodiscard]] std::string FirstOfItsLike(const std::string& reference_name) const;

  // Whether the candidate holds it for certain, in the same layout.
  [[nodiscard]] bool HasTwin(const std::string& reference_name) const;

  // The candidate's tensors that could stand for a parameter which it lacks.
  [[nodiscard]] const std::vector<Weight>& spares() const { return spares_; }
  // Says that its answers do not depend on those, so that it does without such parameters.
  void DisregardSpares() { dropped_.merge(perhaps_held_); }

  // Why the two sides may hold different values in spite of copying, or empty.
  [[nodiscard]] const std::string& doubt() const { return doubt_; }

 private:
  struct Link {
    std::string name;
    std::vector<int64_t> shape;
    bool transposed = false;
    bool guessed = false;
    // Of a guess among weights that are all equal.
    std::string first_of_its_like;
  };
  struct Unmatched {
    std::vector<const Weight*> reference;
    std::vector<const Weight*> candidate;
  };
  using Alike = std::function<bool(const Weight& reference, const Weight& candidate)>;

  // Pairs up alike weights in order, where both sides have equally many. Returns whether the order
  // had to decide any pair.
  bool Match(Unmatched& rest, const Alike& alike, bool transposed = false);

  // Finds each tensor of the candidate's that is several of the reference's parameters end to end.
  void MatchFused(Unmatched& rest);

  void AccountFor(const Unmatched& rest, const IsConstant& is_constant);

  std::map<std::string, Link> links_;
  // The reference's parameters that the candidate does without.
  std::set<std::string> dropped_;
  std::set<std::string> perhaps_held_;
  std::vector<Weight> spares_;
  // Each with the names of its parts.
  std::vector<std::pair<Link, std::vector<std::string>>> fused_;
  std::string doubt_;
};

}  // namespace assay::verify
