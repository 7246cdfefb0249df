#include "cli/batch_files.h"

#include <spdlog/fmt/fmt.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "common/bounds.h"
#include "common/errors.h"

namespace assay::cli {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
constexpr const char* kReferenceFile = "reference.py";

std::ifstream Open(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw InputError(path.string() + ": " + std::generic_category().message(errno));
  return file;
}

// Python writes NaN and Infinity into JSON, and datasets have them in fields that we ignore.
// Each becomes a number of the same length, so that columns in messages stay right.
void ReplaceNonFiniteNumbers(std::string& line) {
  bool quoted = false;
  for (size_t i = 0; i < line.size(); ++i) {
    if (line[i] == '\\') {
      ++i;
    } else if (line[i] == '"') {
      quoted = !quoted;
    } else if (!quoted && line.compare(i, 3, "NaN") == 0) {
      line.replace(i, 3, "0.0");
    } else if (!quoted && line.compare(i, 8, "Infinity") == 0) {
      line.replace(i, 8, "0.000000");
    }
  }
}

json ParseLine(std::string line) {
  if (line.starts_with("\xFF\xFE") || line.starts_with("\xFE\xFF"))
    throw InputError("the file is UTF-16; save it as UTF-8");
  if (line.starts_with("\x1F\x8B")) throw InputError("the file is compressed; unpack it first");
  ReplaceNonFiniteNumbers(line);
  const char* hint = R"(each line must be one JSON object with "id", "reference" and "candidate")";
  try {
    json record = json::parse(line);
    if (record.is_object()) return record;
    throw InputError(fmt::format("found a JSON {}; {}", record.type_name(), hint));
  } catch (const json::parse_error& error) {
    // The library's text goes on to quote the whole token, which may be a whole program.
    std::string cause = error.what();
    cause.erase(0, cause.find(" - ") + 3);
    throw InputError(fmt::format("not valid JSON at column {} ({}); {}", error.byte,
                                 cause.substr(0, cause.find("; last read")), hint));
  } catch (const json::out_of_range&) {
    throw InputError("a number is too large");
  }
}

std::string TextField(const json& record, const std::string& name) {
  const auto field = record.find(name);
  if (field == record.end()) throw InputError(fmt::format("the field \"{}\" is missing", name));
  if (name == "id" && field->is_number_integer()) return field->dump();
  if (!field->is_string()) {
    throw InputError(
        fmt::format("the field \"{}\" must be a string, not {}", name,
                    field->is_null() ? "null" : "a JSON " + std::string(field->type_name())));
  }
  return *field;
}

// Protobuf's strings hold only UTF-8.
std::string RequireUtf8(std::string text, const fs::path& origin) {
  try {
    json(text).dump();
  } catch (const json::type_error&) {
    throw InputError(origin.string() + ": not UTF-8 text");
  }
  return text;
}

std::string ReadText(const fs::path& path) {
  std::ostringstream text;
  text << Open(path).rdbuf();
  return RequireUtf8(text.str(), path);
}

class BatchBuilder {
 public:
  void ReadLines(const fs::path& path) {
    std::ifstream file = Open(path);
    size_t number = 0;
    for (std::string line; std::getline(file, line);) {
      ++number;
      if (line.starts_with(kByteOrderMark)) line.erase(0, kByteOrderMark.size());
      if (line.find_first_not_of(" \t\r") == std::string::npos) continue;
      Add(fmt::format("{}:{}", path.string(), number), [&](v1::Pair& pair) {
        const json record = ParseLine(std::move(line));
        pair.set_id(TextField(record, "id"));
        pair.set_reference(TextField(record, "reference"));
        pair.set_candidate(TextField(record, "candidate"));
      });
    }
    if (file.bad())
      throw InputError(fmt::format("{}:{}: cannot be read", path.string(), number + 1));
  }

  void ReadFolder(const fs::path& root) {
    std::set<fs::path> candidates;
    for (const auto& entry : fs::recursive_directory_iterator(root)) {
      const fs::path& file = entry.path();
      const std::string name = file.filename();
      const bool private_file = name.starts_with(".") || name.starts_with("_");
      if (file.extension() == ".py" && name != kReferenceFile && !private_file &&
          fs::exists(file.parent_path() / kReferenceFile)) {
        candidates.insert(file);
      }
    }
    for (const fs::path& file : candidates) {
      // A task's folder is part of the id even when it is the one that was named.
      fs::path id = file.lexically_relative(root).replace_extension();
      if (!id.has_parent_path()) id = fs::canonical(root).filename() / id;
      const std::string reference = ReadText(file.parent_path() / kReferenceFile);
      const std::string candidate = ReadText(file);
      Add(file, [&](v1::Pair& pair) {
        pair.set_id(RequireUtf8(id, "its name"));
        pair.set_reference(reference);
        pair.set_candidate(candidate);
      });
    }
  }

  std::vector<v1::Pair> pairs;

 private:
  void Add(const std::string& place, const std::function<void(v1::Pair&)>& fill) {
    try {
      v1::Pair& pair = pairs.emplace_back();
      fill(pair);
      RequireWithinBounds(pair);
      const auto [first, is_new] = places_.emplace(pair.id(), place);
      if (!is_new)
        throw InputError(
            fmt::format("the id {:?} was already used at {}", pair.id(), first->second));
    } catch (const InputError& error) {
      throw InputError(place + ": " + error.what());
    }
  }

  std::map<std::string, std::string> places_;
};

}  // namespace

std::vector<v1::Pair> ReadPairs(const std::vector<std::string>& paths) {
  BatchBuilder batch;
  for (const std::string& path : paths) {
    const size_t before = batch.pairs.size();
    try {
      const bool folder = fs::is_directory(path);
      folder ? batch.ReadFolder(path) : batch.ReadLines(path);
      if (batch.pairs.size() > before) continue;
      throw InputError(path +
                       (folder ? ": no folder in it has a reference.py with candidates beside it"
                               : ": the file has no pairs"));
    } catch (const fs::filesystem_error& error) {
      throw InputError(path + ": " + error.code().message());
    }
  }
  return std::move(batch.pairs);
}

}  // namespace assay::cli
