// The kernel holds a file in memory to the limit on file size, which is meant for the program.
#pragma once

#include <cstdint>
#include <string_view>

namespace tandem {

// Throws an Error that reads "cannot <action>: …".
void resize_memory_file(int fd, uint64_t bytes, std::string_view action);

}  // namespace tandem
