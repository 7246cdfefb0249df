#include "compare/weight_map.h"

#include <ATen/ops/cat.h>

namespace assay::verify {
namespace {

// Axes of length one do not matter: a bias may be stored as (C) or as (C, 1, 1).
bool SameForm(const Weight& left, const Weight& right) {
  return left.value.is_floating_point() == right.value.is_floating_point() &&
         left.value.squeeze().sizes() == right.value.squeeze().sizes();
}

bool SameValues(const at::Tensor& reference, const at::Tensor& candidate) {
  if (candidate.is_meta() || reference.squeeze().sizes() != candidate.squeeze().sizes()) {
    return false;
  }
  return reference.squeeze().to(candidate.scalar_type()).equal(candidate.squeeze());
}

// As two ways of computing one table would leave them.
bool NearlySameValues(const Weight& reference, const Weight& candidate) {
  constexpr double kRounding = 1e-4;
  if (candidate.value.is_meta() || !IsVariable(reference.value)) return false;
  const at::Tensor ours = AsDouble(reference.value).squeeze();
  return ours.allclose(AsDouble(candidate.value).squeeze(), 0, kRounding * Scale(ours));
}

// Random values identify a tensor; ones and zeros do not.
bool IsDistinctive(const Weight& weight) {
  const at::Tensor flat = weight.value.flatten();
  return flat.numel() > 1 && Any(flat != flat[0]);
}

// The names under which both sides hold the same values: in the usual case, all of them.
std::set<std::string> EqualNamesakes(const std::vector<Weight>& reference,
                                     const std::vector<Weight>& candidate) {
  std::vector<std::string> names;
  std::vector<at::Tensor> equal;
  for (const Weight& ours : reference) {
    for (const Weight& theirs : candidate) {
      if (ours.name != theirs.name || !SameForm(ours, theirs) || theirs.value.is_meta()) continue;
      names.push_back(ours.name);
      equal.push_back(
          (ours.value.squeeze().to(theirs.value.dtype()) == theirs.value.squeeze()).all());
      break;
    }
  }
  const std::vector<double> answers = Read(std::move(equal));
  std::set<std::string> found;
  for (size_t i = 0; i < names.size(); ++i) {
    if (answers[i] != 0) found.insert(names[i]);
  }
  return found;
}

}  // namespace

WeightMap::WeightMap(const std::vector<Weight>& reference, const std::vector<Weight>& candidate,
                     const IsConstant& is_constant) {
  Unmatched rest;
  for (const Weight& weight : reference) rest.reference.push_back(&weight);
  for (const Weight& weight : candidate) rest.candidate.push_back(&weight);

  const auto same_name = [](const Weight& ours, const Weight& theirs) {
    return ours.name == theirs.name && SameForm(ours, theirs);
  };
  const auto same_role = [](const Weight& ours, const Weight& theirs) {
    return ours.role == theirs.role && SameForm(ours, theirs);
  };
  const std::set<std::string> equal = EqualNamesakes(reference, candidate);
  Match(rest, [&](const Weight& ours, const Weight& theirs) {
    return same_name(ours, theirs) && equal.contains(ours.name);
  });
  Match(rest, [&](const Weight& ours, const Weight& theirs) {
    return same_role(ours, theirs) && SameValues(ours.value, theirs.value) && IsDistinctive(ours);
  });
  Match(
      rest,
      [](const Weight& ours, const Weight& theirs) {
        return ours.role == theirs.role && ours.value.dim() == 2 &&
               SameValues(ours.value.t(), theirs.value) && IsDistinctive(ours);
      },
      /*transposed=*/true);
  // A constant that differs is the candidate's own work, right or wrong, and must stay as it is.
  const auto may_overwrite = [&](const Weight& ours, const Weight& theirs) {
    return ours.role == Weight::Role::kParameter || NearlySameValues(ours, theirs) ||
           !is_constant(ours.name);
  };
  Match(rest, [&](const Weight& ours, const Weight& theirs) {
    return same_name(ours, theirs) && may_overwrite(ours, theirs);
  });
  Match(rest, [&](const Weight& ours, const Weight& theirs) {
    return same_role(ours, theirs) && SameValues(ours.value, theirs.value);
  });
  const bool by_order = Match(rest, [&](const Weight& ours, const Weight& theirs) {
    return same_role(ours, theirs) && may_overwrite(ours, theirs);
  });
  if (by_order) doubt_ = "several weights of one shape were matched by order alone";
  MatchFused(rest);
  AccountFor(rest, is_constant);
}

void WeightMap::MatchFused(Unmatched& rest) {
  for (const Weight* theirs : std::vector(rest.candidate)) {
    std::vector<const Weight*> left = rest.reference;
    std::vector<std::string> parts;
    at::Tensor remainder = theirs->value.flatten();
    while (remainder.numel() > 0) {
      const auto comes_next = [&](const Weight* ours) {
        return ours->value.numel() > 0 &&
               SameValues(ours->value.flatten(), remainder.slice(0, 0, ours->value.numel()));
      };
      if (std::ranges::count_if(left, comes_next) != 1) break;
      const Weight* next = *std::ranges::find_if(left, comes_next);
      if (next->role != Weight::Role::kParameter) break;
      parts.push_back(next->name);
      remainder = remainder.slice(0, next->value.numel());
      std::erase(left, next);
    }
    if (remainder.numel() > 0 || parts.size() < 2) continue;
    fused_.emplace_back(Link{theirs->name, theirs->value.sizes().vec()}, parts);
    rest.reference = left;
    std::erase(rest.candidate, theirs);
  }
}

void WeightMap::AccountFor(const Unmatched& rest, const IsConstant& is_constant) {
  const auto any_spare = [&](const auto& test) {
    return std::any_of(rest.candidate.begin(), rest.candidate.end(), test);
  };
  for (const Weight* ours : rest.reference) {
    // Random weights may have been folded into something smaller, such as their sum.
    const bool distinctive = IsDistinctive(*ours);
    const bool may_be_held = any_spare([&](const Weight* theirs) {
      return distinctive || theirs->value.numel() >= ours->value.numel();
    });
    // A buffer that the candidate does without is a constant that it has written into its code.
    if (ours->role == Weight::Role::kParameter)
      (may_be_held ? perhaps_held_ : dropped_).insert(ours->name);
    if (may_be_held && !is_constant(ours->name) &&
        !any_spare([&](const Weight* theirs) { return SameValues(ours->value, theirs->value); })) {
      doubt_ = c10::str("the candidate has no counterpart of the weight ", ours->name,
                        " but holds other tensors, such as ", rest.candidate.front()->name);
    }
  }
  for (const Weight* theirs : rest.candidate) {
    if (!perhaps_held_.empty()) spares_.push_back(*theirs);
  }
}

bool WeightMap::Match(Unmatched& rest, const Alike& alike, bool transposed) {
  bool by_order = false;
  for (const Weight* first : std::vector(rest.reference)) {
    if (links_.contains(first->name)) continue;
    std::vector<const Weight*> theirs;
    std::copy_if(rest.candidate.begin(), rest.candidate.end(), std::back_inserter(theirs),
                 [&](const Weight* weight) { return alike(*first, *weight); });
    if (theirs.empty()) continue;
    std::vector<const Weight*> ours;
    std::copy_if(rest.reference.begin(), rest.reference.end(), std::back_inserter(ours),
                 [&](const Weight* weight) { return alike(*weight, *theirs.front()); });
    if (ours.size() != theirs.size()) continue;

    const bool guessed = ours.size() > 1;
    by_order |= guessed;
    const bool all_equal =
        guessed && std::all_of(ours.begin(), ours.end(), [&](const Weight* weight) {
          return SameValues(ours.front()->value, weight->value);
        });
    for (size_t i = 0; i < ours.size(); ++i) {
      links_[ours[i]->name] = {theirs[i]->name, theirs[i]->value.sizes().vec(), transposed, guessed,
                               all_equal ? ours.front()->name : ""};
      std::erase(rest.reference, ours[i]);
      std::erase(rest.candidate, theirs[i]);
    }
  }
  return by_order;
}

std::vector<Weight> WeightMap::ForCandidate(const std::vector<Weight>& reference) const {
  std::vector<Weight> weights;
  for (const Weight& weight : reference) {
    const auto found = links_.find(weight.name);
    if (found == links_.end()) continue;
    const Link& link = found->second;
    const at::Tensor value = link.transposed ? weight.value.t() : weight.value;
    weights.push_back({link.name, weight.role, value.reshape(link.shape), weight.watched});
  }
  for (const auto& [link, names] : fused_) {
    std::vector<at::Tensor> parts;
    for (const std::string& name : names) {
      const auto part = std::ranges::find(reference, name, &Weight::name);
      if (part != reference.end()) parts.push_back(part->value.flatten());
    }
    // As a buffer, since it has no one gradient to compare.
    if (parts.size() == names.size())
      weights.push_back({link.name, Weight::Role::kBuffer, at::cat(parts).view(link.shape)});
  }
  return weights;
}

std::vector<Twin> WeightMap::Twins() const {
  std::vector<Twin> twins;
  twins.reserve(links_.size());
  for (const auto& [name, link] : links_) twins.push_back({name, link.name, link.transposed});
  return twins;
}

bool WeightMap::MayChange(const std::string& reference_name) const {
  const auto found = links_.find(reference_name);
  if (found == links_.end()) {
    return dropped_.contains(reference_name) || std::ranges::any_of(fused_, [&](const auto& whole) {
             return std::ranges::count(whole.second, reference_name) > 0;
           });
  }
  return !found->second.guessed || !found->second.first_of_its_like.empty();
}

std::string WeightMap::FirstOfItsLike(const std::string& reference_name) const {
  const auto found = links_.find(reference_name);
  const bool alone = found == links_.end() || found->second.first_of_its_like.empty();
  return alone ? reference_name : found->second.first_of_its_like;
}

bool WeightMap::HasTwin(const std::string& reference_name) const {
  const auto found = links_.find(reference_name);
  return found != links_.end() && !found->second.guessed && !found->second.transposed;
}

}  // namespace assay::verify
