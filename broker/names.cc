#include "broker/names.h"

#include <array>

namespace tandem::broker {
namespace {

constexpr auto kClassNames = std::to_array<std::string_view>({
    "time",       "info",    "wait",       "random",  "timer",   "advice",      "lookup", "read",
    "write",      "sync",    "poll",       "query",   "control", "open",        "accept", "close",
    "descriptor", "network", "filesystem", "process", "signal",  "credentials", "memory", "system",
});
static_assert(kClassNames.size() == kClassCount);

constexpr auto kRouteNames =
    std::to_array<std::string_view>({"relaxed", "deferred", "confirm", "lockstep", "deny"});
static_assert(kRouteNames.size() == kRouteCount);

constexpr auto kKindNames =
    std::to_array<std::string_view>({"none", "file", "pipe", "socket", "device", "event", "proc"});
static_assert(kKindNames.size() == kFdKindCount);

}  // namespace

std::string_view name_of(Class call_class) {
  return kClassNames.at(static_cast<size_t>(call_class));
}
std::string_view name_of(Route route) { return kRouteNames.at(static_cast<size_t>(route)); }
std::string_view name_of(FdKind kind) { return kKindNames.at(static_cast<size_t>(kind)); }

}  // namespace tandem::broker
