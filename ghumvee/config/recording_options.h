#pragma once

namespace tandem::config {

struct RecordingOptions {};

}  // namespace tandem::config
