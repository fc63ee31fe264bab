#pragma once

namespace tandem::config {

struct OperationOptions {};

}  // namespace tandem::config
