// The JSON form of the structs that proto/plain_structs.cc writes, as protobuf reads and writes it.
#pragma once

#include <charconv>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <stdexcept>
#include <vector>

namespace assay::wire {

template <typename Value, template <typename...> typename Kind>
inline constexpr bool kIsA = false;
template <template <typename...> typename Kind, typename... Parts>
inline constexpr bool kIsA<Kind<Parts...>, Kind> = true;

// Null for a field that is absent.
template <typename Value>
nlohmann::json ToJson(const Value& value) {
  if constexpr (kIsA<Value, std::optional>) {
    return value ? ToJson(*value) : nullptr;
  } else if constexpr (kIsA<Value, std::vector>) {
    auto items = nlohmann::json::array();
    for (const auto& item : value) items.push_back(ToJson(item));
    return items;
  } else if constexpr (kIsA<Value, std::map>) {
    auto items = nlohmann::json::object();
    for (const auto& [key, item] : value) items[key] = ToJson(item);
    return items;
  } else if constexpr (std::is_enum_v<Value>) {
    return NamesOf(value).at(static_cast<size_t>(value));
  } else if constexpr (std::is_same_v<Value, double>) {
    if (std::isfinite(value)) return value;
    if (std::isnan(value)) return "NaN";
    return value > 0 ? "Infinity" : "-Infinity";
  } else if constexpr (std::is_same_v<Value, uint64_t>) {
    return std::to_string(value);
  } else if constexpr (std::is_scalar_v<Value> || std::is_same_v<Value, std::string>) {
    return value;
  } else {
    auto fields = nlohmann::json::object();
    Value::ForEachField(value, [&](const char* name, const auto& field) {
      if (auto json = ToJson(field); !json.is_null()) fields[name] = std::move(json);
    });
    return fields;
  }
}

template <typename Number>
std::optional<Number> NumberIn(const nlohmann::json& json) {
  if (std::is_floating_point_v<Number> && json.is_boolean()) return json.get<bool>();
  const std::string text = json.is_string() ? json.get<std::string>() : json.dump();
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return error == std::errc() && *end == 0 ? std::optional(number) : std::nullopt;
}

// Throws std::invalid_argument, which names the faulty place as Python would reach it from `path`.
template <typename Value>
Value FromJson(const nlohmann::json& json, const std::string& path);

template <typename Message>
void ReadField(Message& message, const std::string& key, const nlohmann::json& json,
               const std::string& path) {
  std::string keys;
  bool known = false;
  Message::ForEachField(message, [&]<typename Field>(const char* name, Field& field) {
    keys += (keys.empty() ? "" : ", ") + std::string(name);
    if (key != name) return;
    known = true;
    if (!json.is_null()) field = FromJson<Field>(json, path);
  });
  if (!known) throw std::invalid_argument(path + " is not a key. These are: " + keys);
}

template <typename Value>
Value FromJson(const nlohmann::json& json, const std::string& path) {
  const auto require = [&](bool holds, const char* what) {
    if (!holds) throw std::invalid_argument(path + " must be " + what + ", not " + json.dump());
  };
  const auto at = [&](const std::string& key) { return path + "[\"" + key + "\"]"; };
  Value value{};
  if constexpr (kIsA<Value, std::optional>) {
    value = FromJson<typename Value::value_type>(json, path);
  } else if constexpr (kIsA<Value, std::vector>) {
    require(json.is_array(), "a list");
    for (const auto& item : json) {
      const std::string place = path + "[" + std::to_string(value.size()) + "]";
      value.push_back(FromJson<typename Value::value_type>(item, place));
    }
  } else if constexpr (kIsA<Value, std::map>) {
    require(json.is_object(), "a dict");
    for (const auto& [key, item] : json.items())
      value[key] = FromJson<typename Value::mapped_type>(item, at(key));
  } else if constexpr (std::is_same_v<Value, bool>) {
    require(json.is_boolean(), "True or False");
    value = json;
  } else if constexpr (std::is_arithmetic_v<Value>) {
    const std::optional<Value> number = NumberIn<Value>(json);
    require(number.has_value(), std::is_integral_v<Value> ? "a whole number" : "a number");
    value = *number;
  } else if constexpr (std::is_same_v<Value, std::string>) {
    require(json.is_string() || json.is_number_integer(), "a string");
    value = json.is_string() ? json.get<std::string>() : json.dump();
  } else {
    require(json.is_object(), "a dict");
    for (const auto& [key, item] : json.items()) ReadField(value, key, item, at(key));
  }
  return value;
}

}  // namespace assay::wire
