// One call of the library. python/assay_gdn/_library.py mirrors these structures, and checks the
// shapes before it fills them in. Every tensor is contiguous and aligned to 16 bytes.
#pragma once

#include <cstdint>

namespace assay::gdn {

// Also the side of every tile.
inline constexpr int kChunk = 64;
inline constexpr int kMostKeyTiles = 4;
// A state of more tiles is wide, and its gradients are taken in parts of so many.
inline constexpr int kPartTiles = 2;

// Floats or the inputs' dtype; for offsets, 64 or 32 bits. Null if the call has none.
struct Array {
  void* data;
  bool is_wide;
};

struct alignas(16) Factors {
  // What turns the scans' tiles of queries, erasers and keys into the recurrence's.
  struct ByHead {
    float query[kChunk];
    float erase[kChunk];
    float key[kChunk];
    // Of the state over the whole chunk.
    float decay;
    // Of the forward scan and the reverse one: see chunk/carried_state.cuh.
    float boost[2];
  };

  union {
    ByHead by_head;
    float channel_decay[kChunk * kMostKeyTiles];
  };
  // As in TokenValues.
  float weakness;
};

// What q or k is multiplied by to normalise it.
struct alignas(16) Norms {
  float factor[kChunk];
  // The same, but in fp16 it is 0 for a row of zeros, whose large factor could overflow an operand.
  float inner[kChunk];
};

// The values that each token of a chunk has one of.
struct alignas(16) TokenValues {
  float log_decay[kChunk];
  // 1 if the gates are by channel.
  float beta[kChunk];
  Norms query;
  Norms key;
  // For each 32 key channels, the tokens in a run: see chunk/levels.cuh.
  float runs[kChunk * kMostKeyTiles / 32];
  // Under channel decay and the delta rule, A between the first two tokens.
  float likeness;
  // In fp16, small betas would underflow P and Kd. So `beta` and dR are held divided by this power
  // of two, and U multiplied by it.
  float weakness;
};

// A slot is a chunk of one sequence: see chunk/place.cuh. Tiles that only the kernels read are
// "packed" or "images": see tile/transfer.cuh.
struct Problem {
  // Over the whole batch. Tokens, and slots times heads, are at most 2^30.
  int32_t tokens;
  int32_t sequences;
  int32_t slots;
  // Of each sequence, if there are no offsets. A block would be slow to divide for this and
  // `group`.
  int32_t length;
  int32_t key_heads;
  int32_t value_heads;
  // The value heads of a key head.
  int32_t group;
  int32_t key_dim;
  int32_t value_dim;
  // Of each sequence: 1, or at least 3. See chunk/spans.cuh. A wide state has 1.
  int32_t spans;
  // Set for the launch that takes a wide state's second part.
  int32_t first_key;
  float scale;
  bool is_half;
  bool channel_decay;
  // If so, `b` and `w` have the inputs' dtype. If not, `b` is beta, which goes with the key
  // that writes. U is then divided by beta, dR is dv itself, and the backward needs no v.
  bool channel_gates;
  bool normalize;
  // Set for the launch in which a scan makes only its spans' summaries.
  bool summarizes;

  // Without them the sequences are equally long.
  Array offsets;
  const uint16_t* q;
  const uint16_t* k;
  const uint16_t* v;
  Array g;
  // Null without the delta rule.
  Array b;
  Array w;
  // States are [sequences, value_heads, key_dim, value_dim], and may be null.
  const float* initial_state;
  uint16_t* o;
  float* final_state;

  // The forward writes these for the backward, by slot and value head.
  Factors* factors;
  // P, and T transposed.
  uint16_t* scores;
  uint16_t* inverses;
  // Under channel decay: Qg, Kd and, under the delta rule, Eg.
  uint16_t* operands;
  // These three are null if no backward will follow.
  TokenValues* token_values;
  // Images of each chunk's first state, transposed, and under the delta rule of U.
  uint16_t* states;
  uint16_t* u;
  // By sequence, value head and span.
  float* transitions;

  // Scratch, by sequence, value head and span.
  float* summaries;

  const uint16_t* d_o;
  const float* d_final_state;
  // If it is null, only `d_initial_state` is computed, and `d_v` is scratch.
  uint16_t* d_q;
  uint16_t* d_k;
  uint16_t* d_v;
  Array d_g;
  Array d_b;
  Array d_w;
  float* d_initial_state;

  // Scratch. Images of the gradient of each chunk's last state.
  uint16_t* d_states;
  // For each value head, if heads are grouped under channel decay.
  uint16_t* d_q_parts;
  uint16_t* d_k_parts;
  // In fp16 only, by slot and by sequence: see backward/loss_scale.cuh.
  float* peaks;
  float* loss_scales;

  void* stream;
  int32_t device;
  int32_t multiprocessors;
  // Set for the gradients: the cycles between the starts of neighbouring blocks.
  int32_t stagger;
};

// Of a gate that is given raw. With x = raw + bias, the gate is -rate softplus(x), or
// bound sigmoid(rate x).
struct Activation {
  int64_t elements;
  // A token's gates, and those of one of its heads.
  int32_t width;
  int32_t head_width;
  // A multiple of `width`.
  int32_t threads;
  float bound;
  bool is_bounded;
  bool is_half;

  Array raw;
  // By head, and as wide as a token. Null counts as zeros.
  const float* log_rate;
  const float* bias;
  // The result, or in the backward its gradient.
  float* gate;

  // Null in the forward.
  void* d_raw;
  // Each thread's part, unless they are null.
  float* d_log_rate;
  float* d_bias;

  void* stream;
  int32_t device;
};

}  // namespace assay::gdn
