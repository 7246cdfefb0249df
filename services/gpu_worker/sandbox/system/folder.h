// Walks folders that hostile code has filled, and may still be changing. No link is followed.
#pragma once

#include <functional>

#include "base/files/descriptor.h"

namespace assay::sandbox {

// Gives the owner its rights back first, if they were withheld. Holds -1 if `name` is no folder.
wire::Descriptor OpenOwnFolder(int parent, const char* name);

// Calls `visit` with each name but "." and "..".
void ForEachName(const wire::Descriptor& folder, const std::function<void(const char*)>& visit);

// Removes all that it can, at any depth.
void EmptyFolder(const wire::Descriptor& folder);

}  // namespace assay::sandbox
