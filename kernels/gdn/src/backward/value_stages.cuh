// Brings a chunk's tiles to its gradients, 64 value channels at a time.
#pragma once

#include "chunk/place.cuh"
#include "ptx/bulk.cuh"

namespace assay::gdn {

// Every thread of the block makes one, and calls each function.
template <typename Kind>
class ValueStages {
 public:
  // With a single stage, two blocks of one group fit a multiprocessor.
  static constexpr int kCount = Kind::kChannelDecay ? 2 : Kind::kKeyTiles;
  enum { kDO, kU, kDR = Kind::kDelta ? 2 : 0 };

  struct Stage {
    Tile rows[Kind::kDelta ? 3 : 2];
    Tile state[Kind::kKeyTiles];
    Tile d_state[Kind::kKeyTiles];
  };

  GDN_DEVICE ValueStages(const Problem& problem, Stage (&stages)[kCount],
                         uint64_t (&arrivals)[kCount])
      : problem_(problem), stages_(stages), arrivals_(arrivals) {
    if (ptx::Thread() == 0)
      Unrolled<kCount>([&](int stage) { ptx::InitArrival(arrivals + stage, kImages); });
    ptx::SyncBlock();
  }

  GDN_DEVICE void FetchFirst(const Chunk& chunk) const {
    Unrolled<kCount>([&](int tile) { Fetch(chunk, tile); });
  }

  // It commits once, even for an empty chunk or a tile past the last.
  GDN_DEVICE void Fetch(const Chunk& chunk, int tile) const {
    if (chunk.length() > 0 && tile < TilesFor(problem_.value_dim)) {
      Stage& stage = stages_[tile % kCount];
      FetchImages(chunk, tile, stage);
      const auto fetch = [&](int which, const Bits* tensor) {
        FetchRows<kThreads>(stage.rows[which], chunk.ValueRows(tensor), tile * kChunk);
      };
      fetch(kDO, problem_.d_o);
      Kind::kDelta ? fetch(kDR, problem_.d_v) : fetch(kU, problem_.v);
    }
    ptx::CommitCopies();
  }

  // Once for each fetch, after its commit has been waited for and a barrier.
  GDN_DEVICE const Stage& Await(int tile) {
    const int stage = tile % kCount;
    ptx::WaitForArrival(arrivals_ + stage, parities_ >> stage & 1);
    parities_ ^= 1U << stage;
    return stages_[stage];
  }

 private:
  static constexpr int kThreads = Kind::kKeyTiles * kGroupThreads;

  static constexpr int kImages = Kind::kDelta ? 3 : 2;

  // One for each of the last warps, since issuing takes a while.
  GDN_DEVICE void FetchImages(const Chunk& chunk, int tile, Stage& stage) const {
    const int own = kThreads / kWarpThreads - 1 - ptx::Warp();
    if (own >= kImages || Lane() != 0) return;
    uint64_t* arrival = arrivals_ + tile % kCount;
    if (own == 2)
      return ptx::CopyBulk(&stage.rows[kU], chunk.ImageOfU(tile), sizeof(Tile), arrival);
    const Bits* images =
        chunk.ImagesOfState<Kind>(own == 0 ? problem_.states : problem_.d_states, tile);
    ptx::CopyBulk(own == 0 ? stage.state : stage.d_state, images, sizeof(stage.state), arrival);
  }

  const Problem& problem_;
  Stage* stages_;
  uint64_t* arrivals_;
  uint32_t parities_ = 0;
};

}  // namespace assay::gdn
