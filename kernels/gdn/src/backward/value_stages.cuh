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
    if (Issues()) Unrolled<kCount>([&](int stage) { ptx::InitArrival(arrivals + stage); });
  }

  GDN_DEVICE void FetchFirst(const Chunk& chunk) const {
    Unrolled<kCount>([&](int tile) { Fetch(chunk, tile); });
  }

  // It commits once, even for an empty chunk or a tile past the last.
  GDN_DEVICE void Fetch(const Chunk& chunk, int tile) const {
    if (chunk.length() > 0 && tile < TilesFor(problem_.value_dim)) {
      Stage& stage = stages_[tile % kCount];
      if (Issues()) FetchImages(chunk, tile, stage);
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

  // Asking for the warp first lets the compiler keep the addresses in uniform registers.
  static GDN_DEVICE bool Issues() { return ptx::Warp() == kGroupWarps - 1 && Lane() == 0; }

  GDN_DEVICE void FetchImages(const Chunk& chunk, int tile, Stage& stage) const {
    constexpr uint32_t kBytes = sizeof(stage.state);
    uint64_t* arrival = arrivals_ + tile % kCount;
    ptx::ExpectBytes(arrival, 2 * kBytes + (Kind::kDelta ? sizeof(Tile) : 0));
    if (Kind::kDelta) ptx::CopyBulk(&stage.rows[kU], chunk.ImageOfU(tile), sizeof(Tile), arrival);
    ptx::CopyBulk(stage.state, chunk.ImagesOfState<Kind>(problem_.states, tile), kBytes, arrival);
    ptx::CopyBulk(stage.d_state, chunk.ImagesOfState<Kind>(problem_.d_states, tile), kBytes,
                  arrival);
  }

  const Problem& problem_;
  Stage* stages_;
  uint64_t* arrivals_;
  uint32_t parities_ = 0;
};

}  // namespace assay::gdn
