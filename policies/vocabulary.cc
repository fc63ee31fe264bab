#include "policies/vocabulary.h"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <unordered_map>

#include "broker/names.h"

namespace tandem::policies {
namespace {

using broker::Row;

template <typename Enum>
Names all_names(size_t count) {
  Names names;
  for (size_t i = 0; i < count; ++i) names.emplace_back(broker::name_of(static_cast<Enum>(i)));
  return names;
}

void add_once(Names& names, std::string_view name) {
  if (!name.empty() && std::ranges::find(names, name) == names.end()) names.push_back(name);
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

std::string_view operation_of(const Row& row) {
  if (*row.operation != '\0') return row.operation;
  return rows_of(row.name).size() > 1 ? "other" : "";
}

std::string title_of(const Row& row) {
  const std::string operation(operation_of(row));
  return operation.empty() ? row.name : row.name + (" " + operation);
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

const Names& class_names() {
  static const Names kNames = all_names<broker::Class>(broker::kClassCount);
  return kNames;
}

const Names& route_names() {
  static const Names kNames = all_names<broker::Route>(broker::kRouteCount);
  return kNames;
}

const Names& kind_names() {
  static const Names kNames = all_names<broker::FdKind>(broker::kFdKindCount);
  return kNames;
}

Names names_of(broker::FdKinds kinds) {
  Names names;
  for (size_t kind = 0; kind < broker::kFdKindCount; ++kind) {
    if (has_kind(kinds, kind)) names.push_back(kind_names()[kind]);
  }
  return names;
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

}  // namespace tandem::policies
