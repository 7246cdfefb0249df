// What the forward scan and the reverse one share.
//
// A block carries 64 value channels of one head's state through a span. It holds the state
// transposed, so that every left operand comes from the accumulator before it and never passes
// through shared memory. One group multiplies, and the other fetches and stores around it.
#pragma once

#include <algorithm>

#include "chunk/carried_state.cuh"

namespace assay::gdn {

// Runs a Pass, which has a Stage with Fetch and Store, kReverse, kMostStages, Step and Finish. A
// step leaves its results in its stage, and each thread stores the pieces that it will fetch next.
//
// A step reads shared memory first, since later reads queue behind the other group's transfers.
template <typename Pass>
struct Scan {
  using Stage = typename Pass::Stage;
  using Place = SpanPlace<typename Pass::Kind, Pass::kReverse>;
  static constexpr int kThreads = 2 * kGroupThreads;
  static constexpr int kBlocksPerSm = 1;
  static constexpr int kStages =
      std::min<int>(Pass::kMostStages, kMostSharedBytes / (sizeof(Stage) + 2048));

  struct Shared {
    Stage stages[kStages];
    Factors factors[kStages];
    CoresShared cores;
  };

  static constexpr GDN_ANYWHERE int TurnsOf(const Problem& problem) {
    return problem.spans - (problem.summarizes ? 1 : 0);
  }

  static GDN_DEVICE void Run(const Problem& problem, Shared& shared) {
    const Place place(problem, TurnsOf(problem), TilesFor(problem.value_dim));
    if (Group() == 0) {
      Multiply(problem, place, shared);
    } else {
      Move(problem, place, shared);
    }
  }

  // The stage for this step is ready, and the step before has ended. A lone stage is ready
  // only at a second meeting.
  static GDN_DEVICE void Meet() { ptx::SyncAt(kScanBarrier, kThreads); }

  static GDN_DEVICE void Multiply(const Problem& problem, const Place& place, Shared& shared) {
    ScanCores<typename Pass::Kind> cores(shared.cores);
    Pass pass(cores, problem, place);
    GDN_ROLLED
    for (int step = 0; step < place.steps; ++step) {
      Meet();
      if (kStages == 1) Meet();
      pass.Step(shared.stages[step % kStages], shared.factors[step % kStages]);
    }
    Meet();
    pass.Finish();
  }

  static GDN_DEVICE void Move(const Problem& problem, const Place& place, Shared& shared) {
    GDN_ROLLED
    for (int step = 1 - kStages; step <= place.steps; ++step) {
      if (step >= 0) {
        if constexpr (kStages > 1) FinishFetching<kStages - 2>();
        Meet();
      }
      const int ahead = step + kStages - 1;
      Stage& stage = shared.stages[ahead % kStages];
      if (step > 0 && !problem.summarizes)
        stage.Store(problem, place.At(step - 1), place.part * kChunk);
      if (ahead < place.steps) {
        const Chunk chunk = place.At(ahead);
        stage.Fetch(problem, chunk, place.part * kChunk);
        FetchWhole<kGroupThreads>(shared.factors[ahead % kStages], problem.factors[chunk.index()]);
      }
      ptx::CommitCopies();
      if (kStages == 1 && step < place.steps) {
        FinishFetching();
        Meet();
      }
    }
  }
};

}  // namespace assay::gdn
