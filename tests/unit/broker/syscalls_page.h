#pragma once

#include <string>

namespace tandem::broker {

// The content of docs/syscalls.md, generated from the call table.
std::string syscalls_page();

}  // namespace tandem::broker
