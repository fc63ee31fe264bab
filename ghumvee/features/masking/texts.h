// Finds and masks the addresses by which the replicas' texts differ.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "broker/spelling.h"

namespace tandem::masking {

struct Text {
  broker::Window window;
  std::vector<std::byte> bytes;
  // If the replica has a heap of its own: from an address in that to the one that it stands for.
  std::function<uint64_t(uint64_t)> stock_address{};
};

struct Address {
  broker::Span part;
  std::byte mask;
};

bool have_one_size(std::span<const Text> texts);
bool differ_at(std::span<const Text> texts, size_t at);
// Where all texts spell their own address for one place, if that takes in this byte.
std::optional<Address> address_around(std::span<const Text> texts, size_t at);

// Makes the texts equal. False if they differ by anything else, and they are then of no use.
bool mask_addresses(std::span<Text> texts);

}  // namespace tandem::masking
