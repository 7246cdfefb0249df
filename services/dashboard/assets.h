// The files of web/, as they were when the program was built.
#pragma once

#include <string_view>

namespace assay::dashboard {

std::string_view PageText();
std::string_view ScriptText();
std::string_view StyleText();
std::string_view IconText();

}  // namespace assay::dashboard
