// The functions that `--threads parallel` orders as a whole, because they read what other threads
// write without an atomic instruction, and then act on it.
#pragma once

#include <optional>
#include <string_view>

#include "broker/order.h"

namespace tandem::image {

std::optional<broker::Order> order_of_function(std::string_view symbol);

}  // namespace tandem::image
