// How the model of tcgen05 is to behave.
#pragma once

namespace assay::gdn::model {

// A mistake that the wrappers make on the back end's behalf, to show that it would be caught.
enum class Seeded : int { kNothing, kTransposeBit, kLane, kParity, kNoWait, kNoFree, kNoStoreWait };

struct Settings {
  // Whether a product happens when its issuer waits for it, and not when it is issued.
  bool late;
  Seeded seeded;
};

Settings& CurrentSettings();

}  // namespace assay::gdn::model
