#include "cli/json_lines.h"

#include <spdlog/fmt/fmt.h>

#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>

#include "common/errors.h"
#include "common/text.h"

namespace assay::cli {
namespace {

void ReplaceNonFiniteNumbers(std::string& line, bool spell) {
  const auto replace = [&](size_t at, std::string_view word, const char* name) {
    if (line.compare(at, word.size(), word) == 0)
      line.replace(at, word.size(), spell ? name : "null");
  };
  bool quoted = false;
  for (size_t i = 0; i < line.size(); ++i) {
    if (!quoted) {
      replace(i, "NaN", R"("nan")");
      replace(i, "Infinity", R"("inf")");
      replace(i, "-Infinity", R"("-inf")");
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
  return ParseObject(std::move(line), format);
}

// `count` bytes of the text had been read.
std::string PositionIn(std::string_view text, size_t count, int64_t first_line) {
  const std::string_view before = text.substr(0, count - 1);
  const auto breaks = std::ranges::count(before, '\n');
  if (breaks == 0) return fmt::format("column {}", count);
  return fmt::format("line {}, column {}", first_line + breaks, count - before.rfind('\n') - 1);
}

}  // namespace

nlohmann::json ParseObject(std::string text, const LineFormat& format, int64_t first_line) {
  ReplaceNonFiniteNumbers(text, format.spell_non_finite);
  try {
    nlohmann::json record = nlohmann::json::parse(text);
    if (record.is_object()) return record;
    throw InputError(fmt::format("found a JSON {}; {}", record.type_name(), format.hint));
  } catch (const nlohmann::json::parse_error& error) {
    // The library's text goes on to quote the whole token, which may be a whole program.
    std::string cause = error.what();
    cause.erase(0, cause.find(" - ") + 3);
    throw InputError(fmt::format("not valid JSON at {} ({}); {}",
                                 PositionIn(text, error.byte, first_line),
                                 cause.substr(0, cause.find("; last read")), format.hint));
  } catch (const nlohmann::json::out_of_range&) {
    throw InputError("a number is too large");
  }
}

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
