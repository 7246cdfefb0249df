#include "cli/input/source_file.h"

#include <algorithm>
#include <fstream>
#include <sstream>

#include "cli/json_lines.h"
#include "common/errors.h"

namespace assay::cli {
namespace {

namespace fs = std::filesystem;

std::string ReadBytes(const fs::path& path) {
  const std::ifstream file(path, std::ios::binary);
  if (!file) throw InputError(path.string() + ": " + std::generic_category().message(errno));
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

// Protobuf's strings hold only UTF-8.
std::string RequireUtf8(std::string text, const std::string& origin) {
  if (!IsUtf8(text)) throw InputError(origin + ": not UTF-8 text");
  return text;
}

bool IsPartOfName(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

// The names that follow `keyword` at the start of a line.
std::vector<std::string_view> NamesAfter(std::string_view code, std::string_view keyword) {
  std::vector<std::string_view> names;
  for (size_t at = code.find(keyword); at != std::string_view::npos;
       at = code.find(keyword, at + 1)) {
    if (at > 0 && code[at - 1] != '\n' && code[at - 1] != '\r') continue;
    const std::string_view rest = code.substr(at + keyword.size());
    names.push_back(rest.substr(0, rest.find_first_of("(:[ \r\n")));
  }
  return names;
}

bool TakesFunction(std::string_view code) {
  constexpr std::string_view kForward = "def forward(";
  for (size_t at = code.find(kForward); at != std::string_view::npos;
       at = code.find(kForward, at + 1)) {
    const std::string_view parameters = code.substr(at, code.find(')', at) + 1 - at);
    for (size_t fn = parameters.find("fn"); fn < parameters.size() - 2;
         fn = parameters.find("fn", fn + 1)) {
      if (!IsPartOfName(parameters[fn - 1]) && !IsPartOfName(parameters[fn + 2])) return true;
    }
  }
  return false;
}

}  // namespace

void AddFilePair(const FilePair& files, BatchBuilder& batch) {
  v1::Pair pair;
  pair.set_reference(RequireUtf8(ReadBytes(files.reference), files.reference));
  pair.set_candidate(RequireUtf8(ReadBytes(files.candidate), files.candidate));
  if (IsUtf8(files.task)) pair.set_task(files.task);
  try {
    pair.set_id(RequireUtf8(files.id, "its name"));
    batch.Add(std::move(pair), files.candidate);
  } catch (const InputError& error) {
    throw InputError(files.candidate.string() + ": " + error.what());
  }
}

SourceFile SourceFile::Survey(const fs::path& path) {
  const std::string code = ReadBytes(path);
  const auto has = [&](const char* text) { return code.find(text) != std::string::npos; };
  const auto is_new = [](std::string_view name) { return name.ends_with("New"); };
  SourceFile file{.path = path};
  file.has_kernel = file.is_cuda() || has("@triton.jit") || has("load_inline(") ||
                    std::ranges::any_of(NamesAfter(code, "class "), is_new);
  file.is_task = !file.has_kernel && Defines(code, "get_inputs");
  file.is_functional = file.is_task && TakesFunction(code);
  return file;
}

bool HasSourceExtension(const fs::path& path) {
  return path.extension() == ".py" || path.extension() == ".cu";
}

std::vector<fs::path> SourcesIn(const fs::path& folder) {
  std::vector<fs::path> sources;
  for (fs::recursive_directory_iterator entry(folder); entry != end(entry); ++entry) {
    const std::string name = entry->path().filename();
    if (name.starts_with(".")) {
      entry.disable_recursion_pending();
    } else if (!name.starts_with("_") && HasSourceExtension(name) && !entry->is_directory()) {
      sources.push_back(entry->path());
    }
  }
  std::ranges::sort(sources);
  return sources;
}

bool Defines(std::string_view code, const std::string& name) {
  return DefinesClass(code, name) ||
         (!name.empty() && std::ranges::count(NamesAfter(code, "def "), name) > 0);
}

bool DefinesClass(std::string_view code, const std::string& name) {
  return !name.empty() && std::ranges::count(NamesAfter(code, "class "), name) > 0;
}

std::string BareName(const fs::path& reference) {
  std::string stem = reference.stem();
  for (const std::string word : {"reference", "ref", "functional", "func_forward", "model", "task",
                                 "problem", "torch", "pytorch", "original", "baseline"}) {
    if (stem == word) return "";
    if (stem.size() <= word.size() + 1) continue;
    const size_t rest = stem.size() - word.size() - 1;
    if (stem.ends_with(word) && std::ispunct(static_cast<unsigned char>(stem[rest])) != 0)
      return stem.substr(0, rest);
    if (word.starts_with("ref") && stem.starts_with(word + "_"))
      return stem.substr(word.size() + 1);
  }
  return stem;
}

std::string TaskNameOf(const fs::path& reference) {
  const std::string name = BareName(reference);
  return name.empty() ? fs::canonical(fs::absolute(reference).parent_path()).filename().string()
                      : name;
}

}  // namespace assay::cli
