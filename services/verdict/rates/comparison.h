// What changed between two sets of verdicts.
#pragma once

#include <array>

#include "verdict/rates/rates.h"
#include "verdict/rates/side.h"

namespace assay {

struct DiffOptions {
  // OLD and NEW, NEW alone, or neither. Labels then find the rest.
  std::vector<std::string> sources;
  bool rates = false;
  // The most often that `rates` may find a regression where there is none.
  double alpha = 0.01;
  double slower_percent = 10;
};

// One id's verdicts. Either is absent if that side lacks the id.
struct Change {
  std::optional<v1::Verdict> before;
  std::optional<v1::Verdict> after;

  [[nodiscard]] const v1::Verdict& latest() const { return after ? *after : before.value(); }
  // Which texts changed: "candidate", "task", "both" or "neither". Empty if that is unknown.
  [[nodiscard]] std::string Edited() const;
};

// Where one id is on each side, or -1.
struct Match {
  int64_t before = -1;
  int64_t after = -1;
  bool had_passed = false;
};

struct Changes {
  // From pass to fail.
  std::vector<Match> newly_failing;
  std::vector<Match> fixed;
  // Now neither pass nor fail, whatever they were.
  std::vector<Match> undecided;
  std::vector<Match> newly_decided;
  std::vector<Match> slower;
  std::vector<Match> added;
  std::vector<Match> removed;
  // How many of `undecided` and `removed` had passed. They come first in those lists.
  int64_t lost_passes = 0;
};

// With their names in JSON.
inline constexpr auto kListsOfChanges =
    std::to_array<std::pair<const char*, std::vector<Match> Changes::*>>(
        {{"newly_failing", &Changes::newly_failing},
         {"fixed", &Changes::fixed},
         {"undecided", &Changes::undecided},
         {"newly_decided", &Changes::newly_decided},
         {"slower", &Changes::slower},
         {"added", &Changes::added},
         {"removed", &Changes::removed}});

// It points into its sides.
struct Comparison {
  // Null on the first night.
  const Side* before = nullptr;
  const Side* after = nullptr;
  std::vector<Difference> differences;
  // They hold none of the user's text.
  std::vector<std::string> warnings;
  // Empty if there are rates.
  Changes changes;
  std::optional<Rates> rates;
  // A side lacks verdicts or was cancelled, or the new one has nothing to go by.
  bool incomplete = false;

  [[nodiscard]] int64_t CountRegressions() const {
    return rates ? rates->CountRegressions()
                 : std::ssize(changes.newly_failing) + changes.lost_passes;
  }
  [[nodiscard]] Change ChangeAt(const Match& match) const;
  [[nodiscard]] bool IsClean() const { return !incomplete && CountRegressions() == 0; }
};

Comparison Compare(const Side* before, const Side& after, const DiffOptions& options);

// Call it before the changes are listed.
void FetchListed(const Changes& changes, Side& before, Side& after);

void WriteAsJson(const Comparison& comparison, const Sink& sink);

}  // namespace assay
