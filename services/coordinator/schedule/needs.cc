#include "coordinator/schedule/needs.h"

#include <algorithm>
#include <array>

#include "base/lacking.h"
#include "base/text.h"

namespace assay::coordinator {
namespace {

// Recurrent layers, and operators that PyTorch compiles anew in each judge, for each dtype.
constexpr std::array kSlowOperators{"nn.LSTM",  "nn.GRU",   "nn.RNN",    ".prod(", ".erfc(",
                                    ".erfinv(", ".lgamma(", ".digamma(", ".sinc("};

// Those of assay_runner/languages that a worker may lack. Databases hold their places as bits.
struct Language {
  std::string_view feature;
  // What a candidate imports for it.
  std::string_view module;
};
constexpr auto kLanguages = std::to_array<Language>({{"cuda", ""},
                                                     {"gluon", "triton.experimental.gluon"},
                                                     {"tilelang", "tilelang"},
                                                     {"cute_dsl", "cutlass"},
                                                     {"helion", "helion"},
                                                     {"cupy", "cupy"},
                                                     {"nvrtc", "cuda.bindings.nvrtc"}});
constexpr int kNvcc = 1;

template <typename Predicate>
int LanguagesWhere(const Predicate& holds) {
  int bits = 0;
  for (size_t i = 0; i < kLanguages.size(); ++i) bits |= holds(kLanguages.at(i)) ? 1 << i : 0;
  return bits;
}

// An import that is indented may well be optional.
bool Imports(std::string_view code, std::string_view module) {
  if (module.empty()) return false;
  for (size_t at = code.find(module); at != std::string_view::npos;
       at = code.find(module, at + 1)) {
    for (const std::string_view lead : {"\nimport ", "\nfrom "}) {
      if (code.substr(0, at).ends_with(lead) || code.substr(0, at) == lead.substr(1)) return true;
    }
  }
  return false;
}

int LanguagesOf(const v1::Device& device) {
  return (device.cuda_compiler() ? kNvcc : 0) | LanguagesWhere([&](const Language& language) {
           return std::ranges::find(device.features(), language.feature) != device.features().end();
         });
}

int LanguageLacked(const v1::Verdict& verdict) {
  const std::string_view lack = WhatIsLacking(verdict.halt().message());
  const std::string_view name = lack.substr(0, lack.find(','));
  return LanguagesWhere([&](const Language& language) { return language.feature == name; });
}

bool IsCard(const v1::Device& device) { return device.name() != "cpu"; }

bool HasPart(const std::string& text, const std::string& part) {
  return LowerCase(text).find(LowerCase(part)) != std::string::npos;
}

size_t Occurrences(std::string_view text, std::string_view word) {
  size_t count = 0;
  for (size_t at = text.find(word); at != std::string_view::npos; at = text.find(word, at + 1))
    ++count;
  return count;
}

// In the judge's words, PyTorch's or CUDA's. A larger card does not help a host that is short.
bool SaysCardWasFull(const std::string& message) {
  return HasPart(message, "out of device memory") || HasPart(message, "CUDA out of memory") ||
         HasPart(message, "CUDA error: out of memory");
}

bool CouldNotRun(const v1::Verdict& verdict) {
  if (verdict.outcome() != v1::OUTCOME_INCONCLUSIVE) return false;
  const auto has_undecided = [](const v1::Check& check) {
    return std::any_of(check.findings().begin(), check.findings().end(), [](const auto& finding) {
      return finding.kind() == v1::Finding::KIND_UNDECIDED;
    });
  };
  return verdict.has_halt() ||
         std::any_of(verdict.checks().begin(), verdict.checks().end(), has_undecided);
}

}  // namespace

Needs NeedsOf(std::string_view candidate, bool timed) {
  const auto has = [&](const char* word) { return candidate.find(word) != std::string_view::npos; };
  const bool builds = has("cpp_extension") || has("PYBIND11_MODULE") || has("._compile_kernel(");
  const auto is_imported = [&](const Language& one) { return Imports(candidate, one.module); };
  return {.compilers = (builds ? kNvcc : 0) | LanguagesWhere(is_imported),
          .memory_bytes = timed ? 1 : 0};
}

int EffortOf(const v1::Pair& pair) {
  // In small compilations. A matrix product takes three, and a long task has many layers.
  constexpr size_t kUsualCompilations = 3;
  constexpr size_t kMatrixFactor = 3;
  constexpr size_t kBytesALayer = 200;
  constexpr size_t kSlowOperator = 20;
  // Small differences leave the batch's order alone.
  constexpr size_t kStep = 5;
  constexpr size_t kMost = 20;
  const std::string& task = pair.reference();
  const size_t compilations = (kUsualCompilations + Occurrences(pair.candidate(), "Config(")) *
                              (Occurrences(pair.candidate(), ".dot(") > 0 ? kMatrixFactor : 1);
  size_t slow = 0;
  for (const std::string_view name : kSlowOperators) slow += Occurrences(task, name);
  return static_cast<int>(
      std::min(kMost, (compilations + task.size() / kBytesALayer + slow * kSlowOperator) / kStep));
}

bool Meets(const v1::Device& device, const v1::Requirements& requirements) {
  const std::string& wanted = requirements.device();
  if (device.memory_bytes() < requirements.memory_bytes()) return false;
  for (const std::string& feature : requirements.features()) {
    if (std::ranges::count(device.features(), feature) == 0) return false;
  }
  if (wanted.empty()) return true;
  if (wanted == "cpu") return !IsCard(device);
  return IsCard(device) && (wanted == "cuda" || HasPart(device.name(), wanted) ||
                            HasPart(device.architecture(), wanted));
}

bool Meets(const v1::Device& device, const Needs& needs) {
  if ((needs.compilers & ~LanguagesOf(device)) != 0) return false;
  if (!IsCard(device)) return needs.memory_bytes == 0;
  return std::max<int64_t>(device.memory_bytes(), 1) >= needs.memory_bytes;
}

std::optional<Needs> Outgrown(const v1::Device& device, const v1::Verdict& verdict, Needs needs) {
  const bool could_not_run = CouldNotRun(verdict);
  const bool lacked_memory =
      verdict.outcome() == v1::OUTCOME_ERROR && SaysCardWasFull(verdict.halt().message());
  if (const int lacked = LanguageLacked(verdict) & ~LanguagesOf(device); lacked != 0) {
    needs.compilers |= lacked;
  } else if (could_not_run && !IsCard(device)) {
    needs.memory_bytes = std::max<int64_t>(needs.memory_bytes, 1);
  } else if (could_not_run && !device.cuda_compiler()) {
    needs.compilers |= kNvcc;
  } else if ((could_not_run || lacked_memory) && device.memory_bytes() > 0) {
    // Cards of one model differ a little, and a little more would not help.
    needs.memory_bytes = device.memory_bytes() + device.memory_bytes() / 4 + 1;
  } else {
    return std::nullopt;
  }
  return needs;
}

}  // namespace assay::coordinator
