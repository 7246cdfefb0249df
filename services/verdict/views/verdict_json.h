// Messages as --json writes them.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>

#include "assay/v1/verdict.pb.h"
#include "verdict/views/results.h"

namespace assay {

// The fields under their own names. Enums go by their short names.
// What is absent or unspecified is null. Seeds, NaN and the infinities are strings, since not every
// JSON reader can hold them as numbers. A contract leaves out what is absent.
nlohmann::ordered_json AsJson(const google::protobuf::Message& message);

std::string OnOneLine(const nlohmann::ordered_json& json);
// As it would stand so deep in a document that has `step` spaces a level.
std::string IndentedJson(const nlohmann::ordered_json& json, int step, int depth);
std::string AsJsonLine(const google::protobuf::Message& message);

// A line of --json: the verdict's fields, and "part_of".
std::string AsJsonLine(const v1::Verdict& verdict, const PartOf& part_of);

// The inverse. Unknown fields are ignored, and so are unknown names of what no outcome depends on,
// such as a later release's kind of finding. Throws InputError naming the field.
void FillFromJson(const nlohmann::json& object, google::protobuf::Message& message);
std::optional<PartOf> PartOfIn(const nlohmann::json& object);

}  // namespace assay
