// Runs the command's own Python code, which writes JSON Lines.
#pragma once

#include <functional>
#include <stop_token>
#include <string>
#include <vector>

namespace assay::cli {

// A line that is a JSON string is its complaint about the user's files, and its last. If it then
// exits with 11, the string names a package that it lacks. It starts in the root folder, and can
// import from lib/assay.
struct PythonProgram {
  // Such as "a.parquet: Parquet", for the complaint that no Python will do.
  std::string purpose;
  std::string code;
  std::vector<std::string> arguments;
  std::string input_path = "/dev/null";
  // One that it always needs, if any.
  std::string package;
};

// Passes on each line until `take` returns false. It takes the first Python that will do, of
// `python` (which may be empty), the build's, and python3 on the PATH. Throws InputError with the
// complaint, or ServiceError.
void RunPython(const PythonProgram& program, const std::string& python, const std::stop_token& stop,
               const std::function<bool(const std::string& line)>& take);

}  // namespace assay::cli
