#pragma once

namespace tandem::config {

struct VariantOptions {};

}  // namespace tandem::config
