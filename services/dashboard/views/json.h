// The JSON that passes from program to page. Both ship together, so it may change in any release.
#pragma once

#include <nlohmann/json.hpp>

#include "assay/v1/audit_service.pb.h"
#include "verdict/views/location.h"
#include "verdict/views/verdict_json.h"

namespace assay::dashboard {

using Json = nlohmann::json;

inline Json JsonOf(const google::protobuf::Message& message) {
  return Json::parse(AsJsonLine(message));
}

inline std::string Serialised(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

// All that a kernel's page shows.
// The pair and the verdict may each be absent. The replay command reads from `location`.
Json KernelView(v1::GetKernelResponse kernel, const Location& location);

}  // namespace assay::dashboard
