#include "cli/verdict_json.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "common/policy.h"

namespace assay::cli {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using Json = nlohmann::ordered_json;

Json AsJson(const Message& message);

Json Number(double value) {
  if (std::isnan(value)) return "nan";
  if (std::isinf(value)) return value > 0 ? "inf" : "-inf";
  return value;
}

// `index` counts only for a repeated field.
Json ValueOf(const Message& message, const FieldDescriptor* field, int index) {
  const auto& fields = *message.GetReflection();
  const bool many = field->is_repeated();
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return AsJson(many ? fields.GetRepeatedMessage(message, field, index)
                         : fields.GetMessage(message, field));
    case FieldDescriptor::CPPTYPE_STRING:
      return many ? fields.GetRepeatedString(message, field, index)
                  : fields.GetString(message, field);
    case FieldDescriptor::CPPTYPE_INT64:
      return many ? fields.GetRepeatedInt64(message, field, index)
                  : fields.GetInt64(message, field);
    case FieldDescriptor::CPPTYPE_INT32:
      return fields.GetInt32(message, field);
    case FieldDescriptor::CPPTYPE_UINT64:
      return std::to_string(fields.GetUInt64(message, field));
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return Number(fields.GetDouble(message, field));
    case FieldDescriptor::CPPTYPE_BOOL:
      return fields.GetBool(message, field);
    case FieldDescriptor::CPPTYPE_ENUM: {
      const int number = fields.GetEnumValue(message, field);
      const auto* known = field->enum_type()->FindValueByNumber(number);
      if (number == 0) return nullptr;
      return known != nullptr ? ShortName(*known) : "unknown";
    }
    default:
      throw std::logic_error("no JSON form for " + field->full_name());
  }
}

Json AsJson(const Message& message) {
  const auto& fields = *message.GetReflection();
  Json object = Json::object();
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor* field = message.GetDescriptor()->field(i);
    Json& value = object[field->name()];
    if (field->is_repeated()) {
      value = Json::array();
      for (int index = 0; index < fields.FieldSize(message, field); ++index)
        value.push_back(ValueOf(message, field, index));
    } else if (!field->has_presence() || fields.HasField(message, field)) {
      value = ValueOf(message, field, 0);
    }
  }
  return object;
}

}  // namespace

std::string AsJsonLine(const v1::Verdict& verdict) {
  // Escaping all but ASCII keeps U+2028 and its kin from splitting the line.
  return AsJson(verdict).dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

}  // namespace assay::cli
