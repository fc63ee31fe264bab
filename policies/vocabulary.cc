#include "policies/vocabulary.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <set>
#include <unordered_map>

#include "broker/names.h"
#include "policies/clauses.h"

namespace tandem::policies {
namespace {

using broker::Row;

template <typename Enum, size_t kCount>
const Names& all_names() {
  static const Names kNames = [] {
    Names names;
    for (size_t i = 0; i < kCount; ++i) names.push_back(broker::name_of(static_cast<Enum>(i)));
    return names;
  }();
  return kNames;
}

}  // namespace

std::span<const Row> rows_of(std::string_view call) {
  static const auto kCalls = [] {
    std::unordered_map<std::string_view, std::span<const Row>> calls(broker::kMaxRows);
    for (const Row& row : broker::rows()) {
      auto& rows = calls[row.name];
      rows = {rows.empty() ? &row : rows.data(), rows.size() + 1};
    }
    return calls;
  }();
  const auto found = kCalls.find(call);
  return found == kCalls.end() ? std::span<const Row>() : found->second;
}

std::span<const Row> rows_named(std::string_view call, const Location& where) {
  const std::span<const Row> rows = rows_of(call);
  if (rows.empty()) throw BadInput(where, unknown("call", call, call_names()));
  return rows;
}

std::string_view operation_of(const Row& row) {
  if (*row.operation != '\0') return row.operation;
  return rows_of(row.name).size() > 1 ? "other" : "";
}

std::string title_of(const Row& row) {
  const std::string operation(operation_of(row));
  return operation.empty() ? row.name : row.name + (" " + operation);
}

Rows rows_titled(std::string_view title, const Location& where) {
  const size_t space = title.find(' ');
  const std::span<const Row> all = rows_named(title.substr(0, space), where);
  Rows rows;
  for (const Row& row : all) {
    if (space == std::string_view::npos || title_of(row) == title) rows.push_back(&row);
  }
  if (!rows.empty()) return rows;
  throw BadInput(where, all.size() == 1
                            ? std::string(all[0].name) + " has no operations"
                            : unknown("operation", title.substr(space + 1), operation_names(all)));
}

std::vector<std::string> titles_of(const Rows& rows) {
  const std::set<const Row*> given(rows.begin(), rows.end());
  std::set<std::string> titles;
  for (const Row* row : given) {
    const bool is_whole = std::ranges::all_of(rows_of(row->name), [&](const Row& each) {
      return given.contains(&each) || each.runs == broker::Runs::Never;
    });
    titles.insert(is_whole ? row->name : title_of(*row));
  }
  return {titles.begin(), titles.end()};
}

bool is_refused_variant(const Row& row) {
  return row.runs == broker::Runs::Never &&
         std::ranges::any_of(rows_of(row.name), [&row](const Row& other) {
           return other.runs != broker::Runs::Never && operation_of(other) == operation_of(row);
         });
}

bool takes_descriptor(const Row& row) {
  return std::ranges::any_of(row.args, [](const broker::Arg& arg) {
    using enum broker::Kind;
    return arg.kind == Fd || arg.kind == PollFds || arg.kind == FdSet;
  });
}

Names call_names() {
  Names names;
  for (const Row& row : broker::rows()) {
    if (&row == rows_of(row.name).data()) names.emplace_back(row.name);
  }
  return names;
}

Names operation_names(std::span<const Row> rows) {
  Names names;
  for (const Row& row : rows) add_once(names, operation_of(row));
  return names;
}

const Names& class_names() { return all_names<broker::Class, broker::kClassCount>(); }
const Names& route_names() { return all_names<broker::Route, broker::kRouteCount>(); }
const Names& kind_names() { return all_names<broker::FdKind, broker::kFdKindCount>(); }

const Names& rule_route_names() {
  static const Names kNames = [] {
    Names names = route_names();
    names.insert(names.end(), {name_of(Action::Log), name_of(Action::Kill)});
    return names;
  }();
  return kNames;
}

Names names_of(broker::FdKinds kinds) {
  Names names;
  for (size_t kind = 0; kind < broker::kFdKindCount; ++kind) {
    if (has_kind(kinds, kind)) names.push_back(kind_names()[kind]);
  }
  return names;
}

broker::FdKinds kinds_on(const broker::RowRoutes& routes, broker::Route route) {
  broker::FdKinds kinds = 0;
  for (size_t kind = 0; kind < broker::kFdKindCount; ++kind) {
    if (routes.by_kind[kind] == route) kinds |= 1U << kind;
  }
  return kinds;
}

const Names& errno_names() {
  static const Names kNames = [] {
    Names names;
    for (int error = 1; error <= EHWPOISON; ++error) {
      const char* name = strerrorname_np(error);
      names.emplace_back(name == nullptr ? "" : name);
    }
    return names;
  }();
  return kNames;
}

std::optional<int> errno_of(std::string_view name) {
  if (name == "EWOULDBLOCK") return EWOULDBLOCK;
  if (name == "ENOTSUP") return ENOTSUP;
  const std::optional<size_t> position = position_in(errno_names(), name);
  return position ? std::optional<int>(*position + 1) : std::nullopt;
}

}  // namespace tandem::policies
