// The JSON that passes from program to page. Both ship together, so it may change in any release.
#pragma once

#include <nlohmann/json.hpp>

#include "verdict/views/verdict_json.h"

namespace assay::dashboard {

using Json = nlohmann::json;

inline Json JsonOf(const google::protobuf::Message& message) {
  return Json::parse(AsJsonLine(message));
}

inline std::string Serialised(const Json& json) {
  return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace assay::dashboard
