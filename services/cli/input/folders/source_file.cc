#include "cli/input/folders/source_file.h"

#include <re2/re2.h>

#include <fstream>

#include "base/errors.h"
#include "cli/files/json_lines.h"
#include "cli/files/kernelbench_names.h"

namespace assay::cli {
namespace {

namespace fs = std::filesystem;

// Also after a byte-order mark, or an old Mac's line ending.
const std::string kLineStart = R"((?:^\x{FEFF}?|[\r\n]))";

std::string ReadBytes(std::ifstream file) { return {std::istreambuf_iterator<char>(file), {}}; }

}  // namespace

SourceFile::SourceFile(fs::path file) : path(std::move(file)), bare_name(path.stem()) {
  static const RE2 role_word(
      "(?i)^ref(erence)?_|(^|[[:punct:]])(ref(erence)?|functional|func_forward|model|task|problem|"
      "(py)?torch|original|baseline)$");
  static const RE2 kernel(R"(@triton\.jit|load_inline\(|)" + kLineStart + R"(class \w*New\b)");
  static const RE2 functional(R"(def forward\([^)]*\bfn\b)");
  static const RE2 settings(R"(((import |from |#|\w+ *=)[^\r\n]*([\r\n]+|$))+)");
  RE2::Replace(&bare_name, role_word, "");
  const std::string name = LowerCase(path.filename());
  is_cuda = name.ends_with(".cu");
  is_reference = name == "reference.py";
  is_run_kernel = name.starts_with("level_") && name.ends_with("_kernel.py") &&
                  NumbersIn(name).problem && NumbersIn(name).sample;
  is_problem = name.ends_with(".py") && LeadingProblem(path.stem().string());
  std::error_code unreadable;
  const std::string code =
      fs::is_regular_file(path, unreadable) ? ReadBytes(std::ifstream(path)) : "";
  has_kernel = is_cuda || is_run_kernel || RE2::PartialMatch(code, kernel);
  names_inputs = code.find("get_inputs") != std::string::npos;
  is_task = !has_kernel && Defines(code, "def", "get_inputs");
  is_functional = is_task && RE2::PartialMatch(code, functional);
  is_settings =
      !has_kernel && code.find("ModelNew") == std::string::npos && RE2::FullMatch(code, settings);
}

std::string ReadSource(const fs::path& path) {
  std::ifstream file(path);
  if (!file) throw InputError(path.string() + ": " + std::generic_category().message(errno));
  std::string text = ReadBytes(std::move(file));
  // Protobuf's strings hold only UTF-8.
  if (!IsUtf8(text)) throw InputError(path.string() + ": not UTF-8 text");
  return text;
}

bool HasSourceExtension(const fs::path& path) {
  return LowerCase(path.extension()) == ".py" || LowerCase(path.extension()) == ".cu";
}

bool Defines(const std::string& code, const std::string& keywords, const std::string& name) {
  const std::string start = kLineStart + "(?:" + keywords + ") " + RE2::QuoteMeta(name);
  return !name.empty() && RE2::PartialMatch(code, start + R"((?:[(:\[\s]|$))");
}

}  // namespace assay::cli
