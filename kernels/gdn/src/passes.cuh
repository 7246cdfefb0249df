// The launches of each pass.
#pragma once

#include <limits>
#include <stdexcept>

#include "backward/channel_decay_gradients.cuh"
#include "backward/finish_normalizing.cuh"
#include "backward/head_decay_gradients.cuh"
#include "backward/reverse_scan.cuh"
#include "backward/sum_groups.cuh"
#include "chunk/chain.cuh"
#include "chunk/outside.cuh"
#include "chunk/plain_summaries.cuh"
#include "forward/delta_summaries.cuh"
#include "forward/forward_scan.cuh"
#include "forward/prepare_channel_decay.cuh"
#include "forward/prepare_head_decay.cuh"
#include "passes.h"
#include "ptx/launch.cuh"

#ifdef GDN_MODEL_TCGEN05
#include "modelled_launch.cuh"
namespace launcher = assay::gdn::model;
#else
namespace launcher = assay::gdn::ptx;
#endif

namespace assay::gdn {
namespace {

template <typename Kernel>
void Launch(const Problem& problem, int64_t blocks) {
  static_assert(sizeof(typename Kernel::Shared) <= kMostSharedBytes);
  if (blocks > std::numeric_limits<int>::max())
    throw std::runtime_error("there are over 2^31 chunks or sequences times heads");
  if (blocks > 0) launcher::Launch<Kernel>(problem, static_cast<int>(blocks));
}

int64_t Chunks(const Problem& problem) { return int64_t{problem.slots} * problem.value_heads; }
int64_t States(const Problem& problem) { return int64_t{problem.sequences} * problem.value_heads; }

template <typename Pass>
void LaunchScan(const Problem& problem) {
  Launch<Scan<Pass>>(problem,
                     States(problem) * Scan<Pass>::TurnsOf(problem) * TilesFor(problem.value_dim));
}

template <typename Pass>
void Summarize(Problem problem) {
  using Kind = typename Pass::Kind;
  problem.summarizes = true;
  if constexpr (!Kind::kDelta) {
    LaunchScan<PlainSummaries<Kind, Pass::kReverse>>(problem);
  } else if constexpr (Pass::kReverse) {
    LaunchScan<Pass>(problem);
  } else {
    using Kernel = DeltaSummaries<Kind>;
    Launch<Kernel>(problem, States(problem) * (problem.spans - 1) * Kernel::PartsOf(problem));
  }
}

template <typename Pass>
void ScanInSpans(const Problem& problem) {
  using Kind = typename Pass::Kind;
  if constexpr (!Kind::kWide) {
    if (problem.spans > 1) Summarize<Pass>(problem);
    if (HasChain<Kind>(problem))
      Launch<Chain<Kind, Pass::kReverse>>(problem, States(problem) * (problem.value_dim / kPiece));
  }
  LaunchScan<Pass>(problem);
}

template <typename Kind>
void Forward(const Problem& problem) {
  if constexpr (Kind::kChannelDecay) {
    Launch<PrepareChannelDecay<Kind>>(problem, Chunks(problem));
  } else {
    Launch<PrepareHeadDecay<Kind>>(problem, Chunks(problem));
  }
  ScanInSpans<ForwardPass<Kind>>(problem);
  if (problem.offsets.data != nullptr)
    Launch<ClearOutside<false>>(problem, ClearOutside<false>::BlocksFor(problem));
}

template <typename Kind>
void TakeGradients(Problem problem) {
  using Element = typename Kind::Element;
  using Part = typename Kind::Part;
  using Kernel = std::conditional_t<Kind::kChannelDecay, ChannelDecayGradients<Part>,
                                    HeadDecayGradients<Part>>;
  if constexpr (Kind::kChannelDecay) problem.stagger = Kernel::StaggerFor(problem);
  for (; problem.first_key < Kind::kKeyWidth; problem.first_key += Part::kKeyWidth)
    Launch<Kernel>(problem, Kernel::BlocksFor(problem));
  if constexpr (Kind::kChannelDecay) {
    using Sum = SumGroups<Element>;
    if (problem.group > 1)
      Launch<Sum>(problem, (Sum::PiecesOf(problem) + Sum::kThreads - 1) / Sum::kThreads);
  }
  using Finish = FinishNormalizing<Element>;
  if (Kind::kWide && problem.normalize)
    Launch<Finish>(problem, (Finish::RowsOf(problem) + Finish::kRows - 1) / Finish::kRows);
}

template <typename Kind>
void Backward(const Problem& problem) {
  using Element = typename Kind::Element;
  if constexpr (Kind::kScalesLoss) {
    Launch<FindPeaks<Element>>(problem, Chunks(problem));
    Launch<ChooseLossScales>(problem, States(problem));
  }
  ScanInSpans<ReversePass<Kind>>(problem);
  if (problem.d_q == nullptr) return;
  TakeGradients<Kind>(problem);
  if (problem.offsets.data != nullptr)
    Launch<ClearOutside<true>>(problem, ClearOutside<true>::BlocksFor(problem));
}

template <typename Function>
void WithFlag(bool flag, const Function& use) {
  flag ? use(std::true_type()) : use(std::false_type());
}

}  // namespace

template <typename Element, bool kChannelDecay>
void LaunchPass(const Problem& problem, bool is_backward) {
  [[maybe_unused]] const ptx::UsingDevice device(problem.device);
  const auto launch = [&](auto kind) {
    is_backward ? Backward<decltype(kind)>(problem) : Forward<decltype(kind)>(problem);
  };
  if (problem.key_dim > kPartTiles * kChunk)
    return launch(Variant<Element, kMostKeyTiles, kChannelDecay, true>());
  WithFlag(problem.key_dim > kChunk, [&](auto has_two) {
    WithFlag(problem.b.data != nullptr, [&](auto delta) {
      launch(Variant < Element, decltype(has_two)::value ? 2 : 1, kChannelDecay,
             decltype(delta)::value > ());
    });
  });
}

}  // namespace assay::gdn
