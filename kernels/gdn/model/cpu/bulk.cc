#include "ptx/bulk.cuh"

#include <map>

namespace assay::gdn::ptx {
namespace {

// An arrival's own word counts the phases that have ended.
struct Phase {
  int expected = 0;
  int issued = 0;
  std::vector<cpu::Copy> copies;
};

Phase& PhaseOf(const uint64_t* arrival) {
  static std::map<uint32_t, Phase> phases;
  return phases[cpu::AddressOf(arrival, sizeof(*arrival))];
}

void EndIfWhole(uint64_t* arrival) {
  Phase& phase = PhaseOf(arrival);
  if (phase.issued < phase.expected) return;
  for (const cpu::Copy& copy : phase.copies) cpu::WriteByCopyEngine(copy.to, copy.words);
  phase = {phase.expected, 0, {}};
  ++*arrival;
}

}  // namespace

void InitArrival(uint64_t* arrival, int copies) {
  PhaseOf(arrival) = {copies, 0, {}};
  *arrival = 0;
}

void CopyBulk(void* to, const void* from, uint32_t bytes, uint64_t* arrival) {
  if ((reinterpret_cast<uintptr_t>(from) | bytes) % sizeof(Words) != 0)
    cpu::Fail("a copy is not aligned");
  Phase& phase = PhaseOf(arrival);
  if (++phase.issued > phase.expected)
    cpu::Fail("a copy starts before the last phase was waited for");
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
