// The words by which policies name the parts of the call table.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "broker/route.h"
#include "policies/bad_input.h"

namespace tandem::policies {

inline constexpr broker::FdKinds kAllKinds = (1U << broker::kFdKindCount) - 1;

using Rows = std::vector<const broker::Row*>;

// The rows of one call. There are none if no call has this name.
std::span<const broker::Row> rows_of(std::string_view call);
// The same, but an unknown name throws BadInput.
std::span<const broker::Row> rows_named(std::string_view call, const Location& where);

// Empty for a call of one row. The row that takes what the others leave is "other".
std::string_view operation_of(const broker::Row& row);

// "read", or "fcntl F_GETFL".
std::string title_of(const broker::Row& row);
// The inverse, where a call's name stands for all of its operations. Throws BadInput.
Rows rows_titled(std::string_view title, const Location& where);
// Sorted, and with a call's name in place of all of its operations that can run.
std::vector<std::string> titles_of(const Rows& rows);

// tandem refuses it, but runs other calls with its title. Rules then mean only those.
bool is_refused_variant(const broker::Row& row);

// Whether a route can depend on descriptor kinds.
bool takes_descriptor(const broker::Row& row);

Names call_names();
Names operation_names(std::span<const broker::Row> rows);
// These three are indexed by their enumerations.
const Names& class_names();
const Names& route_names();
const Names& kind_names();
// What a rule can have as its `route`: the routes, then `log` and `kill`.
const Names& rule_route_names();

constexpr bool has_kind(broker::FdKinds kinds, size_t kind) { return (kinds >> kind & 1U) != 0; }
Names names_of(broker::FdKinds kinds);
broker::FdKinds kinds_on(const broker::RowRoutes& routes, broker::Route route);

// Indexed by errno - 1; a number that has no name is left empty.
const Names& errno_names();
// This also knows EWOULDBLOCK and ENOTSUP, which are second names.
std::optional<int> errno_of(std::string_view name);

}  // namespace tandem::policies
