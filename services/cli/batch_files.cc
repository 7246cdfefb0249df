#include "cli/batch_files.h"

#include <spdlog/fmt/fmt.h>

#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "cli/json_lines.h"
#include "common/bounds.h"
#include "common/errors.h"

namespace assay::cli {
namespace {

namespace fs = std::filesystem;
using nlohmann::json;

constexpr LineFormat kPairLines{
    .hint = R"(each line must be one JSON object with "id", "reference" and "candidate")"};
constexpr const char* kReferenceFile = "reference.py";

std::ifstream Open(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw InputError(path.string() + ": " + std::generic_category().message(errno));
  return file;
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
  if (!IsUtf8(text)) throw InputError(origin.string() + ": not UTF-8 text");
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
    ReadJsonLines(path, kPairLines, [this](const json& record, const std::string& place) {
      v1::Pair pair;
      pair.set_id(TextField(record, "id"));
      pair.set_reference(TextField(record, "reference"));
      pair.set_candidate(TextField(record, "candidate"));
      Add(std::move(pair), place);
    });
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
      v1::Pair pair;
      pair.set_reference(ReadText(file.parent_path() / kReferenceFile));
      pair.set_candidate(ReadText(file));
      try {
        pair.set_id(RequireUtf8(id, "its name"));
        Add(std::move(pair), file);
      } catch (const InputError& error) {
        throw InputError(file.string() + ": " + error.what());
      }
    }
  }

  std::vector<v1::Pair> pairs;

 private:
  void Add(v1::Pair pair, const std::string& place) {
    RequireWithinBounds(pair);
    const auto [first, is_new] = places_.emplace(pair.id(), place);
    if (!is_new)
      throw InputError(fmt::format("the id {:?} was already used at {}", pair.id(), first->second));
    pairs.push_back(std::move(pair));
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

bool IsSourceUnder(const std::string& folder, const std::string& file) {
  std::error_code absent;
  const fs::path path = fs::canonical(file, absent);
  if (absent || path.extension() != ".py" ||
      !fs::exists(path.parent_path() / kReferenceFile, absent))
    return false;
  for (fs::path above = path; above.has_relative_path();) {
    above = above.parent_path();
    if (fs::equivalent(above, folder, absent)) return true;
  }
  return false;
}

}  // namespace assay::cli
