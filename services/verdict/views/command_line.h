// Commands for the user to paste into a shell.
#pragma once

#include <string>

#include "verdict/views/location.h"

namespace assay {

// One word for a POSIX shell, with no control character in it.
std::string ShellQuoted(const std::string& text);

std::string ShowCommand(const Location& location, const std::string& id);

// A file does not say where its pairs are, so there PATH is left for the user to fill in.
std::string ReplayCommand(const Location& location, const std::string& id);

}  // namespace assay
