// The checks that this release knows, for people to read.
#pragma once

#include <algorithm>
#include <array>
#include <string_view>

namespace assay {

struct KnownCheck {
  std::string_view id;
  std::string_view title;
  // Completes "A right kernel ...".
  std::string_view duty;
};

#define ASSAY_CHECK(function, id, turn, title, duty) \
  KnownCheck { id, title, duty }
inline constexpr std::array kKnownChecks{
#include "checks.inc"
};
#undef ASSAY_CHECK

// Title and duty are empty for an unknown id.
constexpr KnownCheck AboutCheck(std::string_view id) {
  for (const KnownCheck& known : kKnownChecks) {
    if (known.id == id) return known;
  }
  return {.id = id};
}

constexpr std::string_view TitleOf(std::string_view id) { return AboutCheck(id).title; }

// Whether it is beyond the twelve gates of arXiv 2608.12700.
constexpr bool IsIntegrityCheck(std::string_view id) {
  constexpr std::array kGateFamilies{"CMP-", "ORD-", "PRC-", "EXC-", "RES-"};
  return std::ranges::none_of(kGateFamilies, [id](auto family) { return id.starts_with(family); });
}

}  // namespace assay
