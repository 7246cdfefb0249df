// Writes a file whole or not at all.
#pragma once

#include <filesystem>
#include <functional>

namespace assay {

// Absolute, and where its symbolic links lead, even if nothing is there yet.
std::filesystem::path LinkTarget(const std::filesystem::path& path);

// Whether it can only be written in place: a pipe, a device, or a descriptor such as /dev/fd/3.
bool IsStream(const std::filesystem::path& path);

// Throws InputError unless it is a stream that may be written, or WriteWhole could put a file
// there. It changes nothing.
void RequireWritablePath(const std::filesystem::path& path);

enum class IfExists { kReplace, kFail };
enum class Readers { kByUmask, kOwner };

// Has `fill` write an empty file beside the link's target, and then gives it the target's name. A
// file that is replaced passes on its mode and, where allowed, its owner. Throws ServiceError,
// having changed nothing.
void WriteWhole(const std::filesystem::path& path, IfExists if_exists, Readers readers,
                const std::function<void(const std::filesystem::path& partial)>& fill);

}  // namespace assay
