// A finished batch as one side of a comparison, read from its outlines.
#pragma once

#include <filesystem>
#include <optional>
#include <stop_token>

#include "assay/v1/audit_service.pb.h"
#include "verdict/rates/side.h"

namespace assay::store {

// Earlier files have no outlines.
inline constexpr int kFirstOutlinedVersion = 8;

struct SideOptions {
  bool for_rates = false;
  // Listed reasons are clipped to it.
  std::optional<size_t> reason_width;
  std::stop_token stop;
};

// The side has a connection of its own, since it reads without a pause. Throws NotFound.
Side ReadSide(const std::filesystem::path& file, const v1::Batch& batch,
              const SideOptions& options);

}  // namespace assay::store
