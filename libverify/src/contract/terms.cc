#include "contract/terms.h"

#include "contract/domain.h"

namespace assay::verify {
namespace {

std::set<std::string> KeysSetIn(const auto& message) {
  std::set<std::string> keys;
  message.ForEachField(message, [&]<typename Field>(const char* key, const Field& field) {
    if (field != Field{}) keys.insert(key);
  });
  return keys;
}

void ListInferred(const std::string& path, const auto& used, const auto& declared, Report& report) {
  const std::set<std::string> given = KeysSetIn(declared);
  for (const std::string& key : KeysSetIn(used)) {
    if (!given.contains(key)) report.inferred.push_back(path + key);
  }
}

void InferForTensor(Argument& used, const at::Tensor& input) {
  if (used.dtypes.empty()) {
    used.dtypes = {DtypeName(input.scalar_type())};
    for (const at::ScalarType dtype : {at::kFloat, at::kHalf, at::kBFloat16}) {
      if (IsVariable(input) && dtype != input.scalar_type())
        used.dtypes.push_back(DtypeName(dtype));
    }
  }
  if (used.layout.empty()) used.layout = "any";
  if (IsVariable(input) && !used.finite)
    used.finite = !used.range.empty() || (!used.domain.empty() && used.domain != kAsDrawn);
}

// The declared dtypes of one input also hold for those that the task draws in the same dtype.
void ShareDeclaredDtypes(Terms& terms, const Arguments& inputs) {
  const auto dtype = [&](const Term& term) { return inputs.tensors[term.leaf.index].dtype(); };
  for (Term& term : terms.tensors) {
    for (const Term& other : terms.tensors) {
      if (!term.declared.dtypes.empty() || other.declared.dtypes.empty() ||
          !IsVariable(inputs.tensors[other.leaf.index])) {
        continue;
      }
      if (dtype(term) == dtype(other)) {
        term.used.dtypes = other.declared.dtypes;
        break;
      }
      term.used.dtypes.resize(1);
    }
  }
}

// A float that is the same in every draw is also tried at another value.
void InferForFloats(std::vector<Term>& numbers, const std::function<Arguments()>& draw_again) {
  constexpr int kDraws = 10;
  std::vector<Term*> constants;
  for (Term& term : numbers) {
    if (term.leaf.type == Leaf::Type::kFloat && term.leaf.number != 0 && term.used == Argument{})
      constants.push_back(&term);
  }
  for (int draw = 0; draw < kDraws && !constants.empty(); ++draw) {
    const std::vector<Leaf> drawn = LeavesOf(draw_again(), {}, "");
    std::erase_if(constants, [&](const Term* term) {
      const auto same = std::ranges::find(drawn, term->leaf.pointer, &Leaf::pointer);
      return same == drawn.end() || same->number != term->leaf.number;
    });
  }
  for (Term* term : constants)
    term->used.values = {term->leaf.number, term->leaf.number * kOtherScalar};
}

}  // namespace

const Term& Terms::OfTensor(size_t index) const {
  static const Term unknown;
  return index < tensors.size() ? tensors[index] : unknown;
}

bool Terms::Declares(const std::string& axis) const {
  return task.contract.axes.contains(axis) ||
         std::ranges::any_of(constructor, [&](const Term& number) {
           return number.used.axis == axis &&
                  (!number.used.values.empty() || !number.used.range.empty());
         });
}

Report Terms::Summary() const {
  Report report{.contract = used};
  Contract wholes = used;
  wholes.axes.clear();
  ListInferred("", wholes, task.contract, report);
  for (const auto& [name, axis] : used.axes) {
    if (!Declares(name)) report.inferred.push_back("axes." + name);
  }
  for (const auto* group : {&tensors, &numbers, &constructor}) {
    const bool built = group == &constructor;
    for (const Term& term : *group) {
      if (term.used == Argument{}) continue;
      (built ? report.contract->constructor : report.contract->inputs)[term.leaf.name] = term.used;
      ListInferred((built ? "constructor." : "inputs.") + term.leaf.name + ".", term.used,
                   term.declared, report);
    }
  }
  return report;
}

void InferFromDraws(Terms& terms, const Arguments& inputs,
                    const std::function<Arguments()>& draw_again) {
  for (Term& term : terms.tensors) {
    const size_t i = term.leaf.index;
    InferForTensor(term.used, inputs.tensors[i]);
    if (!term.used.domain.empty() || !term.MayVary()) continue;
    const std::string form = FormOf(inputs.tensors[i]);
    // A lone input that is sorted is only a range of values to try.
    if (form.empty() || (form == "sorted" && inputs.tensors.size() == 1)) continue;
    // What one draw has by chance is no part of the contract.
    const std::vector<at::Tensor> again = draw_again().tensors;
    if (i < again.size() && FormOf(again[i]) == form) term.used.domain = form;
  }
  ShareDeclaredDtypes(terms, inputs);
  InferForFloats(terms.numbers, draw_again);
  terms.used.deterministic = terms.used.deterministic.value_or(true);
  terms.used.tf32 = terms.used.tf32.value_or(false);
}

void InferFromMeanings(Terms& terms, const Contract& meanings) {
  if (terms.used.ties.empty()) terms.used.ties = meanings.ties;
  for (Term& term : terms.tensors) {
    const auto found = meanings.inputs.find(std::to_string(term.leaf.index));
    if (found == meanings.inputs.end()) continue;
    // Such indices may still follow an axis that changes, which that domain would forbid.
    term.overwrites = found->second.domain == kAsDrawn;
    Argument& used = term.used;
    if (term.overwrites || !used.domain.empty() || BoundsOf(used, terms.own) ||
        !used.within.empty() || !term.MayVary())
      continue;
    used.range = found->second.range;
    used.domain = found->second.domain;
    if (!used.ignore) used.ignore = found->second.ignore;
  }
}

}  // namespace assay::verify
