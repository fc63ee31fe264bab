#pragma once

#include <string>

#include "ghumvee/platform/base/unique_fd.h"

namespace tandem {

// Opens a file whose contents this run will replace, or creates it with mode 0600. A monitor may
// outlive its service and still write to the last one, in which case this run gets a new file.
// Empty, with errno, if it fails.
UniqueFd open_to_replace(const std::string& path, int flags);

}  // namespace tandem
