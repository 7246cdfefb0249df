#include "timing/rounds.h"

#include <c10/util/StringUtil.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace assay::verify {
namespace {

constexpr int kWarmUps = 2;
constexpr int kTrialRounds = 2;
constexpr int kTimedRounds = 5;
constexpr int kIdleRounds = 9;
constexpr int kMostIdleTries = 3;
constexpr double kRoundSeconds = 0.02;
constexpr double kQuickRoundSeconds = 0.01;
constexpr std::chrono::milliseconds kLongestSpell{500};
// The calls must add this much to a round, in seconds and in spreads of the idle rounds.
constexpr double kLeastSeconds = 3e-4;
constexpr double kLeastSpreads = 5;

double QuantileOf(const std::vector<double>& sorted, double share) {
  const double place = share * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(place);
  return std::lerp(sorted[below], sorted[std::min(below + 1, sorted.size() - 1)],
                   place - static_cast<double>(below));
}

Overhead TimeOverhead(const TakeRounds& take, int calls) {
  std::vector<double> idle = take(Round::Kind::kIdle, calls, kIdleRounds);
  std::ranges::sort(idle);
  return {calls, QuantileOf(idle, 0.5), QuantileOf(idle, 0.75) - QuantileOf(idle, 0.25)};
}

// Each call adds the same copies and words to a round, so it lies on a line between two others.
Overhead OverheadOf(int calls, const std::vector<Overhead>& known) {
  const auto above = std::ranges::lower_bound(known, calls, {}, &Overhead::calls);
  if (above->calls == calls) return *above;
  const Overhead& below = *std::prev(above);
  const double share = static_cast<double>(calls - below.calls) / (above->calls - below.calls);
  return {calls, std::lerp(below.seconds, above->seconds, share),
          std::lerp(below.spread, above->spread, share)};
}

}  // namespace

Lap Spells::Time(const Round& round) {
  if (since_ && std::chrono::steady_clock::now() - *since_ > kLongestSpell) End();
  if (!since_) {
    kernel_.BeginAlone();
    since_ = std::chrono::steady_clock::now();
  }
  return kernel_.Time(round);
}

void Spells::End() {
  if (std::exchange(since_, std::nullopt)) kernel_.EndAlone();
}

Laps TimeRounds(const TakeRounds& take, int most_calls) {
  const auto calls_to_fill_a_round = [](double one_call, int most) {
    const double calls = std::max(std::min<double>(kRoundSeconds / one_call, kMostCalls),
                                  kQuickRoundSeconds / one_call);
    return static_cast<int>(std::clamp<double>(calls, 1, most));
  };
  const double lone = std::ranges::min(take(Round::Kind::kWarmUp, 1, kWarmUps));
  int calls = calls_to_fill_a_round(lone, std::min(most_calls, kMostTrialCalls));
  if (calls > 1 && calls < most_calls) {
    // A lone call's time is mostly the round's own cost. Too few calls would each bear a large
    // share of the first launch's delay, which an idle round does not have.
    const double added = std::ranges::min(take(Round::Kind::kTimed, calls, kTrialRounds)) - lone;
    calls = added > 0 ? calls_to_fill_a_round(added / (calls - 1), most_calls) : most_calls;
  }
  // The first allocates what the others reuse.
  std::vector<double> seconds = take(Round::Kind::kTimed, calls, 1 + kTimedRounds);
  seconds.erase(seconds.begin());
  std::ranges::sort(seconds);
  return {calls, seconds};
}

Baseline TimeBaseline(const TakeRounds& take, int most_calls, int calls_to_cover) {
  const Laps own = TimeRounds(take, most_calls);
  Overhead usual = TimeOverhead(take, own.calls);
  for (int tries = 1;
       tries < kMostIdleTries && kLeastSpreads * usual.spread > own.seconds.front() - usual.seconds;
       ++tries)
    usual = TimeOverhead(take, own.calls);
  Baseline baseline{.overheads = {usual}};
  baseline.reference = LessOverhead(own, baseline, "the reference");
  const auto add = [&](int calls, auto place) {
    take(Round::Kind::kTimed, calls, 1);
    baseline.overheads.insert(place, TimeOverhead(take, calls));
  };
  if (own.calls > 1) add(1, baseline.overheads.begin());
  if (calls_to_cover > own.calls) add(calls_to_cover, baseline.overheads.end());
  return baseline;
}

CallTime LessOverhead(const Laps& laps, const Baseline& baseline, const char* who) {
  const auto [calls, overhead, spread] = OverheadOf(laps.calls, baseline.overheads);
  const double added = laps.seconds.front() - overhead;
  if (const double needed = std::max(kLeastSeconds, kLeastSpreads * spread); added < needed) {
    const auto microseconds = [](double seconds) { return std::lround(seconds * 1e6); };
    throw Unmeasured{
        c10::str(who, " is too quick to tell from the cost of timing it: a round of ", calls,
                 " added ", microseconds(added), " microseconds, not ", microseconds(needed),
                 " or more", needed > kLeastSeconds ? ", since rounds vary" : ""),
        std::nullopt, std::max(needed, QuantileOf(laps.seconds, 0.5) - overhead) / calls};
  }
  CallTime time{.calls_a_round = calls};
  for (const double seconds : laps.seconds) time.rounds.push_back((seconds - overhead) / calls);
  return time;
}

double CallTime::Quantile(double share) const { return QuantileOf(rounds, share); }

plain::Timing Speed::Summary() const {
  const auto summary = [](const CallTime& time) {
    const auto count = static_cast<int>(time.rounds.size());
    const double mean = std::reduce(time.rounds.begin(), time.rounds.end()) / count;
    double squares = 0;
    for (const double seconds : time.rounds) squares += (seconds - mean) * (seconds - mean);
    return plain::CallTime{.median = time.Quantile(0.5),
                           .mean = mean,
                           .deviation = std::sqrt(squares / (count - 1)),
                           .least = time.rounds.front(),
                           .most = time.rounds.back(),
                           .rounds = count,
                           .calls_a_round = time.calls_a_round};
  };
  return {.speedup = reference.Quantile(0.5) / candidate.Quantile(0.5),
          .speedup_low = reference.Quantile(0.25) / candidate.Quantile(0.75),
          .speedup_high = reference.Quantile(0.75) / candidate.Quantile(0.25),
          .candidate = summary(candidate),
          .reference = summary(reference)};
}

}  // namespace assay::verify
