// What a check of the GDN kernels is made of: one job for each member of the family.
#pragma once

#include <array>
#include <string_view>

#include "assay/v1/audit_service.pb.h"

namespace assay::gdn_check {

inline constexpr std::array<std::string_view, 6> kGdnMembers{"linear", "ssd", "gla",
                                                             "gdn",    "kda", "gdn2"};
// The last is Blackwell's, run on the CPU by the models in kernels/gdn/model/.
inline constexpr std::array<std::string_view, 4> kGdnBackEnds{"sm_90a", "sm_100a", "sm_100f",
                                                              "cpu_model"};

// Its kind is the back end.
inline constexpr const char* kFeature = "gdn_kernels";

// Its sources only name the task and the kernels that the worker was built with.
v1::Pair GdnPair(std::string_view member);

// Whether it is GdnPair of its id, and that a member.
bool IsGdnPair(const v1::Pair& pair);

v1::Settings GdnSettings(bool on_cpu);

}  // namespace assay::gdn_check
