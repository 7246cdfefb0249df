#include "contract/leaves.h"

#include <nlohmann/json.hpp>

namespace assay::verify {
namespace {

using nlohmann::json;

// assay_runner/calls/arguments.py writes the outline.
void GatherLeaves(const json& outline, const json::json_pointer& place, const std::string& name,
                  std::vector<Leaf>& leaves) {
  const json& value = outline.at(place);
  if (value.is_boolean()) {
    leaves.push_back({name, Leaf::Type::kBoolean, 0, place.to_string(), value ? 1.0 : 0.0});
  } else if (value.is_number()) {
    const auto type = value.is_number_float() ? Leaf::Type::kFloat : Leaf::Type::kInteger;
    leaves.push_back({name, type, 0, place.to_string(), value});
  } else if (value.is_string()) {
    leaves.push_back({name, Leaf::Type::kString, 0, place.to_string(), 0, value});
  } else if (value.is_array()) {
    for (size_t i = 0; i < value.size(); ++i)
      GatherLeaves(outline, place / i, c10::str(name, '[', i, ']'), leaves);
  } else if (value.contains("tensor")) {
    leaves.push_back({.name = name, .index = std::stoul(value["tensor"].get<std::string>())});
  } else if (value.contains("tuple")) {
    GatherLeaves(outline, place / "tuple", name, leaves);
  } else if (value.contains("dict") || value.contains("keywords")) {
    const std::string& tag = value.begin().key();
    for (size_t i = 0; i < value[tag].size(); ++i) {
      const json& key = value[tag][i][0];
      const std::string text = key.is_string() ? "'" + key.get<std::string>() + "'" : key.dump();
      GatherLeaves(outline, place / tag / i / 1,
                   tag == "dict" ? c10::str(name, '[', text, ']') : key.get<std::string>(), leaves);
    }
  }
}

void SetLeaf(Arguments& arguments, const Leaf& leaf, const json& value) {
  json outline = json::parse(arguments.structure);
  const json::json_pointer place(leaf.pointer);
  // Equal text means the same live module.
  if (outline.contains(place) && std::exchange(outline[place], value) != value)
    arguments.structure = outline.dump();
}

}  // namespace

std::vector<Leaf> LeavesOf(const Arguments& arguments, const std::vector<std::string>& names,
                           const std::string& stem) {
  const auto name = [&](size_t i) { return i < names.size() ? names[i] : c10::str(stem, i); };
  const json outline = json::parse(arguments.structure);
  std::vector<Leaf> leaves;
  for (size_t i = 0; i < outline.size(); ++i)
    GatherLeaves(outline, json::json_pointer() / i, name(i), leaves);
  // A task in C++ may give its tensors with no outline.
  for (size_t i = std::ranges::count(leaves, Leaf::Type::kTensor, &Leaf::type);
       i < arguments.tensors.size(); ++i) {
    leaves.push_back({.name = name(outline.size() + i), .index = i});
  }
  return leaves;
}

double NumberIn(const Arguments& arguments, const Leaf& leaf) {
  const json outline = json::parse(arguments.structure);
  const json::json_pointer place(leaf.pointer);
  return outline.contains(place) ? outline[place].get<double>() : leaf.number;
}

void SetNumber(Arguments& arguments, const Leaf& leaf, double value) {
  json number = value;
  if (leaf.type == Leaf::Type::kBoolean) number = value != 0;
  if (leaf.type == Leaf::Type::kInteger && value == std::round(value)) number = std::llround(value);
  SetLeaf(arguments, leaf, number);
}

void SetString(Arguments& arguments, const Leaf& leaf, const std::string& text) {
  SetLeaf(arguments, leaf, text);
}

}  // namespace assay::verify
