#include "probe/axis_search.h"

#include <bit>

#include "contract/domain.h"
#include "probe/resize.h"

namespace assay::verify {
namespace {

// Up to this many elements a size is first tried larger, which leaves every index valid.
constexpr int64_t kQuickToGrow = int64_t{1} << 22;
// Among more places of one size, only those that can change alone are told apart.
constexpr size_t kMostPlacesToCombine = 6;
// A smaller number is more likely to name an axis or a stride than to be a size.
constexpr int64_t kLeastSizeAsNumber = 4;

// Where a size stands in the inputs. The last two axes of a square matrix are one place.
struct Place {
  size_t input;
  std::vector<int64_t> dims;

  bool operator==(const Place&) const = default;
};
using Places = std::vector<Place>;

// What changes with one axis. The numbers are places in Terms::numbers and Terms::constructor.
struct Members {
  Places places;
  std::vector<size_t> numbers;
  std::vector<size_t> constructor;
};

Places Without(Places all, const Places& taken) {
  std::erase_if(all, [&](const Place& place) { return std::ranges::count(taken, place) > 0; });
  return all;
}

// With `listed_too`, also those whose values the task declares.
std::vector<size_t> UnboundIntegers(const std::vector<Term>& numbers, int64_t size,
                                    bool listed_too = false) {
  std::vector<size_t> found;
  for (size_t i = 0; i < numbers.size(); ++i) {
    const Leaf& leaf = numbers[i].leaf;
    if (leaf.type == Leaf::Type::kInteger && leaf.number == static_cast<double>(size) &&
        (listed_too ? numbers[i].used.axis.empty() && numbers[i].MayVary()
                    : numbers[i].used == Argument{})) {
      found.push_back(i);
    }
  }
  return found;
}

void Assign(Terms& terms, const std::string& axis, int64_t size, const Members& members) {
  terms.used.axes.try_emplace(axis);
  terms.own[axis] = size;
  for (const Place& place : members.places) {
    for (const int64_t dim : place.dims) terms.tensors[place.input].used.shape[dim] = axis;
  }
  for (const size_t i : members.numbers) terms.numbers[i].used.axis = axis;
  for (const size_t i : members.constructor) terms.constructor[i].used.axis = axis;
}

std::string NameFor(const Terms& terms, const Place& place) {
  return NewAxisName(terms,
                     c10::str(terms.tensors[place.input].leaf.name, '_', place.dims.front()));
}

class AxisSearch {
 public:
  AxisSearch(Oracle& oracle, const Probe& own, int64_t elements)
      : oracle_(oracle), own_(own), terms_(*own.terms), quick_(elements <= kQuickToGrow) {
    for (Term& term : terms_.tensors) Survey(term, own.call.inputs.tensors.at(term.leaf.index));
  }

  Terms Run() {
    if (terms_.task.draw_at) return terms_;
    const Axes declared = own_.axes();
    for (const std::string& axis : declared.free()) ExtendDeclared(axis, declared);
    // Nothing can be tried of a fixed or derived axis, so all that has its size belongs to it.
    for (const auto& [axis, size] : declared.sizes()) {
      if (size > 1 && std::ranges::count(declared.free(), axis) == 0)
        Assign(terms_, axis, size, {std::exchange(unnamed_[size], {})});
    }
    Split([this](int64_t size) { return OtherSizes(size); });
    if (!TieTheRest()) {
      // Rounding may let a size grow by one, as before a pooling whose result is fixed.
      Split([](int64_t size) { return std::vector{size + 1}; });
      if (!unnamed_.empty()) FreeWhatDrawsChange();
    }
    LimitByNumbers();
    BoundIntegers(terms_);
    NameLengths();
    return terms_;
  }

 private:
  // Until a place is found to be part of an axis, its size is fixed.
  void Survey(Term& term, const at::Tensor& input) {
    const size_t index = term.leaf.index;
    const Argument& used = term.used;
    if (IsInteger(input) && input.numel() > 0 && !terms_.task.draw_at && term.MayVary() &&
        used.within.empty() && used.index_into.empty() && used.length_of.empty()) {
      const std::vector<double> ends = Read({input.to(at::kLong).min(), input.to(at::kLong).max()});
      if (ends[0] >= 0) highest_[index] = static_cast<int64_t>(ends[1]);
    }
    if (!used.shape.empty() || terms_.task.draw_at) return;
    for (int64_t dim = 0; dim < input.dim(); ++dim) {
      const int64_t size = input.size(dim);
      term.used.shape.push_back(std::to_string(size));
      // Other axes of 1 are there to broadcast, but a leading one is a batch if the first input's
      // is.
      const bool batch = dim == 0 && (index == 0 || unnamed_.contains(1));
      if (input.numel() <= 1 || (size == 1 && !batch)) continue;
      if (dim == input.dim() - 1 && IsOfSquares(used.domain) && size > 1) {
        unnamed_[size].back().dims.push_back(dim);
      } else {
        unnamed_[size].push_back({index, {dim}});
      }
    }
  }

  // Integers that could be indices or lengths along an axis must stay so.
  void BoundIntegers(Terms& terms) const {
    for (const auto& [input, highest] : highest_) {
      for (const auto& [axis, size] : terms.own) {
        if (highest <= size) terms.tensors[input].used.within.push_back(axis);
      }
    }
  }

  // Integers that are drawn up to the size of just one axis, not their own, are lengths along it.
  void NameLengths() {
    for (Term& term : terms_.tensors) {
      Argument& used = term.used;
      if (used.range.empty() || !term.declared.range.empty()) continue;
      std::vector<std::string> axes = used.within;
      std::erase_if(axes, [&](const std::string& axis) {
        return static_cast<double>(terms_.own.at(axis)) != used.range[1] ||
               std::ranges::count(used.shape, axis) > 0;
      });
      if (axes.size() != 1) continue;
      used.length_of = axes.front();
      used.range[1] = HUGE_VAL;
      used.within.clear();
    }
  }

  bool IsAccepted(const std::string& axis, int64_t size, int64_t other, const Members& members) {
    Terms terms = terms_;
    Assign(terms, axis, size, members);
    return IsAccepted(std::move(terms), axis, other);
  }

  bool IsAccepted(Terms terms, const std::string& axis, int64_t other) {
    const Data data = other < terms.own.at(axis) ? Data::kFirst : Data::kResampled;
    BoundIntegers(terms);
    Probe probe = own_;
    probe.terms = std::make_shared<const Terms>(std::move(terms));
    probe.name = c10::str("survey/axes-", trials_++);
    return AnsweredAt(oracle_, probe, {{axis, other}}, data).has_value();
  }

  // The members with as few of the constructor's numbers as the reference needs, if any will do.
  std::optional<Members> Accepted(const std::string& axis, int64_t size, int64_t other,
                                  Members members) {
    if (IsAccepted(axis, size, other, members)) return members;
    const std::vector<size_t> equal = UnboundIntegers(terms_.constructor, size, true);
    for (size_t i = 0; i < equal.size() + (equal.size() > 1 ? 1 : 0); ++i) {
      members.constructor = i < equal.size() ? std::vector{equal[i]} : equal;
      if (IsAccepted(axis, size, other, members)) return members;
    }
    return std::nullopt;
  }

  // A kernel may take a size from a number that it is passed, even if the reference does not.
  std::optional<Members> AcceptedWithNumbers(const std::string& axis, int64_t size, int64_t other,
                                             const Places& places) {
    const std::vector<size_t> numbers = UnboundIntegers(terms_.numbers, size);
    if (!numbers.empty() && size >= kLeastSizeAsNumber) {
      if (auto members = Accepted(axis, size, other, {places, numbers})) return members;
    }
    return Accepted(axis, size, other, {places});
  }

  // Whoever names an axis in one input means it in the others too, unless the reference objects.
  void ExtendDeclared(const std::string& axis, const Axes& axes) {
    const int64_t size = axes.sizes().at(axis);
    Places& pool = unnamed_[size];
    if (pool.empty() && UnboundIntegers(terms_.constructor, size, true).empty() &&
        UnboundIntegers(terms_.numbers, size).empty()) {
      return;
    }
    Places alike = pool;
    if (std::ranges::count(axes.sizes(), size, &Sizes::value_type::second) > 1)
      std::erase_if(alike, [&](const Place& place) { return !IsAsDeep(place, axis); });
    std::vector<Places> choices{alike};
    const auto offer = [&](const Places& choice) {
      if (std::ranges::count(choices, choice) == 0) choices.push_back(choice);
    };
    offer({});
    offer(pool);
    for (const Place& place : pool) offer({place});
    for (const int64_t wanted : OtherSizes(size)) {
      const Sizes change = axes.Toward(axis, wanted);
      for (size_t i = 0; !change.empty() && i < choices.size(); ++i) {
        if (const auto members = AcceptedWithNumbers(axis, size, change.at(axis), choices[i])) {
          Assign(terms_, axis, size, *members);
          pool = Without(pool, members->places);
          return;
        }
      }
    }
  }

  // Whether a declared shape has the axis as far from its end as the place is.
  [[nodiscard]] bool IsAsDeep(const Place& place, const std::string& axis) const {
    const auto depth = own_.call.inputs.tensors[place.input].dim() - place.dims.back();
    return std::ranges::any_of(terms_.tensors, [&](const Term& term) {
      const std::vector<std::string>& shape = term.declared.shape;
      return std::ssize(shape) >= depth && shape.end()[-depth] == axis;
    });
  }

  // Never 1, which a reference may take only by broadcasting.
  [[nodiscard]] std::vector<int64_t> OtherSizes(int64_t size) const {
    if (size < 4) return {2 * size};
    return quick_ ? std::vector{2 * size, size / 2} : std::vector{size / 2};
  }

  // Takes out of `rest` each smallest set of places that can change without the others.
  std::vector<Members> Separable(int64_t size, int64_t other, Places& rest) {
    std::vector<Members> parts;
    const auto separate = [&](const Places& places) {
      if (places.size() >= rest.size() || !Without(places, rest).empty()) return;
      if (const auto members = Accepted("?", size, other, {places})) {
        parts.push_back(*members);
        rest = Without(rest, places);
      }
    };
    for (const Place& place : Places(rest)) separate({place});
    const Places left = rest.size() <= kMostPlacesToCombine ? rest : Places();
    for (int count = 2; 2 * count <= std::ssize(rest); ++count) {
      for (unsigned set = 0; set < 1U << left.size(); ++set) {
        Places places;
        for (size_t i = 0; std::popcount(set) == count && i < left.size(); ++i) {
          if ((set >> i & 1U) != 0) places.push_back(left[i]);
        }
        if (!places.empty()) separate(places);
      }
    }
    return parts;
  }

  // Places of one size are several axes only if each of them can change alone.
  std::vector<Members> PartsOf(int64_t size, const Places& places,
                               const std::vector<int64_t>& others) {
    for (const int64_t other : others) {
      const std::optional<Members> whole = AcceptedWithNumbers("?", size, other, places);
      if (!whole) continue;
      if (size == 1 || !whole->numbers.empty()) return {*whole};
      Places rest = places;
      std::vector<Members> parts = Separable(size, other, rest);
      const auto last = parts.empty() ? std::nullopt : Accepted("?", size, other, {rest});
      if (!last) return {*whole};
      parts.push_back(*last);
      return parts;
    }
    // Some of them cannot change, but others may.
    Places rest = places;
    return size == 1 ? std::vector<Members>() : Separable(size, others.front(), rest);
  }

  void Split(const std::function<std::vector<int64_t>(int64_t)>& other_sizes) {
    for (auto& [size, places] : unnamed_) {
      if (places.empty()) continue;
      for (const Members& part : PartsOf(size, places, other_sizes(size))) {
        Assign(terms_, NameFor(terms_, part.places.front()), size, part);
        places = Without(places, part.places);
      }
    }
    std::erase_if(unnamed_,
                  [](const auto& entry) { return entry.first < 2 || entry.second.empty(); });
  }

  // Sizes that cannot change alone may yet keep a ratio, as a gate's halves do, or a distance, as
  // offsets do from their count.
  bool TieTheRest() {
    if (unnamed_.size() < 2 || !terms_.task.evaluate) return false;
    const int64_t least = unnamed_.begin()->first;
    for (const bool by_ratio : {true, false}) {
      for (const bool with_constructor : {false, true}) {
        Terms tied = terms_;
        const std::string base = NameFor(tied, unnamed_.begin()->second.front());
        for (const auto& [size, places] : unnamed_) {
          const std::string axis = NameFor(tied, places.front());
          Assign(
              tied, axis, size,
              {places,
               {},
               with_constructor ? UnboundIntegers(tied.constructor, size) : std::vector<size_t>()});
          if (size > least)
            tied.used.axes[axis].expression = by_ratio ? c10::str(base, " * ", size, " / ", least)
                                                       : c10::str(base, " + ", size - least);
        }
        if (!IsAccepted(tied, base, OtherSizes(least).front())) continue;
        terms_ = std::move(tied);
        return true;
      }
    }
    return false;
  }

  // A size that the task draws at random is not fixed, even if no probe can change it.
  void FreeWhatDrawsChange() {
    const std::vector<at::Tensor> again = oracle_.Draw("survey/sizes").call.inputs.tensors;
    for (const auto& [size, places] : unnamed_) {
      for (const Place& place : places) {
        const int64_t dim = place.dims.front();
        if (place.input < again.size() && dim < again[place.input].dim() &&
            again[place.input].size(dim) != size)
          Assign(terms_, NameFor(terms_, place), size, {{place}});
      }
    }
  }

  // What the task lists for a constructor's number holds for the axis that it equals.
  void LimitByNumbers() {
    for (const Term& number : terms_.constructor) {
      const Argument& rules = number.used;
      if (rules.axis.empty() || terms_.task.contract.axes.contains(rules.axis)) continue;
      Axis& axis = terms_.used.axes[rules.axis];
      for (const double value : rules.values) axis.values.push_back(std::llround(value));
      if (rules.range.empty()) continue;
      if (std::isfinite(rules.range[0])) axis.min = std::llround(std::ceil(rules.range[0]));
      if (std::isfinite(rules.range[1])) axis.max = std::llround(std::floor(rules.range[1]));
    }
  }

  Oracle& oracle_;
  const Probe& own_;
  Terms terms_;
  const bool quick_;
  // By size, the places that are in no axis yet.
  std::map<int64_t, Places> unnamed_;
  // Of each input of integers that none of the task's words bound, if none is negative.
  std::map<size_t, int64_t> highest_;
  int trials_ = 0;
};

}  // namespace

Terms WithAxesFound(Oracle& oracle, const Probe& own, int64_t elements) {
  return AxisSearch(oracle, own, elements).Run();
}

}  // namespace assay::verify
