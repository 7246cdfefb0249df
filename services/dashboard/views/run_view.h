// What the page of a training run shows.
#pragma once

#include "dashboard/views/json.h"
#include "store/runs.h"
#include "verdict/check_titles.h"

namespace assay::dashboard {

inline Json RunsView(const std::vector<store::TrainingRun>& runs) {
  Json listed = Json::array();
  for (const auto& [name, by_step] : runs)
    listed.push_back({{"name", name}, {"by", by_step ? "step" : "time"}});
  Json titles;
  for (const KnownCheck& check : kKnownChecks) titles[std::string(check.id)] = TitleOf(check.id);
  return {{"runs", listed}, {"titles", titles}};
}

inline Json RunPartView(const store::RunPart& part) {
  Json points = Json::array();
  for (const auto& [place, point] : part.points) {
    Json counts = point.failures;
    counts["pass"] = point.passes;
    counts["decoy"] = point.decoys;
    counts["rewarded"] = point.rewarded;
    counts["masked"] = point.verdicts - point.rewarded;
    Json& json = points.emplace_back();
    json["place"] = place ? Json(*place) : Json();
    json["first"] = point.first;
    json["last"] = point.last;
    json["verdicts"] = point.verdicts;
    json["reward_sum"] = point.reward_sum;
    json["counts"] = std::move(counts);
  }
  return {{"points", std::move(points)}, {"next", part.next}, {"finished", part.is_finished}};
}

inline Json RunKernelsView(const std::vector<store::RunKernel>& kernels) {
  Json rows = Json::array();
  for (const store::RunKernel& kernel : kernels) {
    rows.push_back({{"batch", kernel.batch_id},
                    {"place", kernel.place},
                    {"id", kernel.id},
                    {"outcome", kernel.outcome},
                    {"reward", kernel.reward ? Json(*kernel.reward) : Json()},
                    {"reason", kernel.reason}});
  }
  return {{"rows", rows}};
}

}  // namespace assay::dashboard
