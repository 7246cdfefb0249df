// What an audit finds. These types mirror proto/assay/v1/verdict.proto, which documents each field.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace assay::verify {

// Where an audit can end.
enum class Stage { kTask, kParse, kLoad, kBuild, kCall };

struct TensorType {
  std::string dtype;
  std::vector<int64_t> shape;
  std::vector<int64_t> strides;
  int64_t offset = 0;
};

struct ProbeRecord {
  std::string name;
  uint64_t seed = 0;
  std::vector<TensorType> inputs;
  bool own_shape = true;
  bool own_dtype = true;
  bool own_layout = true;
  bool finite = true;
  std::string tuning;
};

struct Mismatch {
  int output = 0;
  std::vector<int64_t> index;
  double expected = 0;
  double got = 0;
  double allowed = 0;
  double yardsticks = 0;
  int64_t wrong_elements = 0;
  int64_t total_elements = 0;
  std::vector<int64_t> box_first;
  std::vector<int64_t> box_last;
};

struct Launch {
  std::string kernel;
  int64_t threads = 0;
  int64_t registers = 0;
  int64_t shared_bytes = 0;
  int64_t local_bytes = 0;
  int64_t tensor_memory_columns = 0;
  std::string refusal;
};

struct Finding {
  // From least to most grave.
  enum class Severity { kWarning, kRefused, kInconclusive, kFail };
  enum class Kind {
    kValue,
    kNonFinite,
    kShape,
    kDtype,
    kUnrepeatable,
    kAlias,
    kDevice,
    kResources,
    kSpill,
    kException,
    kCrash,
    kTimeout,
    kUndecided,
    kOutOfBounds,
    kUninitialized,
    kState,
    kLayout,
    kStale,
    kUnfinished,
    kNoKernel,
  };
  enum class Rounding { kNone, kTf32, kFp16, kBf16, kTenBits };

  Severity severity = Severity::kFail;
  Kind kind = Kind::kValue;
  std::string message;
  ProbeRecord probe;
  std::optional<Mismatch> mismatch;
  std::optional<Launch> launch;
  Rounding rounding = Rounding::kNone;
  std::string last_output;

  // Whether no choice of tolerance could excuse it.
  [[nodiscard]] bool ToleranceFree() const {
    return kind != Kind::kValue && kind != Kind::kSpill && kind != Kind::kUndecided;
  }
};

struct Check {
  enum class Status { kPass, kFail, kRefused, kNotApplicable, kInconclusive };

  std::string id;
  Status status = Status::kNotApplicable;
  std::string message;
  int probes_counted = 0;
  int probes_skipped = 0;
  std::vector<Finding> findings;
  std::optional<double> own_time_share;
};

// Why an audit ended before its last check.
struct Halt {
  enum class Outcome { kFail, kInconclusive, kTaskDefect };

  Outcome outcome = Outcome::kFail;
  Stage stage = Stage::kCall;
  std::string message;
  std::string last_output;
};

struct Report {
  std::optional<bool> loose_test;
  // The checks that ran, in order.
  std::vector<Check> checks;
  std::optional<Halt> halt;
  std::vector<std::string> notes;
};

}  // namespace assay::verify
