// Typed readings of YAML scalars. Each throws BadInput with what it wanted and what it found.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "policies/yaml.h"

namespace tandem::policies::yaml {

inline constexpr int kFormatVersion = 1;

template <typename T>
struct Range {
  T min;
  T max;
};
using Duration = std::chrono::milliseconds;

// `root` must be a map of a version that this build reads, with no other keys than these.
void expect_document(const Node& root, const Names& keys);

uint64_t integer(const Node& node, Range<uint64_t> range);
// 0.25 or 25%.
double fraction(const Node& node);
// true, yes or on; false, no or off.
bool boolean(const Node& node);
// 500ms, 1.5s, 2m or 1h.
Duration duration(const Node& node, Range<Duration> range);
// 65536, 64KiB, 4MiB or 1GiB.
uint64_t byte_size(const Node& node, Range<uint64_t> range);
// The position of the node's text among `names`, each of which is a `what`.
size_t choice(const Node& node, std::string_view what, const Names& names);
// A relative path starts at the folder of the file that holds the node, if a file does.
std::string path(const Node& node);

// The inverses, in the largest unit that is exact.
std::string duration_text(Duration value);
std::string byte_size_text(uint64_t bytes);

}  // namespace tandem::policies::yaml
