// Each runs a real coordinator, and prints what it found. They throw ServiceError on a fault.
#pragma once

#include <chrono>

#include "load/originals.h"

namespace assay::load {

struct Run {
  int kernels = 0;
  int workers = 200;
  bool keep_judges = true;
  // Each is submitted when the one before has all its verdicts.
  int batches = 1;
  // Connections that crowd the HTTP port meanwhile.
  int flood = 0;
  // A new file that is kept, or empty.
  std::string database;
};

// rate.cc: how many verdicts a second are stored, which it returns, in how much memory and disk.
inline constexpr const char* kRateHeading =
    "  Kernels  Verdicts/s  Slowest tenth  Wall time      CPU  Submitting  Peak MB  Verdict B"
    "  Stored B\n";
double MeasureRate(const Run& run, const Originals& originals);

// step.cc: how long a trainer's step waits behind another token's queue.
void MeasureStep(int queued, double job_seconds, const Originals& originals);

// kills.cc: whether each pair gets one verdict. It must be called before any thread is started.
void SurviveKills(int kills, uint64_t seed, const Originals& originals);

using Clock = std::chrono::steady_clock;

inline double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

}  // namespace assay::load
