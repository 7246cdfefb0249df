#include <nlohmann/json.hpp>

#include "verdict/policy.h"
#include "verdict/rates/comparison.h"
#include "verdict/views/verdict_json.h"

namespace assay {
namespace {

using Json = nlohmann::ordered_json;

Json Figures(const Side* side) {
  if (side == nullptr) return nullptr;
  Json json{{"source", side->origin}, {"labels", side->labels}, {"kernels", side->size}};
  for (const auto& [outcome, count] : side->outcomes) json["outcomes"][ShortName(outcome)] = count;
  return json;
}

Json Figures(const std::optional<v1::Verdict>& verdict) {
  if (!verdict) return nullptr;
  return {{"outcome", ShortName(verdict->outcome())},
          {"checks", FailedChecks(*verdict)},
          {"reason", ReasonOf(*verdict)},
          {"timing", verdict->has_timing() ? AsJson(verdict->timing()) : Json()}};
}

Json Figures(const Change& change) {
  const std::string edited = change.Edited();
  return {{"id", change.latest().id()},
          {"edited", edited.empty() ? Json() : Json(edited)},
          {"old", Figures(change.before)},
          {"new", Figures(change.after)}};
}

Json Figures(const Difference& difference) {
  return {{"what", difference.what}, {"old", difference.before}, {"new", difference.after}};
}

Json Figures(const Rate& rate) {
  return {{"name", rate.name},
          {"old", {{"count", rate.before.count}, {"of", rate.before.of}}},
          {"new", {{"count", rate.after.count}, {"of", rate.after.of}}},
          {"p", rate.p},
          {"regressed", rate.regressed}};
}

template <typename Item>
Json Figures(const std::vector<Item>& items) {
  Json json = Json::array();
  for (const Item& item : items) json.push_back(Figures(item));
  return json;
}

}  // namespace

void WriteAsJson(const Comparison& comparison, const Sink& sink) {
  const char* lead = "{";
  const auto start = [&](const char* name) {
    sink(std::exchange(lead, ",") + std::string("\n  \"") + name + "\": ");
  };
  const auto member = [&](const char* name, const Json& value) {
    start(name);
    sink(IndentedJson(value, 2, 1));
  };
  const auto list = [&](const char* name, const std::vector<Match>& matches) {
    start(name);
    for (const Match& match : matches) {
      sink(&match == matches.data() ? "[\n    " : ",\n    ");
      sink(IndentedJson(Figures(comparison.ChangeAt(match)), 2, 2));
    }
    sink(matches.empty() ? "[]" : "\n  ]");
  };
  const Changes& changes = comparison.changes;
  member("regressed", !comparison.IsClean());
  member("incomplete", comparison.incomplete);
  member("old", Figures(comparison.before));
  member("new", Figures(comparison.after));
  member("differences", Figures(comparison.differences));
  member("warnings", comparison.warnings);
  for (const auto& [name, matches] : kListsOfChanges) list(name, changes.*matches);
  member("lost_passes", changes.lost_passes);
  const std::optional<Rates>& rates = comparison.rates;
  member("rates", rates ? Json{{"alpha", rates->alpha},
                               {"overall", Figures(rates->overall)},
                               {"undecided", Figures(rates->undecided)},
                               {"checks", Figures(rates->checks)},
                               {"tasks", Figures(rates->tasks)}}
                        : Json());
  sink("\n}\n");
}

}  // namespace assay
