// Writes messages of assay.v1 as plain C++ structs, for the side that cannot link protobuf.
//
// Usage: plain_structs MESSAGE... < DESCRIPTOR_SET > HEADER
#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

#include <iostream>
#include <set>
#include <span>

namespace {

namespace pb = google::protobuf;

// "KIND_NON_FINITE" becomes "kNonFinite".
std::string ConstantFor(const std::string& name) {
  std::string constant = "k";
  for (size_t i = name.find('_') + 1; i < name.size(); ++i) {
    if (name[i] == '_') continue;
    constant += name[i - 1] == '_' ? name[i] : static_cast<char>(std::tolower(name[i]));
  }
  return constant;
}

// A value that is never stored is left out, so that no switch has to name it.
void WriteEnum(const pb::EnumDescriptor& type) {
  std::string names;
  std::cout << "enum class " << type.name() << " {";
  for (int i = 0; i < type.value_count(); ++i) {
    pb::SourceLocation location;
    type.value(i)->GetSourceLocation(&location);
    if (location.leading_comments.starts_with(" Never stored")) continue;
    std::cout << ConstantFor(type.value(i)->name()) << ", ";
    names += '"' + type.value(i)->name() + "\", ";
  }
  std::cout << "};\n"
            << (type.containing_type() != nullptr ? "friend" : "inline")
            << " std::vector<const char*> NamesOf(" << type.name() << ") { return {" << names
            << "}; }\n";
}

std::string ElementOf(const pb::FieldDescriptor& field) {
  if (field.message_type() != nullptr) return field.message_type()->name();
  if (field.enum_type() != nullptr) return field.enum_type()->name();
  const std::string name = field.cpp_type_name();
  if (name == "string") return "std::string";
  return name.find("int") == std::string::npos ? name : name + "_t";
}

std::string TypeOf(const pb::FieldDescriptor& field) {
  if (field.is_map())
    return "std::map<std::string, " + ElementOf(*field.message_type()->map_value()) + ">";
  if (field.is_repeated()) return "std::vector<" + ElementOf(field) + ">";
  if (field.containing_oneof() != nullptr) return "std::optional<" + ElementOf(field) + ">";
  return ElementOf(field);
}

// After all that it holds.
void WriteStruct(const pb::Descriptor& type, std::set<std::string>& written) {
  if (!written.insert(type.full_name()).second) return;
  std::string members;
  std::string visits;
  for (int i = 0; i < type.field_count(); ++i) {
    const pb::FieldDescriptor& field = *type.field(i);
    const auto* element = field.is_map() ? field.message_type()->map_value() : &field;
    if (element->message_type() != nullptr) WriteStruct(*element->message_type(), written);
    if (const auto* choice = element->enum_type(); choice != nullptr &&
                                                   choice->containing_type() == nullptr &&
                                                   written.insert(choice->full_name()).second) {
      WriteEnum(*choice);
    }
    members += "  " + TypeOf(field) + " " + field.name() + "{};\n";
    visits += "    visit(\"" + field.name() + "\", self." + field.name() + ");\n";
  }
  std::cout << "\nstruct " << type.name() << " {\n";
  for (int i = 0; i < type.enum_type_count(); ++i) WriteEnum(*type.enum_type(i));
  std::cout << members << "  bool operator==(const " << type.name() << "&) const = default;\n"
            << "  static void ForEachField(auto& self, const auto& visit) {\n"
            << visits << "  }\n};\n";
}

}  // namespace

int main(int count, char** words) {
  pb::FileDescriptorSet files;
  if (!files.ParseFromIstream(&std::cin)) return 1;
  pb::DescriptorPool pool;
  for (const pb::FileDescriptorProto& file : files.file()) pool.BuildFile(file);
  std::cout << "// Generated from proto/assay/v1, which documents each field.\n#pragma once\n\n";
  for (const char* header : {"cstdint", "map", "optional", "string", "vector"})
    std::cout << "#include <" << header << ">\n";
  std::cout << "\nnamespace assay::plain {\n";
  std::set<std::string> written;
  for (const std::string name : std::span(words, count).subspan(1))
    WriteStruct(*pool.FindMessageTypeByName("assay.v1." + name), written);
  std::cout << "\n}  // namespace assay::plain\n";
}
