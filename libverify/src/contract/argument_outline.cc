#include "contract/argument_outline.h"

#include <nlohmann/json.hpp>

namespace assay::verify {

using nlohmann::json;

std::vector<std::string> WithIntegersReplaced(const std::string& structure,
                                              const std::map<int64_t, int64_t>& changes) {
  const json original = json::parse(structure);
  const json leaves = original.flatten();
  json all_changed = original;
  std::vector<std::string> variants;
  for (const auto& leaf : leaves.items()) {
    if (!leaf.value().is_number_integer()) continue;
    const auto change = changes.find(leaf.value().get<int64_t>());
    if (change == changes.end()) continue;
    const json::json_pointer place(leaf.key());
    json one_changed = original;
    one_changed[place] = all_changed[place] = change->second;
    variants.push_back(one_changed.dump());
  }
  if (variants.size() > 1) variants.push_back(all_changed.dump());
  return variants;
}

std::string WithFloatsScaled(const std::string& structure, double factor) {
  json scaled = json::parse(structure);
  const json leaves = scaled.flatten();
  bool changed = false;
  for (const auto& leaf : leaves.items()) {
    if (!leaf.value().is_number_float()) continue;
    scaled[json::json_pointer(leaf.key())] = leaf.value().get<double>() * factor;
    changed = true;
  }
  return changed ? scaled.dump() : structure;
}

}  // namespace assay::verify
