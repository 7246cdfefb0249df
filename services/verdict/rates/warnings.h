// What makes two sets of verdicts less than comparable.
#pragma once

#include "verdict/rates/side.h"

namespace assay {

// Such as that the card differs.
struct Difference {
  std::string what;
  std::string before;
  std::string after;
};

// What a side does not record is not compared.
std::vector<Difference> DifferencesInSetUp(const Side& before, const Side& after);

// Sentences, with none of the user's text, on kernels that are missing or were not judged.
std::vector<std::string> WarningsAbout(const Side& side, const char* name);

}  // namespace assay
