// Zeroes the bytes that the kernel ignores. Programs leave them uninitialised, so they hold
// leftovers of pointers, which differ between replicas. The zeroed copy is also what runs.
#pragma once

#include <cstddef>
#include <span>

#include "broker/argument.h"

namespace tandem::broker {

void canonicalise(const Arg& arg, uint64_t count, std::span<std::byte> bytes);
void canonicalise_sockaddr(std::span<std::byte> bytes);
void canonicalise_control(std::span<std::byte> bytes);

}  // namespace tandem::broker
