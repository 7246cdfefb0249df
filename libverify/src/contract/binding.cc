// Bind: what a declaration may say, and whether the task's own draw keeps to it.
#include "assay/verify/local_kernel.h"
#include "contract/axes.h"
#include "contract/domain.h"

namespace assay::verify {
namespace {

using Path = std::vector<std::string>;

[[noreturn]] void Reject(const Path& path, const auto&... words) {
  throw Halt{Outcome::kTaskDefect, Stage::kTask,
             c10::str("CONTRACT[\"", c10::Join("\"][\"", path), "\"] ", words...)};
}

Path operator/(Path path, const std::string& key) {
  path.push_back(key);
  return path;
}

void RequireOneOf(const Path& path, const std::string& word,
                  const std::vector<std::string>& words) {
  if (!word.empty() && std::ranges::find(words, word) == words.end())
    Reject(path, "has \"", word, "\", which is not one of: ", c10::Join(", ", words));
}

void CheckLimits(const Path& path, const Axis& axis) {
  if (axis.multiple_of.value_or(1) < 1) Reject(path / "multiple_of", "must be at least 1");
  if (axis.min.value_or(0) < 0) Reject(path / "min", "must not be negative");
  if (axis.max && axis.min > axis.max) Reject(path / "max", "is less than min");
  for (const int64_t value : axis.values) {
    if (const char* key = KeyAgainst(axis, value))
      Reject(path / "values", "has ", value, ", which ", key, " rules out");
  }
}

// The fields of each whole that the leaf is part of, and over them its own.
Argument DeclaredFor(const Leaf& leaf, const std::map<std::string, Argument>& declared) {
  Argument merged;
  for (const auto& entry : declared) {
    if (leaf.name != entry.first && !leaf.name.starts_with(entry.first + "[")) continue;
    Argument::ForEachField(merged, [&]<typename Field>(std::string_view key, Field& field) {
      Argument::ForEachField(entry.second,
                             [&]<typename Other>(const char* name, const Other& other) {
                               if constexpr (std::is_same_v<Field, Other>) {
                                 if (key == name && other != Other{}) field = other;
                               }
                             });
    });
  }
  return merged;
}

class Binder {
 public:
  explicit Binder(Terms& terms) : terms_(terms) {}

  void Add(const char* group, const Arguments& arguments, const std::vector<Leaf>& leaves,
           const std::map<std::string, Argument>& declared, std::vector<Term>& numbers) {
    std::vector<std::string> names;
    for (const Leaf& leaf : leaves) {
      names.push_back(leaf.name);
      const Argument rules = DeclaredFor(leaf, declared);
      const Path path{group, leaf.name};
      if (!rules.range.empty() && (rules.range.size() != 2 || !(rules.range[0] <= rules.range[1])))
        Reject(path / "range", "must be the least value and then the greatest");
      RequireOneOf(path / "domain", rules.domain, DomainNames());
      RequireOneOf(path / "layout", rules.layout, {"any", "contiguous", kAsDrawn});
      if (!rules.choices.empty() && leaf.type != Leaf::Type::kString &&
          declared.contains(leaf.name))
        Reject(path / "choices", "is for a string");
      if (leaf.type == Leaf::Type::kString) {
        AddString(path, numbers.emplace_back(leaf, rules), declared.contains(leaf.name));
      } else if (leaf.type != Leaf::Type::kTensor) {
        AddNumber(path, numbers.emplace_back(leaf, rules), declared.contains(leaf.name));
      } else if (&numbers == &terms_.numbers) {
        AddTensor(path, terms_.tensors.emplace_back(leaf, rules, rules),
                  arguments.tensors[leaf.index]);
      } else if (declared.contains(leaf.name)) {
        Reject(path, "is a tensor, and only a constructor's plain values can be declared");
      }
    }
    for (const auto& entry : declared) {
      if (std::ranges::none_of(names, [&](const std::string& name) {
            return name == entry.first || name.starts_with(entry.first + "[");
          })) {
        Reject({group, entry.first},
               "is no tensor or number that the task passes. These are: ", c10::Join(", ", names));
      }
    }
  }

  void CheckAxes() {
    for (const auto& [name, axis] : terms_.used.axes) {
      if (axis.values.size() == 1) terms_.own.emplace(name, axis.values[0]);
    }
    const Sizes derived = Derived(terms_, terms_.own);
    for (const auto& [name, axis] : terms_.used.axes) {
      const Path path{"axes", name};
      if (!derived.contains(name)) {
        if (axis.expression.empty()) Reject(path, "is in no shape, and no number equals it");
        Reject(path / "expression", "does not give a whole size from the other axes");
      }
      const int64_t size = terms_.own.emplace(name, derived.at(name)).first->second;
      const char* key = size == derived.at(name) ? KeyAgainst(axis, size) : "expression";
      if (key != nullptr)
        Reject(path / key, "rules out ", size, ", which the task's own inputs have");
    }
  }

  void CheckValues(const Term& term, const at::Tensor& input) const {
    const Path path{"inputs", term.leaf.name};
    const Argument& rules = term.declared;
    const auto require_axis = [&](const char* key, const std::string& name) {
      if (name.empty()) return;
      if (!SizeOf(name, terms_.own)) Reject(path / key, "names ", name, ", which is no axis");
      if (!IsInteger(input))
        Reject(path / key, "is for integers, not ", DtypeName(input.scalar_type()));
    };
    require_axis("index_into", rules.index_into);
    require_axis("length_of", rules.length_of);
    for (const std::string& name : rules.within) require_axis("within", name);
    if (rules.output == true) return;
    const std::array<std::pair<const char*, Argument>, 5> parts{{
        {"finite", {.finite = rules.finite}},
        {"domain", {.domain = rules.domain}},
        {"range", {.range = rules.range, .ignore = rules.ignore}},
        {"index_into", {.index_into = rules.index_into, .ignore = rules.ignore}},
        {"length_of", {.length_of = rules.length_of, .ignore = rules.ignore}},
    }};
    for (const auto& [key, part] : parts) {
      if (!Holds(part, terms_.own, input)) Reject(path / key, "is broken by the task's own inputs");
    }
  }

 private:
  void NoteSize(const Path& path, const std::string& name, int64_t size) {
    if (name.empty() || (!SizeOf(name, {}) && std::isdigit(name[0]) != 0) || name[0] == '-')
      Reject(path, "has \"", name, "\", which is neither a size nor a name");
    if (!SizeOf(name, {})) {
      terms_.own.emplace(name, size);
      terms_.used.axes.try_emplace(name);
    }
    if (const int64_t known = SizeOf(name, terms_.own).value(); known != size)
      Reject(path, "has ", name, " where the task's own inputs have ", size, ", not ", known);
  }

  static void AddString(const Path& path, Term& term, bool named) {
    term.used = {.domain = term.declared.domain, .choices = term.declared.choices};
    if (named && term.used != term.declared) Reject(path, "is a string, which may have choices");
    if (!term.used.choices.empty() && std::ranges::count(term.used.choices, term.leaf.text) == 0)
      Reject(path / "choices", "lacks \"", term.leaf.text, "\", which the task passes");
  }

  void AddNumber(const Path& path, Term& term, bool named) {
    const Argument& rules = term.declared;
    const double number = term.leaf.number;
    for (const auto& [key, given] : {std::pair("shape", !rules.shape.empty()),
                                     {"index_into", !rules.index_into.empty()},
                                     {"length_of", !rules.length_of.empty()},
                                     {"within", !rules.within.empty()},
                                     {"output", rules.output.has_value()}}) {
      if (named && given)
        Reject(path / key, "is for a tensor. A number may have values, range or axis");
    }
    if (named && !Holds({.domain = rules.domain}, {}, at::empty({1}, at::kDouble).fill_(number)))
      Reject(path / "domain", "rules out ", number, ", which the task passes");
    if (!rules.values.empty() && std::ranges::find(rules.values, number) == rules.values.end())
      Reject(path / "values", "lacks ", number, ", which the task passes");
    if (!rules.range.empty() && (number < rules.range[0] || number > rules.range[1]))
      Reject(path / "range", "rules out ", number, ", which the task passes");
    if (!rules.axis.empty()) NoteSize(path / "axis", rules.axis, std::llround(number));
    term.used = {
        .domain = rules.domain, .range = rules.range, .values = rules.values, .axis = rules.axis};
  }

  void AddTensor(const Path& path, Term& term, const at::Tensor& input) {
    const Argument& rules = term.declared;
    if (!rules.values.empty()) Reject(path / "values", "is for a number, not a tensor");
    if (!rules.axis.empty()) Reject(path / "axis", "is for a number, not a tensor");
    if (!rules.shape.empty() && std::ssize(rules.shape) != input.dim())
      Reject(path / "shape", "has ", rules.shape.size(), " axes, but the task draws ",
             input.sizes());
    for (int64_t i = 0; i < std::ssize(rules.shape); ++i)
      NoteSize(path / "shape", rules.shape[i], input.size(i));
    for (std::string& name : term.used.dtypes) {
      const auto dtype = c10::getStringToDtypeMap().find(name);
      if (dtype == c10::getStringToDtypeMap().end())
        Reject(path / "dtypes", "has \"", name, "\", which is no dtype of PyTorch's");
      name = DtypeName(dtype->second);
    }
    const std::string own = DtypeName(input.scalar_type());
    if (!rules.dtypes.empty() && std::ranges::count(term.used.dtypes, own) == 0)
      Reject(path / "dtypes", "lacks ", own, ", which the task's own inputs have");
    if (rules.layout == "contiguous" && !input.is_contiguous())
      Reject(path / "layout", "is broken by the task's own inputs");
  }

  Terms& terms_;
};

}  // namespace

Terms Bind(Declaration task, const Arguments& constructor, const Arguments& inputs) {
  Terms terms{.task = std::move(task)};
  const Contract& declared = terms.task.contract;
  terms.used = declared;
  terms.used.inputs.clear();
  terms.used.constructor.clear();
  if (!terms.task.workloads.empty()) terms.own = terms.task.workloads.front().sizes;
  for (const std::string& mode : declared.modes) RequireOneOf({"modes"}, mode, {"train", "eval"});
  RequireOneOf({"ties"}, declared.ties, {"first", "any"});
  RequireOneOf({"rounds_to"}, declared.rounds_to, {"float16", "bfloat16"});
  for (const auto& [name, axis] : declared.axes) CheckLimits({"axes", name}, axis);

  Binder binder(terms);
  binder.Add("inputs", inputs, LeavesOf(inputs, terms.task.input_names, "input"), declared.inputs,
             terms.numbers);
  binder.Add("constructor", constructor,
             LeavesOf(constructor, terms.task.constructor_names, "argument"), declared.constructor,
             terms.constructor);
  binder.CheckAxes();
  for (const Term& term : terms.tensors) binder.CheckValues(term, inputs.tensors[term.leaf.index]);
  return terms;
}

}  // namespace assay::verify
