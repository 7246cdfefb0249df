#include "probe/setting_search.h"

#include "contract/domain.h"
#include "probe/resize.h"

namespace assay::verify {
namespace {

// Each costs both sides a module or two.
constexpr int kMostNumbers = 8;
// A smaller integer is likelier to be an axis, a stride or a window, and is moved by one.
constexpr int64_t kLeastWidth = 8;
constexpr double kEpsilonAtMost = 1e-2;
constexpr double kInPlaceOfEpsilon = 0.125;
// A layer of a task with few elements is also made wider than the usual blocks.
constexpr int64_t kPastUsualWidths = 259;
// A kernel may unroll a narrower one, and would take minutes to compile at that width.
constexpr int64_t kLeastWidthToStretch = 32;
constexpr int64_t kQuickToStretch = int64_t{1} << 20;
// A task with more elements is only tried narrower.
constexpr int64_t kQuickToWiden = int64_t{1} << 25;

// Words that PyTorch's functions take, each with one that the same argument may take.
constexpr auto kOtherStrings = std::to_array<std::pair<const char*, const char*>>(
    {{"mean", "sum"},          {"sum", "mean"},          {"batchmean", "sum"},
     {"none", "mean"},         {"none", "tanh"},         {"tanh", "none"},
     {"tanh", "relu"},         {"relu", "gelu"},         {"relu", "tanh"},
     {"gelu", "relu"},         {"silu", "relu"},         {"max", "mean"},
     {"amax", "amin"},         {"zeros", "reflect"},     {"constant", "reflect"},
     {"reflect", "replicate"}, {"replicate", "reflect"}, {"circular", "reflect"},
     {"same", "valid"},        {"valid", "same"},        {"nearest", "bilinear"},
     {"bilinear", "nearest"}});

class SettingSearch {
 public:
  SettingSearch(Oracle& oracle, const Probe& own, const Reply& first)
      : oracle_(oracle), own_(own), first_(first), terms_(*own.terms) {
    for (const Term& term : terms_.tensors) {
      const at::Tensor& input = own.call.inputs.tensors.at(term.leaf.index);
      if (!IsInteger(input) || input.numel() == 0) continue;
      const auto bounds = BoundsOf(term.used, terms_.own);
      highest_index_ = std::max(highest_index_, bounds ? bounds->second : Scale(input));
    }
  }

  Terms Run() {
    int tried = 0;
    for (Term& number : terms_.constructor) {
      if (number.used != Argument{} || tried++ >= kMostNumbers) continue;
      const double own = number.leaf.number;
      if (number.leaf.type == Leaf::Type::kString) {
        SearchString(number);
      } else if (number.leaf.type == Leaf::Type::kInteger && own >= kLeastWidth) {
        SearchWidth(number);
      } else if (const auto other = FirstTaken({&number}, OtherValues(number.leaf))) {
        number.used.values = {own, other->value};
      }
    }
    Probe in_eval = own_;
    in_eval.name = "survey/eval";
    in_eval.call.setup.training = false;
    if (terms_.used.modes.empty() && Differs(oracle_.RunReference(in_eval)))
      terms_.used.modes = {"eval"};
    return terms_;
  }

 private:
  struct Taken {
    double value;
    bool changes_shapes;
  };

  static std::vector<double> OtherValues(const Leaf& leaf) {
    const double own = leaf.number;
    if (leaf.type == Leaf::Type::kBoolean) return {1 - own};
    if (leaf.type == Leaf::Type::kInteger) return {own + 1, own - 1, 2 * own, std::floor(own / 2)};
    // An epsilon shows only when it is far larger.
    if (std::abs(own) < kEpsilonAtMost) return {kInPlaceOfEpsilon};
    return {own * kOtherScalar};
  }

  // A number that the reference does not use may be one that a kernel takes a size from.
  [[nodiscard]] bool Differs(const Reply& reply) const {
    return reply.ok() && !SameOutputs(first_, reply);
  }

  std::optional<Taken> FirstTaken(const std::vector<Term*>& numbers,
                                  const std::vector<double>& values) {
    const Leaf& leaf = numbers.front()->leaf;
    for (const double value : values) {
      // The table that an input indexes must not get too short.
      if (leaf.type == Leaf::Type::kInteger && value <= highest_index_ &&
          highest_index_ < leaf.number)
        continue;
      Probe probe = own_;
      probe.name = c10::str("survey/", leaf.name, '-', value, '-', numbers.size());
      for (const Term* number : numbers)
        SetNumber(probe.call.setup.constructor, number->leaf, value);
      const std::optional<Probe> built = oracle_.WithItsModule(probe);
      const Reply reply = built ? oracle_.RunReference(*built) : first_;
      if (!built || !Differs(reply)) continue;
      // A rate of 0 turns dropout off, and kernels rightly take it to stay so.
      Probe reseeded = *built;
      ++reseeded.call.random_state;
      if (leaf.number == 0 && !SameOutputs(reply, oracle_.RunReference(reseeded))) continue;
      const bool same_weights = built->call.weights.size() == own_.call.weights.size();
      return Taken{value, same_weights && ElementsOf(*built, reply) != ElementsOf(own_, first_)};
    }
    return std::nullopt;
  }

  void SearchString(Term& term) {
    const std::string& own = term.leaf.text;
    for (const auto& [usual, other] : kOtherStrings) {
      if (usual != own) continue;
      Probe probe = own_;
      probe.name = c10::str("survey/", term.leaf.name, '-', other);
      SetString(probe.call.setup.constructor, term.leaf, other);
      const std::optional<Probe> built = oracle_.WithItsModule(probe);
      if (!built || !Differs(oracle_.RunReference(*built))) continue;
      term.used.choices = {own, other};
      return;
    }
  }

  // Alone, or else with its equals, as a layer's outputs go with the shape of a bias.
  void SearchWidth(Term& number) {
    const auto own = static_cast<int64_t>(number.leaf.number);
    std::vector<Term*> equals;
    for (Term& other : terms_.constructor) {
      if (other.leaf.type == number.leaf.type && other.leaf.number == number.leaf.number &&
          other.used == Argument{})
        equals.push_back(&other);
    }
    if (!Widen({&number}, own) && equals.size() > 1) Widen(equals, own);
  }

  bool Widen(const std::vector<Term*>& numbers, int64_t own) {
    const auto as_values = [](int64_t odd, int64_t even) {
      return std::vector{static_cast<double>(odd), static_cast<double>(even)};
    };
    std::vector others{FirstTaken(numbers, as_values(Odd(own), own / 2))};
    if (ElementsOf(own_, first_) <= kQuickToWiden)
      others.push_back(FirstTaken(numbers, as_values(2 * own + 1, 2 * own)));
    if (others.back() && others.back()->changes_shapes && own >= kLeastWidthToStretch &&
        2 * own < kPastUsualWidths && ElementsOf(own_, first_) <= kQuickToStretch)
      others.push_back(FirstTaken(numbers, {kPastUsualWidths}));
    std::vector<double> values{static_cast<double>(own)};
    bool is_size = numbers.size() > 1;
    for (const std::optional<Taken>& other : others) {
      if (other) values.push_back(other->value);
      is_size |= other && other->changes_shapes;
    }
    if (values.size() == 1) return false;
    if (!is_size) {
      numbers.front()->used.values = values;
      return true;
    }
    const std::string axis = NewAxisName(terms_, numbers.front()->leaf.name);
    terms_.own[axis] = own;
    for (const double value : values) terms_.used.axes[axis].values.push_back(std::llround(value));
    for (Term* number : numbers) number->used.axis = axis;
    return true;
  }

  Oracle& oracle_;
  const Probe& own_;
  const Reply& first_;
  Terms terms_;
  double highest_index_ = -HUGE_VAL;
};

}  // namespace

Terms WithSettingsFound(Oracle& oracle, const Probe& own, const Reply& first) {
  return SettingSearch(oracle, own, first).Run();
}

}  // namespace assay::verify
