#include "verdict/views/verdict_json.h"

#include <absl/strings/str_replace.h>
#include <spdlog/fmt/fmt.h>

#include <charconv>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>

#include "base/errors.h"
#include "base/text.h"
#include "verdict/policy.h"

namespace assay {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using Json = nlohmann::ordered_json;

constexpr double kLargestExact = 0x1p53;

// Those are written as a task would declare them.
bool IsOfAContract(const FieldDescriptor* field) {
  return field->file() == v1::Contract::descriptor()->file();
}

Json Number(double value, bool as_declared) {
  if (std::isnan(value)) return "nan";
  if (std::isinf(value))
    return std::string(value < 0 ? "-" : "") + (as_declared ? "Infinity" : "inf");
  const bool is_whole = std::abs(value) < kLargestExact && std::trunc(value) == value;
  return as_declared && is_whole ? Json(static_cast<int64_t>(value)) : Json(value);
}

Json SizeOrName(const std::string& axis) {
  const auto size = static_cast<int64_t>(std::strtoll(axis.c_str(), nullptr, 10));
  return std::to_string(size) == axis ? Json(size) : Json(axis);
}

// `index` counts only for a repeated field.
Json ValueOf(const Message& message, const FieldDescriptor* field, int index) {
  const auto& fields = *message.GetReflection();
  const bool many = field->is_repeated();
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_MESSAGE:
      return AsJson(many ? fields.GetRepeatedMessage(message, field, index)
                         : fields.GetMessage(message, field));
    case FieldDescriptor::CPPTYPE_STRING: {
      if (!many) return fields.GetString(message, field);
      const std::string text = fields.GetRepeatedString(message, field, index);
      return IsOfAContract(field) && field->name() == "shape" ? SizeOrName(text) : Json(text);
    }
    case FieldDescriptor::CPPTYPE_INT64:
      return many ? fields.GetRepeatedInt64(message, field, index)
                  : fields.GetInt64(message, field);
    case FieldDescriptor::CPPTYPE_INT32:
      return fields.GetInt32(message, field);
    case FieldDescriptor::CPPTYPE_UINT64:
      return std::to_string(fields.GetUInt64(message, field));
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return Number(
          many ? fields.GetRepeatedDouble(message, field, index) : fields.GetDouble(message, field),
          IsOfAContract(field));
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

// A value on its way into a field.
class Incoming {
 public:
  Incoming(const nlohmann::json& value, std::string path) : value_(value), path_(std::move(path)) {}

  void Fill(Message& message) const {
    if (!value_.is_object()) Refuse("an object");
    for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
      const FieldDescriptor* field = message.GetDescriptor()->field(i);
      const auto found = value_.find(field->name());
      if (found == value_.end() || found->is_null()) continue;
      const Incoming part(*found, path_.empty() ? field->name() : path_ + "." + field->name());
      field->is_repeated() ? part.StoreEach(message, field) : part.Store(message, field);
    }
  }

  [[nodiscard]] PartOf Part() const {
    if (!value_.contains("batch") || !value_.contains("kernels"))
      Refuse(R"(an object with "batch" and "kernels")");
    const Incoming kernels(value_["kernels"], path_ + ".kernels");
    if (kernels.Whole<int32_t>() < 1) kernels.Refuse("at least 1");
    return {Incoming(value_["batch"], path_ + ".batch").Text(), kernels.Whole<int32_t>()};
  }

 private:
  [[noreturn]] void Refuse(const std::string& wanted) const {
    constexpr size_t kShownWidth = 40;
    const std::string shown = value_.is_primitive() ? Clipped(value_.dump(), kShownWidth)
                                                    : std::string("a JSON ") + value_.type_name();
    throw InputError(fmt::format("the field \"{}\" must be {}, not {}", path_, wanted, shown));
  }

  void StoreEach(Message& message, const FieldDescriptor* field) const {
    if (field->is_map()) return StoreEntries(message, field);
    if (!value_.is_array()) Refuse("a list");
    for (size_t i = 0; i < value_.size(); ++i)
      Incoming(value_[i], fmt::format("{}[{}]", path_, i)).Store(message, field);
  }

  void StoreEntries(Message& message, const FieldDescriptor* field) const {
    if (!value_.is_object()) Refuse("an object");
    for (const auto& [name, value] : value_.items()) {
      // A table that was saved as JSON has null for a label that only other rows have.
      if (!value.is_null())
        Incoming({{"key", name}, {"value", value}}, path_).Store(message, field);
    }
  }

  void Store(Message& message, const FieldDescriptor* field) const {
    const auto& fields = *message.GetReflection();
    const bool many = field->is_repeated();
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_MESSAGE:
        return Fill(
            *(many ? fields.AddMessage(&message, field) : fields.MutableMessage(&message, field)));
      case FieldDescriptor::CPPTYPE_STRING:
        return many ? fields.AddString(&message, field, Text())
                    : fields.SetString(&message, field, Text());
      case FieldDescriptor::CPPTYPE_INT64:
        return many ? fields.AddInt64(&message, field, Whole<int64_t>())
                    : fields.SetInt64(&message, field, Whole<int64_t>());
      case FieldDescriptor::CPPTYPE_INT32:
        return fields.SetInt32(&message, field, Whole<int32_t>());
      case FieldDescriptor::CPPTYPE_UINT64:
        return fields.SetUInt64(&message, field, Whole<uint64_t>());
      case FieldDescriptor::CPPTYPE_DOUBLE:
        return many ? fields.AddDouble(&message, field, Real())
                    : fields.SetDouble(&message, field, Real());
      case FieldDescriptor::CPPTYPE_BOOL:
        if (!value_.is_boolean()) Refuse("true or false");
        return fields.SetBool(&message, field, value_.get<bool>());
      case FieldDescriptor::CPPTYPE_ENUM:
        return fields.SetEnumValue(&message, field, Choice(*field->enum_type()));
      default:
        throw std::logic_error("no JSON form for " + field->full_name());
    }
  }

  [[nodiscard]] std::string Text() const {
    if (value_.is_number_integer() && (path_ == "id" || path_.starts_with("contract.")))
      return value_.dump();
    if (!value_.is_string()) Refuse("a string");
    return value_.get<std::string>();
  }

  template <typename Integer>
  [[nodiscard]] Integer Whole() const {
    if (!value_.is_primitive()) Refuse("a whole number");
    std::string digits = value_.is_string() ? value_.get<std::string>() : value_.dump();
    // A seed that was saved as a larger float has lost digits.
    if (value_.is_number_float() && std::abs(value_.get<double>()) < kLargestExact &&
        digits.ends_with(".0"))
      digits.resize(digits.size() - 2);
    Integer number = 0;
    const char* end = digits.data() + digits.size();
    const auto [stop, error] = std::from_chars(digits.data(), end, number);
    if (error != std::errc() || stop != end) Refuse("an exact whole number in its range");
    return number;
  }

  [[nodiscard]] double Real() const {
    if (value_.is_number()) return value_.get<double>();
    if (value_ == "nan") return std::nan("");
    if (value_ == "inf" || value_ == "Infinity") return HUGE_VAL;
    if (value_ == "-inf" || value_ == "-Infinity") return -HUGE_VAL;
    Refuse(R"(a number, "nan", "inf" or "-inf")");
  }

  [[nodiscard]] int Choice(const google::protobuf::EnumDescriptor& type) const {
    std::vector<std::string> names;
    for (int i = 1; i < type.value_count(); ++i) {
      if (value_ == names.emplace_back(ShortName(*type.value(i)))) return type.value(i)->number();
    }
    const bool descriptive = &type == v1::Finding::Kind_descriptor() ||
                             &type == v1::Finding::Rounding_descriptor() ||
                             &type == v1::Halt::Stage_descriptor();
    if (descriptive && value_.is_string()) return 0;
    Refuse(fmt::format("one of {}", fmt::join(names, ", ")));
  }

  const nlohmann::json& value_;
  std::string path_;
};

}  // namespace

Json AsJson(const Message& message) {
  const auto& fields = *message.GetReflection();
  Json object = Json::object();
  for (int i = 0; i < message.GetDescriptor()->field_count(); ++i) {
    const FieldDescriptor* field = message.GetDescriptor()->field(i);
    const bool many = field->is_repeated();
    const bool is_set =
        many ? fields.FieldSize(message, field) > 0 : fields.HasField(message, field);
    if (!is_set && IsOfAContract(field)) continue;
    Json& value = object[field->name()] = many ? Json::array() : Json();
    for (int index = 0; many && index < fields.FieldSize(message, field); ++index)
      value.push_back(ValueOf(message, field, index));
    if (!many && (is_set || !field->has_presence())) value = ValueOf(message, field, 0);
    if (!field->is_map()) continue;
    std::map<std::string, Json> sorted;
    for (const Json& entry : value)
      sorted[entry.value("key", "")] = entry.value("value", Json::object());
    value = sorted;
  }
  return object;
}

std::string OnOneLine(const Json& json) {
  // Escaping all but ASCII keeps U+2028 and its kin from splitting the line.
  return json.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

std::string IndentedJson(const Json& json, int step, int depth) {
  return absl::StrReplaceAll(
      json.dump(step, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace),
      {{"\n", fmt::format("\n{:{}}", "", step * depth)}});
}

std::string AsJsonLine(const Message& message) { return OnOneLine(AsJson(message)); }

std::string AsJsonLine(const v1::Verdict& verdict, const PartOf& part_of) {
  Json line = AsJson(verdict);
  line["part_of"] = {{"batch", part_of.batch}, {"kernels", part_of.kernels}};
  return OnOneLine(line);
}

void FillFromJson(const nlohmann::json& object, Message& message) {
  Incoming(object, "").Fill(message);
}

std::optional<PartOf> PartOfIn(const nlohmann::json& object) {
  const auto found = object.find("part_of");
  if (found == object.end() || found->is_null()) return std::nullopt;
  return Incoming(*found, "part_of").Part();
}

}  // namespace assay
