#include "contract/axes.h"

#include <charconv>

#include "assay/verify/local_kernel.h"

namespace assay::verify {
namespace {

// The least and the greatest multiple within the limits.
std::pair<int64_t, int64_t> EndsOf(const Axis& axis) {
  const int64_t unit = axis.multiple_of.value_or(1);
  return {(axis.min.value_or(1) + unit - 1) / unit * unit,
          axis.max.value_or(std::numeric_limits<int64_t>::max()) / unit * unit};
}

}  // namespace

const char* KeyAgainst(const Axis& axis, int64_t size) {
  if (!axis.values.empty() && std::ranges::count(axis.values, size) == 0) return "values";
  if (size % axis.multiple_of.value_or(1) != 0) return "multiple_of";
  if (size < axis.min.value_or(0)) return "min";
  return size > axis.max.value_or(size) ? "max" : nullptr;
}

std::optional<int64_t> SizeOf(const std::string& name, const Sizes& sizes) {
  if (sizes.contains(name)) return sizes.at(name);
  int64_t size = 0;
  const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), size);
  return error == std::errc() && *end == 0 ? std::optional(size) : std::nullopt;
}

Sizes Derived(const Terms& terms, Sizes sizes) {
  std::vector<std::string> pending;
  for (const auto& [name, axis] : terms.used.axes) {
    if (axis.expression.empty()) continue;
    pending.push_back(name);
    sizes.erase(name);
  }
  const auto work_out = [&](const std::string& name) {
    try {
      sizes.emplace(name, terms.task.evaluate(terms.used.axes.at(name).expression, sizes));
      return true;
    } catch (const ModuleError&) {
      return false;  // It may need one that is still pending.
    }
  };
  while (terms.task.evaluate && std::erase_if(pending, work_out) > 0) {
  }
  return sizes;
}

std::string NewAxisName(const Terms& terms, std::string words) {
  std::erase_if(words, [](char letter) { return letter == ']' || letter == '\''; });
  std::ranges::replace(words, '[', '_');
  while (terms.own.contains(words)) words += '_';
  return words;
}

Axes::Axes(std::shared_ptr<const Terms> terms, const Call& call)
    : terms_(std::move(terms)), sizes_(terms_->own) {
  for (const Term& number : terms_->constructor) {
    if (IsWidth(number.used.axis))
      sizes_[number.used.axis] = std::llround(NumberIn(call.setup.constructor, number.leaf));
  }
  std::multimap<int64_t, std::string> by_depth;
  for (size_t i = 0; i < call.inputs.tensors.size(); ++i) {
    const std::vector<std::string>& shape = terms_->OfTensor(i).used.shape;
    const at::Tensor& input = call.inputs.tensors[i];
    for (int64_t axis = 0; std::ssize(shape) == input.dim() && axis < input.dim(); ++axis) {
      if (!sizes_.contains(shape[axis])) continue;
      sizes_[shape[axis]] = input.size(axis);
      by_depth.emplace(input.dim() - axis, shape[axis]);
    }
  }
  for (const auto& [name, axis] : terms_->used.axes) by_depth.emplace(INT64_MAX, name);
  for (const auto& [depth, name] : by_depth) {
    const auto axis = terms_->used.axes.find(name);
    if (axis == terms_->used.axes.end() || std::ranges::count(free_, name) > 0) continue;
    const auto [least, greatest] = EndsOf(axis->second);
    if (axis->second.expression.empty() && axis->second.values.size() != 1 && least < greatest)
      free_.push_back(name);
  }
}

std::string Axes::Outermost() const {
  for (const Term& term : terms_->tensors) {
    const auto found = std::ranges::find_first_of(term.used.shape, free_);
    if (found != term.used.shape.end()) return *found;
  }
  return "";
}

bool Axes::IsWidth(const std::string& name) const {
  const auto has_it = [&](const Term& term) {
    return std::ranges::count(term.used.shape, name) > 0;
  };
  const auto is_it = [&](const Term& number) { return number.used.axis == name; };
  return !name.empty() && std::ranges::any_of(terms_->constructor, is_it) &&
         std::ranges::none_of(terms_->tensors, has_it);
}

bool Axes::IsInnermost(const std::string& name) const {
  return std::ranges::any_of(terms_->tensors, [&](const Term& term) {
    return !term.used.shape.empty() && term.used.shape.back() == name;
  });
}

Sizes Axes::Toward(const std::string& name, int64_t size) const {
  const Axis& axis = terms_->used.axes.at(name);
  const int64_t now = sizes_.at(name);
  if (size == now) return {};
  const int64_t unit = axis.multiple_of.value_or(1);
  const auto [least, greatest] = EndsOf(axis);
  std::vector<int64_t> allowed = axis.values;
  if (allowed.empty())
    allowed = {std::clamp((size + (size > now ? unit - 1 : 0)) / unit * unit, least, greatest)};
  std::erase_if(allowed, [&](int64_t other) { return size > now ? other <= now : other >= now; });
  if (allowed.empty()) return {};
  return {
      {name, std::ranges::min(allowed, {}, [&](int64_t other) { return std::abs(other - size); })}};
}

Sizes Axes::One(const std::string& name, const Change& change) const {
  if (name.empty()) return {};
  const int64_t unit = terms_->used.axes.at(name).multiple_of.value_or(1);
  return Toward(name, change(sizes_.at(name) / unit) * unit);
}

Sizes Axes::Each(const Change& change) const {
  Sizes changes;
  for (const std::string& name : free_) {
    if (!IsWidth(name)) changes.merge(One(name, change));
  }
  return changes;
}

std::set<int64_t> Axes::Listed(const std::string& name) const {
  const Axis& axis = terms_->used.axes.at(name);
  std::set<int64_t> listed(axis.values.begin(), axis.values.end());
  if (axis.values.empty() && axis.min) listed.insert(EndsOf(axis).first);
  if (axis.values.empty() && axis.max) listed.insert(EndsOf(axis).second);
  listed.erase(sizes_.at(name));
  return listed;
}

std::string Axes::NameOf(const Sizes& change) const {
  if (change.empty()) return "";
  const auto& [name, size] = *change.begin();
  const int64_t now = sizes_.at(name);
  const bool alone =
      std::ranges::count_if(free_, [&](const auto& axis) { return sizes_.at(axis) == now; }) < 2;
  return c10::str("size-", now, "-to-", size, alone ? "" : "-of-" + name);
}

}  // namespace assay::verify
