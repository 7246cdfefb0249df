#include "cli/json_lines.h"

#include <spdlog/fmt/fmt.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "common/errors.h"

namespace assay::cli {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// A zero has the length of the word that it replaces, so that columns in messages stay right.
void ReplaceNonFiniteNumbers(std::string& line, bool spell) {
  const auto replace = [&](size_t at, std::string_view word, const char* name, const char* zero) {
    if (line.compare(at, word.size(), word) == 0)
      line.replace(at, word.size(), spell ? name : zero);
  };
  bool quoted = false;
  for (size_t i = 0; i < line.size(); ++i) {
    if (!quoted) {
      replace(i, "NaN", R"("nan")", "0.0");
      replace(i, "Infinity", R"("inf")", "0.000000");
      replace(i, "-Infinity", R"("-inf")", "-0.000000");
    }
    if (line[i] == '\\') {
      ++i;
    } else if (line[i] == '"') {
      quoted = !quoted;
    }
  }
}

nlohmann::json ParseLine(std::string line, const LineFormat& format) {
  if (line.starts_with("\xFF\xFE") || line.starts_with("\xFE\xFF"))
    throw InputError("the file is UTF-16; save it as UTF-8");
  if (line.starts_with("\x1F\x8B")) throw InputError("the file is compressed; unpack it first");
  if (line.starts_with("SQLite format 3"))
    throw InputError("the file is a database; to read its verdicts, name a batch and pass --db");
  ReplaceNonFiniteNumbers(line, format.spell_non_finite);
  try {
    nlohmann::json record = nlohmann::json::parse(line);
    if (record.is_object()) return record;
    throw InputError(fmt::format("found a JSON {}; {}", record.type_name(), format.hint));
  } catch (const nlohmann::json::parse_error& error) {
    // The library's text goes on to quote the whole token, which may be a whole program.
    std::string cause = error.what();
    cause.erase(0, cause.find(" - ") + 3);
    throw InputError(fmt::format("not valid JSON at column {} ({}); {}", error.byte,
                                 cause.substr(0, cause.find("; last read")), format.hint));
  } catch (const nlohmann::json::out_of_range&) {
    throw InputError("a number is too large");
  }
}

}  // namespace

void ReadJsonLines(const std::string& path, const LineFormat& format, const TakeLine& take) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw InputError(path + ": " + std::generic_category().message(errno));
  if (std::filesystem::is_directory(path)) throw InputError(path + ": it is a folder");
  size_t number = 0;
  for (std::string line; std::getline(file, line);) {
    const std::string place = fmt::format("{}:{}", path, ++number);
    if (line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
    if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
    try {
      take(ParseLine(std::move(line), format), place);
    } catch (const InputError& error) {
      throw InputError(place + ": " + error.what());
    }
  }
  if (file.bad()) throw InputError(fmt::format("{}:{}: cannot be read", path, number + 1));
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
