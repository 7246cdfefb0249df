#include "ptx/bulk.cuh"

#include <map>

namespace assay::gdn::ptx {
namespace {

// An arrival's own word counts the phases that have ended.
struct Phase {
  bool is_open = false;
  int64_t owed = 0;
  std::vector<cpu::Copy> copies;
};

Phase& PhaseOf(const uint64_t* arrival) {
  static std::map<uint32_t, Phase> phases;
  return phases[cpu::AddressOf(arrival, sizeof(*arrival))];
}

void EndIfWhole(uint64_t* arrival) {
  Phase& phase = PhaseOf(arrival);
  if (!phase.is_open || phase.owed != 0) return;
  for (const cpu::Copy& copy : phase.copies) cpu::WriteByCopyEngine(copy.to, copy.words);
  phase = {};
  ++*arrival;
}

}  // namespace

void InitArrival(uint64_t* arrival) {
  PhaseOf(arrival) = {};
  *arrival = 0;
}

void ExpectBytes(uint64_t* arrival, uint32_t bytes) {
  Phase& phase = PhaseOf(arrival);
  if (phase.is_open) cpu::Fail("bytes are expected before those of the last phase were waited for");
  phase = {true, bytes, {}};
}

void CopyBulk(void* to, const void* from, uint32_t bytes, uint64_t* arrival) {
  if ((reinterpret_cast<uintptr_t>(from) | bytes) % sizeof(Words) != 0)
    cpu::Fail("a copy is not aligned");
  Phase& phase = PhaseOf(arrival);
  phase.owed -= bytes;
  for (size_t piece = 0; piece < bytes / sizeof(Words); ++piece)
    phase.copies.push_back(
        {static_cast<Words*>(to) + piece, static_cast<const Words*>(from)[piece]});
  if (cpu::CurrentSchedule().late_products) EndIfWhole(arrival);
}

void WaitForArrival(uint64_t* arrival, uint32_t parity) {
  while (*arrival % 2 == parity) {
    EndIfWhole(arrival);
    if (*arrival % 2 == parity) cpu::Yield();
  }
}

}  // namespace assay::gdn::ptx
