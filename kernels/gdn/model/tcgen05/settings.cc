#include "settings.h"

namespace assay::gdn::model {

Settings& CurrentSettings() {
  static Settings settings{};
  return settings;
}

// For tests.
extern "C" __attribute__((visibility("default"))) void AssayGdnSetModel(int late, int seeded) {
  CurrentSettings() = {late != 0, static_cast<Seeded>(seeded)};
}

}  // namespace assay::gdn::model
