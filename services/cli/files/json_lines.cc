#include "cli/files/json_lines.h"

#include <re2/re2.h>
#include <spdlog/fmt/fmt.h>

#include <nlohmann/json.hpp>

#include "base/errors.h"
#include "base/text.h"

namespace assay::cli {
namespace {

using nlohmann::ordered_json;

// Copying, comparing and printing a value all recurse.
constexpr size_t kMaxJsonDepth = 1000;

// Takes from `text` the start of a token that is outside any string.
std::string_view TakeBareToken(std::string_view& text, bool spell_nan) {
  using Spelling = std::pair<std::string_view, std::string_view>;
  for (const auto& [word, name] :
       {Spelling{"NaN", R"("nan")"}, Spelling{"Infinity", R"("Infinity")"},
        Spelling{"-Infinity", R"("-Infinity")"}}) {
    if (!text.starts_with(word)) continue;
    text.remove_prefix(word.size());
    return spell_nan || word != "NaN" ? name : "null";
  }
  // The parser would take it for the end, and drop the rest.
  if (text[0] == '\0') throw InputError("not valid JSON, since it holds a NUL byte");
  return std::exchange(text, text.substr(1)).substr(0, 1);
}

// Takes from `text` an escape, or else a string's characters up to the next escape or quote.
std::string_view TakeQuotedToken(std::string_view& text) {
  static const RE2 surrogate(R"(\\u[dD](?:[89abAB][[:xdigit:]]{2}(\\u[dD][c-fC-F][[:xdigit:]]{2})?)"
                             R"(|[c-fC-F][[:xdigit:]]{2}))");
  re2::StringPiece rest(text.data(), text.size());
  if (re2::StringPiece low; (text.starts_with("\\ud") || text.starts_with("\\uD")) &&
                            RE2::Consume(&rest, surrogate, &low)) {
    const std::string_view escape = text.substr(0, text.size() - rest.size());
    text.remove_prefix(escape.size());
    return low.empty() ? "\\ufffd" : escape;
  }
  const auto is_special = [](char byte) { return byte == '"' || byte == '\\'; };
  const size_t plain = std::ranges::find_if(text, is_special) - text.begin();
  const size_t size = std::min(text.size(), text[0] == '\\' ? 2 : std::max(plain, size_t{1}));
  return std::exchange(text, text.substr(size)).substr(0, size);
}

// Python writes two things that the parser refuses: bare NaN and Infinity, and half a surrogate
// pair.
std::string AsStandardJson(std::string_view text, bool spell_nan) {
  std::string standard;
  standard.reserve(text.size());
  for (bool quoted = false; !text.empty();) {
    const std::string_view token = quoted ? TakeQuotedToken(text) : TakeBareToken(text, spell_nan);
    standard += token;
    if (token == "\"") quoted = !quoted;
  }
  return standard;
}

// The library's own builders have no limit on depth and let a repeated key replace the first. With
// a callback or with ordered keys, their time is quadratic.
class ValueBuilder {
 public:
  bool null() { return Put(nullptr); }
  bool boolean(bool value) { return Put(value); }
  bool number_integer(int64_t value) { return Put(value); }
  bool number_unsigned(uint64_t value) { return Put(value); }
  bool number_float(double value, const std::string& /*text*/) { return Put(value); }
  bool string(std::string& value) { return Put(value); }
  bool binary(ordered_json::binary_t& value) { return Put(value); }
  bool key(std::string& name) { return Put(name); }
  bool start_array(size_t /*size*/) { return Open(); }
  bool start_object(size_t /*size*/) { return Open(); }
  bool end_array() { return Put(Close()); }
  bool end_object() {
    ordered_json::array_t items = Close();
    ordered_json::object_t object;
    object.reserve(items.size() / 2);
    for (size_t i = 0; i < items.size(); i += 2)
      object.emplace_back(items[i].get<std::string>(), std::move(items[i + 1]));
    return Put(std::move(object));
  }
  template <typename Error>
  static bool parse_error(size_t /*byte*/, const std::string& /*token*/, const Error& error) {
    throw error;
  }

  ordered_json Finish() { return std::move(Close().front()); }

 private:
  bool Put(ordered_json value) {
    open_.back().push_back(std::move(value));
    return true;
  }
  bool Open() {
    if (open_.size() > kMaxJsonDepth)
      throw InputError(fmt::format("the JSON is nested more than {} deep", kMaxJsonDepth));
    open_.emplace_back();
    return true;
  }
  ordered_json::array_t Close() {
    ordered_json::array_t items = std::move(open_.back());
    open_.pop_back();
    return items;
  }

  // The items so far of each open array or object, below one place for the result.
  std::vector<ordered_json::array_t> open_ = std::vector<ordered_json::array_t>(1);
};

nlohmann::json WithUniqueKeys(const ordered_json& value) {
  auto result = value.is_structured() ? nlohmann::json(value.type()) : nlohmann::json(value);
  for (auto item = value.begin(); value.is_structured() && item != value.end(); ++item) {
    if (value.is_array()) {
      result.push_back(WithUniqueKeys(*item));
    } else if (!result.emplace(item.key(), WithUniqueKeys(*item)).second) {
      throw InputError(fmt::format("the key {:?} is there twice", Clipped(item.key(), 40)));
    }
  }
  return result;
}

// `count` bytes of the text had been read.
std::string PositionIn(std::string_view text, size_t count, int64_t first_line) {
  const std::string_view before = text.substr(0, count - 1);
  const auto breaks = std::ranges::count(before, '\n');
  if (breaks == 0) return fmt::format("column {}", count);
  return fmt::format("line {}, column {}", first_line + breaks, count - before.rfind('\n') - 1);
}

}  // namespace

ordered_json ParseJson(std::string_view text, const LineFormat& format, int64_t first_line) {
  const std::string standard = AsStandardJson(text, format.spell_nan);
  try {
    ValueBuilder builder;
    ordered_json::sax_parse(standard, &builder);
    return builder.Finish();
  } catch (const ordered_json::parse_error& error) {
    // The library's text goes on to quote the whole token, which may be a whole program.
    std::string cause = error.what();
    cause.erase(0, cause.find(" - ") + 3);
    throw InputError(fmt::format("not valid JSON at {} ({}); {}",
                                 PositionIn(standard, error.byte, first_line),
                                 cause.substr(0, cause.find("; last read")), format.hint));
  } catch (const ordered_json::out_of_range&) {
    throw InputError("a number is too large");
  }
}

nlohmann::json ParseObject(std::string_view text, const LineFormat& format, int64_t first_line) {
  const ordered_json value = ParseJson(text, format, first_line);
  if (value.is_object()) return WithUniqueKeys(value);
  throw InputError(fmt::format("found a JSON {}; {}", value.type_name(), format.hint));
}

bool IsUtf8(const std::string& text) {
  try {
    nlohmann::json(text).dump();
  } catch (const nlohmann::json::type_error&) {
    return false;
  }
  return true;
}

}  // namespace assay::cli
