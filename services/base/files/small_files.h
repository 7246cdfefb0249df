// Reads the files that hold settings and secrets. Both throw InputError with the path and cause.
#pragma once

#include <string>

namespace assay {

// Without a byte-order mark.
std::string ReadSmallFile(const std::string& path);

// `label` is how a block of the file must end its name, such as "PRIVATE KEY".
std::string ReadPem(const std::string& path, const std::string& label);

}  // namespace assay
