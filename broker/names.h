// The lower-case words for classes, routes and kinds, as policies, events and docs spell them.
#pragma once

#include <string_view>

#include "broker/route.h"
#include "broker/row.h"

namespace tandem::broker {

std::string_view name_of(Class call_class);
std::string_view name_of(Route route);
std::string_view name_of(FdKind kind);

}  // namespace tandem::broker
