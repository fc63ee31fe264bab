#pragma once

namespace tandem::config {

struct ThreadOptions {};

}  // namespace tandem::config
