#include "base/files/small_files.h"

#include <array>
#include <cstdio>
#include <memory>
#include <system_error>

#include "base/errors.h"
#include "base/text.h"

namespace assay {

std::string ReadSmallFile(const std::string& path) {
  constexpr size_t kMostBytes = size_t{4} << 20;
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(path.c_str(), "re"), std::fclose);
  std::string text;
  std::array<char, 4096> piece{};
  while (file && std::feof(file.get()) == 0 && std::ferror(file.get()) == 0) {
    text.append(piece.data(), std::fread(piece.data(), 1, piece.size(), file.get()));
    if (text.size() > kMostBytes) throw InputError("cannot read " + path + ": it is over 4 MiB");
  }
  if (!file || std::ferror(file.get()) != 0)
    throw InputError("cannot read " + path + ": " + std::generic_category().message(errno));
  return text.starts_with(kByteOrderMark) ? text.substr(kByteOrderMark.size()) : text;
}

std::string ReadPem(const std::string& path, const std::string& label) {
  std::string text = ReadSmallFile(path);
  if (text.find(label + "-----") == std::string::npos)
    throw InputError(path + " holds no " + label + " in PEM form");
  return text;
}

}  // namespace assay
